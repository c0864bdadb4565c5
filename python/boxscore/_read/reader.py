"""Detects a path's format and calls the engine's reader for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._errors import InputError
from .._protocol import BOX_FORMATS
from .._values import Label, choice
from . import frames, lists, splits, tables
from .arrow import Layout, pyarrow
from .folders import NAME_LISTS, Folder, beside, scan, with_pictures, without_extension
from .splits import Split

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
    pose: bool = False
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
            given = replace(given.rows(None if isinstance(self.keep, str) else self.keep), images=self.listed)
        if isinstance(given, tables.Rows):
            dataset, names = given.dataset(self._checks("xywh")), lists.names(self.names, "names")
            return dataset.described(bool(self.normalized), names, lists.image_sizes(self.image_sizes))
        return self._read_path(*_located(given))

    def table(self, given: object) -> tables.Table | None:
        """Parquet or a dataframe, with its columns checked and its rows not yet read. None for the rest."""
        if frames.is_dask_frame(given):
            return None
        if frames.is_frame(given):
            return self._frame(frames.opened(self.side_name, given))
        path, source = _located(given)
        if self.format != "parquet" and (self.format is not None or not tables.holds_parquet(path)):
            return None
        parts = tables.parquet_files(source, path)
        return tables.Table(source, [(part, self.layout(part.source, part.names())) for part in parts])

    def _frame(self, frame: Any) -> tables.Table:
        source, header = self.side_name, list(map(str, frames.names(frame)))
        if not header:
            # A frame made from an empty list of records has no columns.
            nothing = pyarrow().table({role: [] for role in _DEVKIT_COLUMNS.split(",")})
            return replace(self, columns=None)._frame(nothing)
        layout = self.layout(source, header)
        table = frames.selected(source, frame, [(at, at) for at in layout.used()])
        return tables.Table(source, [(tables.Frame(source, header, table), layout)])

    def layout(self, source: str, header: Sequence[str]) -> Layout:
        roles, given = self._roles(), self.box_format is not None
        try:
            layout = Layout.of(source, header, roles, self._checks("xywh"), given)
        except InputError:
            if self.fallback_format is None:
                raise
            layout = Layout.of(source, header, roles, self._checks(self.fallback_format), True)
        return replace(layout, class_name=None) if self.partial else layout

    def _read_path(self, path: str, source: str) -> _core.Dataset:
        format = None if self.format is None else choice(self.format, "format", FORMATS)
        if not os.path.isdir(path):
            format = format or ("table" if self._is_text_table(path) else _format_of(path, source, self.side))

        names = lists.names(self.names, "names")
        normalized = None if self.normalized is None else bool(self.normalized)
        if format == "coco":
            self._no_columns(source, "COCO JSON")
            dataset = _core.read_coco(path, self._checks("xywh", self.geometry), self.threads)
            normalized = bool(normalized)
        elif format == "table":
            dataset = self._csv(path)
        else:
            dataset, own_normalized, own_names = self._files(path, source, format)
            normalized, names = own_normalized if normalized is None else normalized, names or own_names
        return dataset.described(normalized, names, lists.image_sizes(self.image_sizes))

    def _is_text_table(self, path: str) -> bool:
        """Spreadsheets save tab-separated tables as .txt. YOLO's rows start with a number."""
        stem, extension = os.path.splitext(os.path.basename(path))
        if extension.lower() != ".txt" or _DEVKIT_NAME.search(stem) or not os.path.isfile(path):
            return False
        if self.columns is not None:
            return any(header is not None for _, header in self._roles())
        return lists.first_line(path).lstrip('\ufffd"')[:1].isalpha() and not _lists_pictures(path)

    def _csv(self, path: str) -> _core.Dataset:
        try:
            return _core.read_table(path, self._roles(), self._checks("xywh"), self.box_format is not None)
        except InputError as error:
            if self.fallback_format is None or "-box-format xywh" not in str(error):
                raise
            return _core.read_table(path, self._roles(), self._checks(self.fallback_format), True)

    def _files(
        self, path: str, source: str, format: str | None
    ) -> tuple[_core.Dataset, bool | None, list[tuple[Label, str]]]:
        """The dataset, whether the format is normalised (None if only the values can tell), and its names."""
        split, format = self._find(path, source, format)
        if self.most_images is not None and len(split.files) > self.most_images:
            raise InputError(f"{source} has more than {self.most_images} images")
        files, threads = split.files, self.threads
        if format == "voc" and self.side == "truth":
            self._no_columns(source, "VOC XML")
            return _core.read_voc(source, files, split.listed, self._checks("xyxy"), threads), False, []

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
            yolo = (self.normalized is None or bool(self.normalized), split.keypoints or self.pose)
            return (
                _core.read_yolo(source, files, split.listed, self._checks("cxcywh"), yolo, threads),
                True,
                split.names,
            )

        roles = self._roles() or [(role, None) for role in _DEVKIT_COLUMNS.split(",")]
        if any(header is not None for _, header in roles):
            raise InputError(
                f"{source} has no header to map columns to; list them in order, such as label,x,y,w,h"
            )
        columns = _core.TextColumns(
            [role for role, _ in roles], self._checks("xyxy"), self.box_format is not None
        )
        if not columns.names_image:
            return columns.read_per_image(source, files, split.listed, threads), None, split.names
        classes = [
            (file, _class_of(id) if devkit or len(files) > 1 else "0") for id, file, _ in files if file
        ]
        return columns.read_per_class(source, classes, threads), False if devkit else None, split.names

    def _find(self, path: str, source: str, format: str | None) -> tuple[Split, str | None]:
        truth, split = self.side == "truth", self.split or "val"
        if not os.path.isdir(path):
            if path.lower().endswith((".yaml", ".yml")):
                return splits.data_yaml(self._truth_only(path, source, "a data.yaml"), split), format
            if path.lower().endswith(".xml"):
                self._truth_only(path, source, "VOC XML")
            elif truth and self.columns is None and _lists_pictures(path):
                return splits.pictures(path), format
            return Split(
                [(without_extension(os.path.splitext(os.path.basename(source))[0]), path, None)], False
            ), format

        if truth and format in (None, "voc") and os.path.isdir(os.path.join(path, "Annotations")):
            return splits.devkit(path, split), "voc"
        if truth and format != "voc" and os.path.isfile(config := os.path.join(path, "data.yaml")):
            return splits.data_yaml(config, split), format
        # A dataset's or a run's folder, of which only the labels matter.
        root, path = path, splits.labels_folder(path, split if truth else None)
        folder = scan(path)
        # Darknet's and CVAT's lists of images lie beside the labels.
        for id in folder.text.keys() & splits.NAMES:
            if _lists_pictures(folder.text[id]):
                del folder.text[id]
        if truth and folder.pictures and not folder.text and not folder.xml:
            return splits.pictures(path), format
        format = format or self._detect(folder, source)
        boxes = folder.xml if format == "voc" and truth else folder.text
        if not boxes and (truth or folder.other_files or folder.pictures or folder.xml):
            cure = (
                "check the path, and name a JSON file, a table or a data.yaml itself"
                if truth
                else "save predictions with save_txt and save_conf, or name the JSON file"
            )
            raise InputError(f"{source} holds no {self.side} files (.txt{' or .xml' * truth}); {cure}")

        pictures = folder.pictures if truth else {}
        if truth and (images := beside(path, "labels", "images")) and os.path.isdir(images):
            pictures = scan(images).pictures
        at_root = filter(os.path.isfile, (os.path.join(root, name) for name in NAME_LISTS))
        names = lists.names(folder.names_file or next(at_root, None), "names")
        # Pictures that cover every file of boxes are the whole set, so they list the background images.
        listed = bool(pictures) and boxes.keys() <= pictures.keys()
        return Split(with_pictures(boxes, pictures), listed, names), format

    def _detect(self, folder: Folder, source: str) -> str | None:
        if folder.xml and not folder.text:
            self._truth_only(source, source, "VOC XML")
        if not folder.xml or self.side != "truth":
            return None
        if folder.xml.keys() & folder.text.keys() or len(folder.text) > len(folder.xml):
            raise InputError(
                f"{source} holds both XML and text labels; choose with --truth-format (format=) voc or yolo"
            )
        return "voc"

    def _truth_only(self, path: str, source: str, kind: str) -> str:
        if self.side != "truth":
            raise InputError(
                f"{source} is {kind}, which has no scores, so the arguments may be swapped; give the "
                "truth first"
            )
        return path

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
    if not os.path.isdir(source) and not source.lower().endswith((".yaml", ".yml")):
        return
    for split in ("test", "val", "train", "trainval"):
        if os.path.isdir(source) and not splits.has_split(source, split):
            continue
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
    extension = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    if extension in _BY_EXTENSION and not path.lower().endswith(".gz"):
        return _BY_EXTENSION[extension]
    # A pipe can be read only once, so it is not looked into.
    if extension in _JSON or not os.path.isfile(path) or lists.first_line(path).startswith(("[", "{")):
        return "coco"
    raise InputError(
        f"{source} is in no format that is read: COCO JSON (also gzipped), Parquet, CSV, TSV, XML, text or "
        f"YAML; unpack it, save it as one of those, or give --{side}-format (format=)"
    )


def _lists_pictures(path: str) -> bool:
    return without_extension(line := lists.first_line(path)) != line


def _class_of(id: str) -> str:
    found = _DEVKIT_NAME.search(id)
    return (found[1] if found else id.rpartition("/")[2]).encode(errors="backslashreplace").decode()
