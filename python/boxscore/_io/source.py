"""The one way in: `open_source` tells what kind of input it was given, and nothing else does."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from .. import _core
from .._base.arguments import choice
from .._base.boxes import MAPPINGS
from .._base.errors import InputError
from .._base.labels import Label, as_id
from .._protocol import DEFAULT_GEOMETRY, GEOMETRIES
from .files import PARQUET_EXTENSIONS, extension, first_line, is_yaml, printable
from .formats import ARRAY_SHAPES, FILE_FORMATS, FORMATS
from .options import ReadOptions, Side

if TYPE_CHECKING:
    from .tables import Rows

# A table of more rows is read only when it is scored, so that it need not be held whole.
LARGE_ROWS = 1 << 20
_LARGE_BYTES = 64 * LARGE_ROWS

_NAMES = {"truth": "truth", "prediction": "predictions"}
_INFERRED = "inferred"
_FROM_FILES = frozenset([*FILE_FORMATS, "folder"])
_COCO_LISTS = ("annotations", "predictions", "results", "detections")


@dataclass(slots=True)
class Source:
    """One side's input, which can be read again for another geometry."""

    # What messages call it.
    name: str
    # Its row in `FORMATS`.
    format: str
    # A path, a `BoxTable`, or the caller's object.
    data: Any
    options: ReadOptions
    # A file's version when it was opened.
    stamp: tuple[int, ...] | None = None
    # What has been read, by the geometry that was asked for.
    datasets: dict[str, _core.Dataset] = field(default_factory=dict)
    # Whether its entries were made of another package's objects.
    of_objects: bool = False

    @property
    def is_table(self) -> bool:
        return self.format in ("parquet", "frame")

    @property
    def is_large(self) -> bool:
        """Whether it is too large to read only for its faults."""
        if self.is_table:
            return int(self.data.count()) > LARGE_ROWS
        return self.stamp is not None and self.stamp[0] > _LARGE_BYTES

    def options_for(self, geometry: str | None) -> ReadOptions:
        options = self.options
        if geometry is None or (geometry == options.geometry and not options.infers):
            return options
        # Truth that only seems to hold such shapes is read as them if the user named the geometry.
        chosen_by_predictions = options.infer_geometry and not options.infers
        return options._replace(geometry=geometry, infer_geometry=chosen_by_predictions)

    def read(self, geometry: str | None = None) -> _core.Dataset:
        """Without `geometry`, the options say which to read, or that it is to be inferred."""
        options, datasets = self.options, self.datasets
        key = _INFERRED if options.infers and geometry is None else geometry or options.geometry
        if key in datasets:
            return datasets[key]
        for dataset in datasets.values():
            # No rows serve any geometry.
            if key == dataset.geometry or dataset.scored_as is None:
                return dataset
            # A row's box is there whatever else was read, except that arrays leave it out beside a shape.
            if key == DEFAULT_GEOMETRY and self.format not in ("entries", "columns"):
                return dataset
        if geometry is not None:
            options = self.options_for(geometry)
        if self.format not in _FROM_FILES:
            dataset = FORMATS[self.format].read(self.name, self.data, options)
        else:
            dataset = self._read_files(key, options)
        if options.store and dataset.is_stored:
            # Its rows go with the update, so a `Truth` or `Predictions` must not keep it.
            self.datasets = datasets = dict(datasets)
        datasets[key] = dataset
        return dataset

    def _read_files(self, geometry: str, options: ReadOptions) -> _core.Dataset:
        """The readers of Parquet and of folders check each of their own files as this checks a single one."""
        path = self.data if isinstance(self.data, str) else None
        if path and self.datasets:
            self._check_readable_again(geometry)
        _core.begin_progress("rows read", self.data.count() if self.is_table else 0)
        before = _stamp(path) if path else None
        try:
            dataset = FORMATS[self.format].read(self.name, self.data, options)
        except InputError:
            # A file that has changed seems to be broken.
            if before is None or before == _stamp(self.data):
                raise
            raise self._changed() from None
        if before and before != _stamp(self.data):
            raise self._changed()
        if any(earlier.version != dataset.version for earlier in self.datasets.values()):
            raise self._outdated(geometry)
        return dataset

    def _changed(self) -> InputError:
        message = f"{self.name} changed while it was being read; evaluate it again"
        return InputError(message, "unreadable", self.name)

    def _outdated(self, geometry: str) -> InputError:
        return InputError(
            f"{self.name} has changed or gone since it was read, and the geometry {geometry} needs more "
            "of the file; read it again",
            "unreadable",
            self.name,
        )

    def _check_readable_again(self, geometry: str) -> None:
        # It may have been linked or copied since, which changes neither its size nor its time.
        if self.stamp and self.stamp[:2] != (_stamp(self.data) or ())[:2]:
            raise self._outdated(geometry)
        if _is_pipe(self.data):
            raise InputError(
                f"{self.name} can be read only once, and the geometry {geometry} needs more of it; give a "
                f"file, or --geometry {geometry}",
                "unreadable",
                self.name,
            )

    def stated_ids(self) -> list[Label] | None:
        """The "image_id" of each entry, as torchvision's targets have it. None unless all have one."""
        entries = self.data if self.format == "entries" else ()
        for entry in entries:
            if not isinstance(entry, MAPPINGS) or "image_id" not in entry:
                return None
        return [self.stated_id(index) for index in range(len(entries))] or None

    def stated_id(self, index: int) -> Label:
        return as_id(self.data[index]["image_id"], f"{self.name}[{index}]['image_id']")

    def with_rows(self, rows: Rows) -> Source:
        """A source of some of this table's rows, which a cluster can send to a worker."""
        return Source(self.name, "rows", rows, self.options)


