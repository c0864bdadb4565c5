import sys

from ._cli import launch

sys.exit(launch())
