"""Answers `importlib.metadata.version`. torchmetrics asks it, and Ultralytics installs whatever it lacks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any


class _Release(metadata.Distribution):
    def __init__(self, name: str, version: str) -> None:
        self._text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: Served by boxscore\n"

    def read_text(self, filename: str) -> str | None:
        return self._text if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path


class Finder(metadata.DistributionFinder):
    """Answers only when asked by name, so that a record of the installed packages stays true."""

    def __init__(self, releases: Mapping[str, str]) -> None:
        self._releases = releases

    def find_spec(self, *_: Any, **__: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> list[metadata.Distribution]:
        name = re.sub(r"[-_.]+", "_", getattr(context, "name", None) or "").lower()
        return [_Release(name, self._releases[name])] if name in self._releases else []