class _Opened:
    """Masks and keypoints stay in the file until a protocol asks for them, as does all of a large table."""

    _side: ClassVar[Side]
    # Whether it is Parquet that may wait long for its rows to be read.
    _is_put_off = False

    def __init__(self, value: object, options: ReadOptions, *, now: bool = True) -> None:
        if not isinstance(value, str | os.PathLike) and not _is_frame(value) and not _is_open_file(value):
            raise InputError(f"the path is a {type(value).__name__}; give a file, a folder or a dataframe")
        self._source = source = open_source(value, self._side, options)
        self._name = source.name
        is_labels = self._side == "truth" and source.format in ("yolo", "folder")
        # The predictions have yet to say which shapes to read of a file per image.
        if not now or (is_labels and options.infer_geometry):
            return
        if source.format == "dask frame":
            return
        # The caller may close an open file before it is scored.
        if source.is_table and source.is_large and not _is_open_file(value):
            self._is_put_off = source.format == "parquet"
            return
        try:
            source.read()
        except InputError as error:
            # Rows that could be of two geometries wait for a protocol to name one.
            may_wait = error.code == "geometry" and (is_labels or source.options.infers)
            if not may_wait or (isinstance(source.data, str) and _is_pipe(source.data)):
                raise
        if isinstance(source.data, str):
            # The working directory may change before another geometry is read.
            source.data = os.path.abspath(source.data)
            source.name = printable(source.data)

    def _current(self) -> Source:
        """Parquet that was put off is scored as it is now, since its files may have been written again."""
        source = self._source
        if self._is_put_off and not source.datasets:
            from .parquet_folders import open_table

            self._source = source = replace(source, data=open_table(source.data.location, source.options))
        return source

    def __repr__(self) -> str:
        content = next(iter(self._source.datasets.values()), "not read yet")
        return f"{type(self).__name__}({self._name!r}: {content})"


class Truth(_Opened):
    """What `read_truth` returns. Pass it to `evaluate` as often as you like."""

    _side = "truth"


