"""Detects a path's format and calls the engine's reader for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._base.arguments import choice
from .._base.boxes import BOX_FORMATS
from .._base.errors import InputError
from .._base.labels import Label
from . import frames, layouts, lists, splits, tables, yolo
from .arrow import Layout, pyarrow
from .folders import Found, image_name
from .parquet_folders import holds_parquet, parquet_files

FORMATS = ("coco", "yolo", "voc", "text", "table", "parquet")
_BY_EXTENSION = {
    ".csv": "table",
    ".tsv": "table",
    ".xml": "voc",
    ".txt": "yolo",
    ".yaml": "yolo",
    ".yml": "yolo",
}
_JSON = ("", ".json", ".jsonl", ".ndjson")
_DEVKIT_NAME = re.compile(r"(?:^|/)(?:comp\d[^/]*?_)?det_(?:trainval|train|val|test)_([^/]+)$", re.IGNORECASE)
_DEVKIT_COLUMNS = "image,score,x1,y1,x2,y2"


@dataclass(frozen=True, kw_only=True)
class Reader:
    """`side` is "truth" or "prediction". The rest are the options of `read_truth` and `read_predictions`."""

    side: str
    format: str | None = None
    columns: Any = None
    box_format: str | None = None
    normalized: bool | None = None
    names: Any = None
    # None if the user named no split.
    split: str | None = None
    image_sizes: Any = None
    drop_invalid: bool = False
    threads: int | None = None
    geometry: str = "box"
    most_images: int | None = None
    # The kpt_shape of the truth's dataset.
    pose: tuple[int, int] | None = None
    keep: _core.Keep = "all"
    # For Parquet and dataframes: the box format if the columns' names leave it open, and all of the images.
    fallback_format: str | None = None
    listed: Sequence[Label] | None = None
    # One batch of many cannot show whether a column names the classes, nor which names the sides share.
    partial: bool = False

    @property
    def side_name(self) -> str:
        return "truth" if self.side == "truth" else "predictions"

    def read(self, given: object) -> _core.Dataset:
        if self.normalized not in (None, True, False):
            raise InputError(f"normalized is {self.normalized!r}; give True, False or None")
        if frames.is_dask_frame(given):
            raise InputError(f"{self.side_name} is a Dask dataframe; score it with boxscore.dask.evaluate")
        if isinstance(given, tables.Table):
            given = given.rows(None if isinstance(self.keep, str) else self.keep)
        if isinstance(given, tables.Rows):
            dataset = given.dataset(self._checks("xywh"), self._table_options(given.source))
            normalized = None if self.normalized is None else bool(self.normalized)
            names = lists.names(self.names, "names")
            return dataset.described(normalized, names, lists.image_sizes(self.image_sizes))
        return self._read_path(*_located(given))

    def survey(self, rows: tables.Rows, with_images: bool) -> _core.Survey:
        checks = replace(self, keep="outline")._checks("xywh")
        return rows.survey(checks, self._table_options(rows.source), with_images)

    def table(self, given: object) -> tables.Table | None:
        """Parquet or a dataframe, with its columns checked and its rows not yet read. None for the rest."""
        if frames.is_dask_frame(given):
            return None
        if frames.is_frame(given):
            return self._frame(frames.opened(self.side_name, given))
        path, source = _located(given)
        if self.format != "parquet" and (self.format is not None or not holds_parquet(path)):
            return None
        parts = parquet_files(source, path)
        return tables.Table(source, [(part, self.layout(part.source, part.names())) for part in parts])

    def _frame(self, frame: Any) -> tables.Table:
        source, header = self.side_name, list(map(str, frames.names(frame)))
        if not header:
            # A frame made from an empty list of records has no columns.
            nothing = pyarrow().table({role: [] for role in _DEVKIT_COLUMNS.split(",")})
            return replace(self, columns=None)._frame(nothing)
        layout = self.layout(source, header)
        table = frames.selected(source, frame, [(at, at) for at in layout.used])
        return tables.Table(source, [(tables.Frame(source, header, table), layout)])

    def layout(self, source: str, header: Sequence[str]) -> Layout:
        given = None if self.box_format is None else self._checks("xywh")[1]
        try:
            return Layout.of(source, header, self._roles(), self.side, given)
        except InputError:
            if self.fallback_format is None:
                raise
            return Layout.of(source, header, self._roles(), self.side, given or self.fallback_format)

    def _table_options(self, source: str) -> tables.ReadOptions:
        may_be_split = self.side != "truth" or (
            self.split is not None and splits.is_named(source, self.split)
        )
        return tables.ReadOptions(self.split, may_be_split, self.listed, self.partial)

    def _read_path(self, path: str, source: str) -> _core.Dataset:
        format = None if self.format is None else choice(self.format, "format", FORMATS)
        if not os.path.isdir(path):
            format = format or ("table" if self._is_text_table(path) else _format_of(path, source, self.side))

        names = lists.names(self.names, "names")
        normalized = None if self.normalized is None else bool(self.normalized)
        if format == "coco":
            self._no_columns(source, "COCO JSON")
            splits.check_named(path, source, self.split if self.side == "truth" else None)
            dataset = _core.read_coco(path, self._checks("xywh", self.geometry), self.threads)
            normalized = bool(normalized)
        elif format == "table":
            dataset = self._csv(path)
        else:
            request = layouts.Request(source, self.side, format, self.split)
            found = (
                request.folder(path)
                if os.path.isdir(path)
                else request.file(path, described=self.columns is not None)
            )
            dataset, own_normalized = self._files(found, source, found.format or format)
            dataset = _core.with_warnings(dataset, [(code, *rest) for code, rest in found.warnings.items()])
            normalized, names = own_normalized if normalized is None else normalized, names or found.names
        return dataset.described(normalized, names, lists.image_sizes(self.image_sizes))

    def _is_text_table(self, path: str) -> bool:
        """Spreadsheets save tab-separated tables as .txt. YOLO's rows start with a number."""
        if (
            lists.extension(path) != ".txt"
            or not os.path.isfile(path)
            or _DEVKIT_NAME.search(image_name(os.path.basename(path)))
        ):
            return False
        if self.columns is not None:
            return any(header is not None for _, header in self._roles())
        return lists.first_line(path).lstrip('\ufffd"')[:1].isalpha() and not layouts.lists_pictures(path)

    def _csv(self, path: str) -> _core.Dataset:
        roles, options = self._roles(), self._table_options(path)
        try:
            return _core.read_table(path, roles, self._checks("xywh"), self.box_format is not None, options)
        except InputError as error:
            if self.fallback_format is None or error.code != "box-format":
                raise
            return _core.read_table(path, roles, self._checks(self.fallback_format), True, options)

    def _files(self, found: Found, source: str, format: str | None) -> tuple[_core.Dataset, bool | None]:
        """The dataset, and whether the format is normalised, which is None if only the values can tell."""
        if self.most_images is not None and len(found.files) > self.most_images:
            raise InputError(f"{source} has more than {self.most_images} images")
        files, threads = found.files, self.threads
        if format == "voc" and self.side == "truth":
            self._no_columns(source, "VOC XML")
            return _core.read_voc(source, files, found.listed, self._checks("xyxy"), threads), False

        devkit = format == "voc" or (
            self.side == "prediction"
            and self.format is None
            and bool(files)
            and all(_DEVKIT_NAME.search(id) for id, _, _ in files)
        )
        if not devkit and self.columns is None:
            if format == "text":
                raise InputError(
                    f"{source}: text files need --{self.side}-columns (columns=), such as label,x,y,w,h"
                )
            normalized = self.normalized is None or bool(self.normalized)
            rows = normalized, found.keypoints or self.pose, found.classes
            return _core.read_yolo(source, files, found.listed, self._checks("cxcywh"), rows, threads), True

        roles = self._roles() or [(role, None) for role in _DEVKIT_COLUMNS.split(",")]
        if any(header is not None for _, header in roles):
            raise InputError(
                f"{source} has no header to map columns to; list them in order, such as label,x,y,w,h"
            )
        columns = _core.TextColumns(
            [role for role, _ in roles], self._checks("xyxy"), self.box_format is not None
        )
        if not columns.names_image:
            return columns.read_per_image(source, files, found.listed, threads), None
        _check_one_run(source, [id for id, _, _ in files if devkit])
        classes = [
            (file, _class_of(id) if devkit or len(files) > 1 else "0") for id, file, _ in files if file
        ]
        return columns.read_per_class(source, classes, threads), False if devkit else None

    def _no_columns(self, source: str, kind: str) -> None:
        if self.columns is not None:
            raise InputError(
                f"{source} is read as {kind}, which has no columns; leave them out, or give the format"
            )

    def _checks(self, own_format: str, geometry: str = "box") -> _core.AllChecks:
        box_format = (
            own_format if self.box_format is None else choice(self.box_format, "box_format", BOX_FORMATS)
        )
        return self.side, box_format, self.drop_invalid, geometry, self.keep

    def _roles(self) -> list[tuple[str, str | None]]:
        """Each described column's role and, where it is picked by name, its header."""
        if isinstance(self.columns, Mapping):
            if any(isinstance(header, list | tuple) for header in self.columns.values()):
                raise InputError(
                    f"columns is {self.columns!r}; map each role to one header, and so a box in four columns "
                    "as x1, y1, x2 and y2, or x, y, w and h, or cx, cy, w and h"
                )
            return [(str(role), str(header)) for role, header in self.columns.items()]
        if self.columns is None:
            return []
        if not isinstance(self.columns, str | list | tuple):
            raise InputError(f"columns is {self.columns!r}; give a list such as label,x1,y1,x2,y2")
        words = self.columns
        if isinstance(words, str):
            words = re.split("[,;]", words) if re.search("[,;]", words) else words.split()
        parts = [str(word).partition("=") for word in words]
        return [(role.strip(), header.strip() if equals else None) for role, equals, header in parts]


