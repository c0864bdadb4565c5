"""The release of xtcocotools that the layer follows."""

from .._install import RELEASES

__version__ = short_version = RELEASES["xtcocotools"]