class Predictions(_Opened):
    """What `read_predictions` returns. Pass it to `evaluate` as often as you like."""

    _side = "prediction"


def open_source(value: Any, side: Side, options: ReadOptions) -> Source:
    """No row is read yet. A `Truth` or `Predictions` keeps its options, and takes only the geometry."""
    if isinstance(value, _Opened):
        if value._side != side:
            raise InputError("the arguments are swapped: truth comes first, then predictions")
        held = value._current()
        kept = held.options._replace(geometry=options.geometry, infer_geometry=options.infer_geometry)
        return replace(held, options=kept)
    name = _NAMES[side]
    if options.side != side:
        # A training loop comes here for every batch, and `_replace` takes four times as long.
        options = ReadOptions(side, *options[1:])
    if isinstance(value, (list, tuple)):
        if value and type(value[0]) is dict and "boxes" in value[0]:
            return Source(name, "entries", value, options)
        if source := _open_objects(name, value, options):
            return source
        is_coco = _is_coco_record(value[0]) if value else side == "prediction"
        return Source(name, "coco data" if is_coco else "entries", value, options)
    if _is_url(value) or _is_open_file(value):
        return _open_elsewhere(name, value, options._replace(partial=False))
    if isinstance(value, str | os.PathLike):
        return _open_path(os.fsdecode(value), options._replace(partial=False))
    if isinstance(value, dict) and any(key in value for key in _COCO_LISTS):
        return Source(name, "coco data", value, options)
    if _is_frame(value):
        return _open_frame(name, value, _for_table(name, options))
    if isinstance(value, Mapping) and any(row.key in value for row in GEOMETRIES.values()):
        return Source(name, "columns", value, options)
    if source := _open_objects(name, value, options):
        return source
    shown = f" with keys {', '.join(map(repr, list(value)[:8]))}" if isinstance(value, Mapping) else ""
    raise InputError(
        f"{name} is a {type(value).__name__}{shown}; give a path, a dataframe, COCO data, a list with a "
        "mapping, Results or Detections per image, or a mapping of the columns image_ids, boxes, labels and "
        "(for predictions) scores",
        place=name,
    )


def other_splits(
    path: str, most_images: int, geometry: str, threads: int | None
) -> Iterator[tuple[str, _core.Dataset]]:
    """The small splits of the dataset that a truth came from, if it is one that has splits."""
    for split in ("test", "val", "train", "trainval") if os.path.isdir(path) or is_yaml(path) else ():
        options = ReadOptions(split=split, geometry=geometry, threads=threads, most_images=most_images)
        try:
            yield split, open_source(path, "truth", options).read()
        except InputError:
            continue


def _is_coco_record(first: object) -> bool:
    if not isinstance(first, MAPPINGS) or "boxes" in first:
        return False
    return "bbox" in first or "category_id" in first


def _is_frame(value: object) -> bool:
    kinds = (kind.__name__ for kind in type(value).__mro__)
    return hasattr(value, "__arrow_c_stream__") or not {"DataFrame", "LazyFrame"}.isdisjoint(kinds)


def _is_url(value: object) -> bool:
    if not isinstance(value, str) or ":/" not in value:
        return False
    from .._base.urls import is_url

    return is_url(value)


def _is_open_file(value: object) -> bool:
    # A dataframe has an attribute for each column, and a stream of batches may have a `read`.
    if isinstance(value, str | dict) or _is_frame(value):
        return False
    # What `fsspec.open` returns can be read only inside a `with`.
    return (hasattr(value, "read") and hasattr(value, "tell")) or (
        hasattr(value, "fs") and hasattr(value, "mode")
    )