def other_splits(source: str, most_images: int, threads: int | None) -> Iterator[tuple[str, _core.Dataset]]:
    """The small splits of the dataset that a truth came from, if it is one that has splits."""
    if not os.path.isdir(source) and not yolo.is_yaml(source):
        return
    for split in ("test", "val", "train", "trainval"):
        try:
            yield (
                split,
                Reader(side="truth", split=split, threads=threads, most_images=most_images).read(source),
            )
        except InputError:
            continue


def _located(given: object) -> tuple[str, str]:
    """The path, and its name in messages."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"the path is a {type(given).__name__}; give a file, a folder or a dataframe")
    path = os.fspath(given)
    # Text that is no file name cannot cross into the engine; the bytes of a real name can.
    source = path.encode(errors="backslashreplace").decode()
    if not os.path.exists(path):
        raise InputError(f"{source} does not exist; check the path")
    return path, source


def _format_of(path: str, source: str, side: str) -> str:
    if (extension := lists.extension(path)) in _BY_EXTENSION:
        return _BY_EXTENSION[extension]
    # A pipe can be read only once, so it is not looked into.
    if extension in _JSON or not os.path.isfile(path) or lists.first_line(path).startswith(("[", "{")):
        return "coco"
    raise InputError(
        f"{source} is in no format that is read: COCO JSON, Parquet, CSV, TSV, XML, text or YAML; unpack an "
        f"archive, save a spreadsheet as CSV, or give --{side}-format (format=)"
    )


def _check_one_run(source: str, ids: list[str]) -> None:
    """The devkit's names differ by competition or by a salt, so a second run lies beside the first."""
    seen: dict[str, str] = {}
    for id in ids:
        if (found := _DEVKIT_NAME.search(id)) and (other := seen.setdefault(found[1], id)) != id:
            raise InputError(
                f"{source}: {other!r} and {id!r} both hold the class {found[1]!r}, so they are of two runs "
                "or splits; keep one run's files in the folder"
            )


def _class_of(id: str) -> str:
    found = _DEVKIT_NAME.search(id)
    return (found[1] if found else id.rpartition("/")[2]).encode(errors="backslashreplace").decode()
