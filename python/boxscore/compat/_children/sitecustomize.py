"""`boxscore run` puts this folder on the path, so that the Python processes a script starts get the layers.

Every such process runs this file, even one of an environment without boxscore. So it imports nothing until
one of the packages that BOXSCORE_SERVES lists is asked for.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


class _Waiter:
    """Calls `install` when it is first needed, which puts boxscore's own finders ahead of this one."""

    __module__ = "boxscore"

    def __init__(self) -> None:
        self._packages = os.environ.get("BOXSCORE_SERVES", "").split(",")

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not self._installs(name):
            return None
        from importlib.util import find_spec

        return find_spec(name)

    def find_distributions(self, context: object = None) -> list[object]:
        name = getattr(context, "name", None) or ""
        if not self._installs(name.lower().replace("-", "_")):
            return []
        from importlib.metadata import distributions

        return list(distributions(name=name))

    def _installs(self, name: str) -> bool:
        if not name or name not in self._packages:
            return False
        self._packages = []
        try:
            from boxscore.compat import install
        except ImportError:
            return False
        install()
        return True


def _run_hidden() -> None:
    """Python runs only the first sitecustomize on its path, and the system may have one too."""
    path, this = sys.path[:], sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in path if folder != os.path.dirname(__file__)]
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path[:] = path
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, _Waiter())
_run_hidden()