def _open_elsewhere(side: str, value: Any, options: ReadOptions) -> Source:
    """Parquet at a URL or in an open file."""
    from .._base.urls import Url
    from . import locations
    from .parquet_folders import open_table

    given = options.format and choice(options.format, "format", FILE_FORMATS)
    is_text = isinstance(value, str)
    name = printable(Url.of(value).name) if is_text else side
    others = {
        ending for format, row in FILE_FORMATS.items() if format != "parquet" for ending in row.extensions
    }
    if given != "parquet" and (given or (is_text and extension(name) in others - {""})):
        raise InputError(
            f"{name} is not read as Parquet, which a URL or an open file must be; give any other format by "
            "the path of a local file",
            "format",
            name,
        )
    location = locations.of_url(value) if is_text else locations.of_file(side, value)
    options = _for_table(location.name, options)
    return Source(location.name, "parquet", open_table(location, options), options)


def _open_objects(name: str, value: object, options: ReadOptions) -> Source | None:
    from . import objects

    if not objects.holds_objects(value):
        return None
    return Source(name, "entries", *objects.converted(name, value, options), of_objects=True)


def _open_frame(name: str, frame: Any, options: ReadOptions) -> Source:
    from . import frames, tables

    if hasattr(frame, "to_delayed"):
        return Source(name, "dask frame", frame, options)
    frame = frames.opened(name, frame)
    names = frames.names(frame)
    if not names:
        # A frame made from an empty list of records has no columns.
        frame, options = frames.empty(), options._replace(columns=None, angle=None)
    if ARRAY_SHAPES.isdisjoint(names):
        return Source(name, "frame", tables.of_frame(name, frame, options), options)
    if not GEOMETRIES[options.geometry].is_box or not tables.has_boxes(names, options):
        return Source(name, "columns", frames.as_arrays(frame), options)
    return Source(name, "frame", replace(tables.of_frame(name, frame, options), shaped_frame=frame), options)


def _open_path(path: str, options: ReadOptions) -> Source:
    name = printable(path)
    if not os.path.exists(path):
        raise InputError(f"{name} does not exist; check the path", "unreadable", name)
    given = options.format
    if (
        options.side == "prediction"
        and given in (None, "coco")
        and options.columns is None
        and os.path.isdir(path)
    ):
        from .runs import saved_json

        if saved := saved_json(path, wanted=given == "coco"):
            return _open_path(saved, options)
    format = _detect(path, name, options) if given is None else choice(given, "format", FILE_FORMATS)
    if format in ("table", "parquet"):
        options = _for_table(path, options)
    if format == "parquet":
        from .locations import local
        from .parquet_folders import open_table

        return Source(name, format, open_table(local(path), options), options)
    return Source(name, format, path, options, _stamp(path))


def _for_table(path: str, options: ReadOptions) -> ReadOptions:
    """A table with no column of splits passes for the chosen one if it is predictions, or is named so."""
    if options.split is None:
        return options
    from .splits import is_named

    return options._replace(may_be_split=options.side != "truth" or is_named(path, options.split))


def _detect(path: str, name: str, options: ReadOptions) -> str:
    if os.path.isdir(path):
        from .folders import holds_parquet

        named = path.lower().rstrip("/\\").endswith(PARQUET_EXTENSIONS)
        return "parquet" if named or holds_parquet(path) else "folder"
    # A pipe can be read only once, so it is not looked into.
    ending, is_pipe = extension(path), _is_pipe(path)
    if ending == ".txt" and not is_pipe:
        from .per_image import is_table

        if is_table(path, options):
            return "table"
    for format, row in FILE_FORMATS.items():
        if ending in row.extensions:
            return format
    if is_pipe or first_line(path).startswith(("[", "{")):
        return "coco"
    raise InputError(
        f"{name} is in no format that is read: COCO JSON, Parquet, CSV, TSV, XML, text or YAML; unpack an "
        f"archive, save a spreadsheet as CSV, or give --{options.side}-format (format=)",
        "format",
        name,
    )


def _is_pipe(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _stamp(path: str) -> tuple[int, ...] | None:
    """A file's size, and what else changes when it is written or replaced, even by one of the same time."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns) if is_file else None
