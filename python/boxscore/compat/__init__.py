"""Drop-in replacements for other libraries. Import the one you need by its name, or call `install`."""

from ._install import install, uninstall

__all__ = ["install", "uninstall"]
