"""Opens truth and predictions together, since each may tell how to read the other."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core
from .._base.boxes import MAPPINGS
from .._base.errors import InputError
from .._base.labels import Label, id_list
from .options import ReadOptions
from .source import Source, Truth, open_source

if TYPE_CHECKING:
    from .sorted_tables import SortedTable

_IN_MEMORY = ("entries", "columns", "coco data")


class Sides:
    """Truth and predictions that are open, and can be read for any geometry."""

    __slots__ = ("_store", "predictions", "sorted", "truth")

    def __init__(self, truth: Source, predictions: Source, budget: int | None = None) -> None:
        """With a `budget` of bytes, the rows of a large file or frame wait in a store, or need not wait."""
        self.truth, self.predictions = truth, predictions
        # Both sides, as long as they are to be matched while they are read.
        self.sorted: tuple[SortedTable, ...] = ()
        self._store: _core.RowStore | None = None
        if budget is None or (truth.format in _IN_MEMORY and predictions.format in _IN_MEMORY):
            return
        self._store = _core.RowStore(budget)
        for source in (truth, predictions):
            source.options = source.options._replace(store=self._store)
        if truth.is_table and predictions.is_table:
            from .sorted_tables import sorted_tables

            self.sorted = sorted_tables(truth, predictions, budget)

    def inferred(self) -> _core.Dataset:
        """The predictions as whatever they hold or, of sorted tables, their first batch."""
        if self.sorted:
            if first := self.sorted[1].first_rows():
                return first
            self.end_sorted()
        try:
            return self.predictions.read()
        except InputError:
            # A fault in the truth is reported first.
            self.truth.read()
            raise

    def read(self, geometry: str) -> tuple[_core.Dataset, _core.Dataset]:
        return self.truth.read(geometry), self.predictions.read(geometry)

    def end_sorted(self) -> None:
        """From now on the sides are read in the general way."""
        tables, self.sorted = self.sorted, ()
        for table in tables:
            table.close()

    def close(self) -> None:
        """Frees temporary files and threads now. A traceback would keep them."""
        self.end_sorted()
        if self._store:
            self._store.close()


def open_sides(
    truth: Any, predictions: Any, options: ReadOptions, image_ids: Any = None
) -> tuple[Source, Source]:
    true = open_source(truth, "truth", options)
    try:
        predicted = open_source(predictions, "prediction", options)
    except InputError:
        # A frame's columns are checked when it is opened, and a CSV file's only when it is read. In both
        # cases a small table of truth reports its fault first.
        if true.is_table and not true.is_large:
            true.read()
        raise
    if true.of_objects or predicted.of_objects:
        from . import object_pairs

        object_pairs.join_by_names(true, predicted)
        if image_ids is None:
            object_pairs.name_images(true, predicted)
    if image_ids is None:
        true_ids, predicted_ids = true.stated_ids(), predicted.stated_ids()
        # Two lists pair up by position, so either one's ids serve both.
        if true.format == predicted.format == "entries" and len(true.data) == len(predicted.data):
            true_ids = true_ids or predicted_ids
        predicted_ids = predicted_ids or true_ids
    else:
        true_ids = predicted_ids = id_list(image_ids, "image_ids")
        if isinstance(truth, Truth) or true.format not in ("entries", "columns", "frame", "dask frame"):
            raise InputError("image_ids is for arrays; this truth names its own images, so leave it out")
        _check_ids(true, true_ids)
        _check_ids(predicted, true_ids)
    if true_ids is not None:
        true.options = true.options._replace(image_ids=true_ids)
    if predicted_ids is not None and predicted.format == "entries":
        predicted.options = predicted.options._replace(image_ids=predicted_ids)
    may_be_posed = predicted.format in ("yolo", "folder", "coco", "coco data")
    if may_be_posed and not predicted.options.keypoint_shape and (shape := keypoint_shape(true)):
        predicted.options = predicted.options._replace(keypoint_shape=shape)
        # Text may have passed for polygons, and JSON's keypoints for triples.
        is_text = predicted.format in ("yolo", "folder")
        predicted.datasets = {
            key: dataset
            for key, dataset in predicted.datasets.items()
            if dataset.keypoint_shape == shape or not (is_text or dataset.geometry == "keypoints")
        }
    return true, predicted


def open_tables(truth: Any, predictions: Any, options: ReadOptions) -> tuple[Source, Source]:
    """Both sides for a cluster, which sees each table whole."""
    sources = open_sides(truth, predictions, options._replace(partial=False))
    for source in sources:
        if not source.is_table and source.format != "dask frame":
            raise InputError(
                f"the {source.options.side} side is neither Parquet nor a dataframe, which a cluster needs; "
                "convert it, or score it on one machine",
                "format",
                source.name,
            )
    return sources


def keypoint_shape(truth: Source) -> tuple[int, int] | None:
    """A YOLO dataset's kpt_shape, which its predictions do not state. Its labels may show it."""
    if truth.format not in ("yolo", "folder"):
        return None
    if not truth.datasets:
        from . import yolo

        if yolo.is_without_keypoints(truth.data):
            return None
    return (next(iter(truth.datasets.values()), None) or truth.read()).keypoint_shape


def _check_ids(source: Source, ids: list[Label]) -> None:
    entries = source.data if source.format == "entries" else ()
    for index, (entry, given) in enumerate(zip(entries, ids, strict=False)):
        has_id = isinstance(entry, MAPPINGS) and entry.get("image_id") is not None
        if has_id and str(stated := source.stated_id(index)) != str(given):
            raise InputError(
                f"{source.name}[{index}] has the image_id {stated!r}, but image_ids gives it {given!r}; make "
                "them agree, or leave one of them out",
                "images",
                source.name,
            )
