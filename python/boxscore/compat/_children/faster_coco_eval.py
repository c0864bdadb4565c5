"""`boxscore run` puts this folder on the path, so that the processes a script starts get the layers too."""

import sys

from boxscore.compat import install

del sys.modules[__name__]
install()
