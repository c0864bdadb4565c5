"""Evaluation of all images at once, in the engine."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ... import _core
from ..._base.errors import InputError, warn
from ..._protocol import Protocol
from . import _datasets, _images, _traps, _writes
from ._dialect import Dialect
from ._entries import Entry
from ._sources import Record

# For each image, the categories known to be absent, and those not labelled exhaustively.
Federation = Mapping[Any, tuple[list[Any], list[Any]]]

_T = TypeVar("_T")
_GEOMETRIES = {"bbox": "box", "segm": "mask", "keypoints": "keypoints"}
_COCO_RULES = Protocol.preset("coco")._rules()


@dataclass(frozen=True)
class Matched:
    ledger: _core.Ledger
    # Makes evalImgs, with entries of the class given, from the records and parameters as they were matched.
    entries: Callable[[type[Entry]], list[Record | None]]

    def __deepcopy__(self, memo: object) -> Matched:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """The engine's scenes cannot be pickled, so the entries take their place."""
        return Matched, (self.ledger, partial(_listed, self.entries(Entry)))


def _listed(entries: list[Record | None], kind: type[Entry]) -> list[Record | None]:
    return list(entries)


def match(
    truth: Any,
    results: Any,
    params: Any,
    federation: Federation | None,
    dialect: Dialect,
    *,
    preset: _core.Rules = _COCO_RULES,
    inputs: Any = _datasets,
) -> Matched | None:
    """Returns None if the engine cannot express these settings. It raises on a refused record.

    `inputs` makes the two datasets, with its `truth` and `predictions`.
    """
    rules, images, classes = _rules(params, preset), _ids(params.imgIds), _ids(params.catIds)
    if rules is None or not images or not classes:
        return None
    geometry = _GEOMETRIES[params.iouType]
    if geometry == "mask" and not _draw_alike(truth, results, images):
        return None

    def attempt(sources: tuple[_datasets.Waiting, _datasets.Waiting]) -> Matched | None:
        truths = inputs.truth(truth, sources[0], params, geometry)
        predictions = inputs.predictions(results, sources[1], params, geometry)
        if predictions is None:
            return None
        # In float16 a large box's area overflows, and so does a range's upper end, which then includes it.
        if predictions.areas is not None and not dialect.wide_areas and np.isinf(predictions.areas).any():
            return None
        matched = _core.coco_match(
            rules,
            truths.dataset,
            predictions.dataset,
            images=images,
            classes=classes,
            areas=predictions.areas,
            pooled=not params.useCats,
            sizes=_sizes(truth, images) if geometry == "mask" and "imgs" in vars(truth) else None,
            uncredited=truths.zeros,
            federated=None if federation is None else [federation[image] for image in images],
            dialect=dialect,
            keep_scenes=True,
        )
        if truths.zeros:
            warn(*_traps.ID_ZERO)
        if matched["mask_size"]:
            # Such masks have an IoU of 0 or -1, as their boxes decide, and only a threshold of 0 tells which.
            if min(params.iouThrs) <= 0:
                return None
            warn("mask-size", matched["mask_size"])
        entries = partial(
            matched["scenes"].entries,
            images=list(params.imgIds),
            categories=list(params.catIds) if params.useCats else [-1],
            ranges=list(params.areaRng),
            cap=params.maxDets[-1],
            thresholds=list(map(float, params.iouThrs)),
            truth_ids=truths.ids,
            result_ids=predictions.ids,
        )
        return Matched(matched["ledger"], entries)

    # A source holds every record, so what is refused in it may lie outside the selection.
    sources = _datasets.waiting(truth), _datasets.waiting(results)
    if any(sources):
        with contextlib.suppress(InputError):
            return attempt(sources)
    return attempt((None, None))


def _rules(params: Any, preset: _core.Rules) -> _core.Rules | None:
    thresholds = sorted(set(map(float, params.iouThrs)))
    # The engine puts a result outside every range by giving it an area of -inf.
    ranges = [(max(float(ends[0]), -sys.float_info.max), float(ends[1])) for ends in params.areaRng]
    if not (0 < len(thresholds) <= _core.MAX_THRESHOLDS and 0 < len(ranges) <= _core.MAX_AREA_RANGES):
        return None
    if (cap := _images.caps(params.maxDets)[-1]) < 0 or any(map(math.isnan, thresholds)):
        return None
    rules: _core.Rules = {
        **preset,
        "iou_thresholds": thresholds,
        "area_ranges": ranges,
        "max_detections": cap,
        "geometry": _GEOMETRIES[params.iouType],
    }
    if params.iouType == "keypoints":
        sigmas = _images.spreads(params.kpt_oks_sigmas)
        # Without categories, pycocotools finds no keypoints to compare.
        if not params.useCats or not sigmas.size or not np.all((sigmas > 0) & np.isfinite(sigmas)):
            return None
        rules["sigmas"] = sigmas.tolist()
    return rules


def _ids(values: Any) -> list[int | str] | None:
    """None unless they are distinct, and each is a whole number or text."""
    ids = list(map(int, values)) if set(map(type, values)) <= {int, np.int64} else list(map(_plain, values))
    return ids if set(map(type, ids)) <= {int, str} and len(set(ids)) == len(ids) else None


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _draw_alike(truth: Any, results: Any, images: list[int | str]) -> bool:
    """The engine draws both sides' polygons, as `annToRLE` does, at the size of the truth's image."""
    if not (_writes.has_original_masks(truth) and _writes.has_original_masks(results)):
        return False
    if "imgs" not in vars(results):
        return True
    sizes = zip(_sizes(truth, images), _sizes(results, images), strict=True)
    return all(size is None or size == true for true, size in sizes)


def _sizes(coco: Any, images: list[int | str]) -> list[tuple[float, float] | None]:
    def size(image: int | str) -> tuple[float, float] | None:
        try:
            return float(coco.imgs[image]["width"]), float(coco.imgs[image]["height"])
        except (KeyError, TypeError, ValueError):
            return None

    return list(map(size, images))


def despite(refusal: InputError | None, steps: Callable[[], _T], tool: str, *own: type[Exception]) -> _T:
    """Runs `steps`, which go image by image. `refusal` is why the engine would not read the records.

    The tool scores some such records, even so. If the steps fail too, the refusal says best what is wrong,
    unless their error is of one of the types `own`.
    """
    try:
        found = steps()
    except (LookupError, TypeError, ValueError) as error:
        if refusal is None or isinstance(error, own):
            raise
        raise refusal from None
    if refusal is not None:
        warn("bad-records", f"{refusal}. It is scored as {tool} scores it, but slowly")
    return found


def reworded(error: InputError) -> InputError:
    """The engine's advice names options that pycocotools lacks."""
    if error.code == "sigmas":
        fault = "the number of keypoints differs from that of kpt_oks_sigmas; give one for each"
        return InputError(f"{error.place}: {fault}", error.code, error.place)
    if error._record:
        return InputError("{}, record {}: {}".format(error.place, *error._record), error.code, error.place)
    return error
