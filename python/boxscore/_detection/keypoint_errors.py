"""How far each keypoint lies from its true place."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._base.arguments import json_rows, jsonable, number
from .._base.errors import InputError
from .._base.labels import Label
from .._protocol import GEOMETRIES
from .._render.document import Displayed, Document, Note, Section, Table
from .._render.text import confidence_text, count, rate
from .scores import Scores


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KeypointErrors(Displayed):
    """The error of each keypoint, over the predictions at or above `confidence` that are paired with a truth.

    Hits alone would flatter a model, since a point that fails badly turns its object into a miss. So a truth
    that nothing hit at the OKS `iou` is paired with the top prediction that is poorly placed on it.
    """

    confidence: float
    iou: float
    # The counted truths, and how many of them are paired in each way.
    truths: int
    hits: int
    poorly_placed: int
    _points: dict[str, Any]

    def per_point(self) -> dict[str, Any]:
        """Columns for a dataframe, with a row for each keypoint.

        name: from the truth, or else COCO's for 17 points, or else the point's position from 0.
        labelled: how many pairs have a truth that labels it. The other columns are over those.
        median_distance: in pixels.
        similarity: the mean of its own term of the OKS.
        close: the share whose term is at least 0.5.
        """
        return {key: values.copy() for key, values in self._points.items()}

    def to_dict(self) -> dict[str, Any]:
        figures = {key: value for key, value in vars(self).items() if key != "_points"}
        return {**jsonable(figures), "per_point": json_rows(self._points)}

    def _document(self) -> Document:
        return Document(self._section())

    def _section(self) -> Section:
        rows = (
            [name, count(labelled), f"{distance:.1f}" if labelled else "-", rate(similarity), rate(close)]
            for name, labelled, distance, similarity, close in zip(*self._points.values(), strict=True)
        )
        pairs = (
            f"Of {self.truths:,} truths, {self.hits:,} are hit at OKS {self.iou:g} and "
            f"{self.poorly_placed:,} more have a poorly placed prediction. Both count here. A point is close "
            "if its own OKS reaches 0.5."
        )
        kept = f"at confidence {confidence_text(self.confidence)}"
        return Section(
            Table(["keypoint", "labelled", "median px", "OKS", "close"], rows),
            Note(pairs, wrap=True),
            title=f"Keypoint errors {kept if math.isfinite(self.confidence) else 'of all predictions'}",
        )


def find_keypoint_errors(
    scores: Scores, confidence: float | None, iou: float | None = None, label: Label | None = None
) -> KeypointErrors:
    chosen = next((group for group in scores.groups if GEOMETRIES[group.protocol.geometry].sigmas), None)
    if chosen is None:
        message = (
            f'the geometry {scores.protocol.geometry} has no keypoints; evaluate with geometry="keypoints"'
        )
        raise InputError(message, "geometry")
    iou = chosen.any_iou(iou)
    if confidence is None:
        best = chosen.best_f1(iou)
        # With no hit, no confidence is better than another, and the errors matter most.
        level = best.confidence if best.tp else -math.inf
    else:
        level = number(confidence, "confidence")
    found = _core.keypoint_errors(chosen.summary, level, iou, chosen.index(label))
    return KeypointErrors(
        confidence=level,
        iou=iou,
        truths=found["truths"],
        hits=found["hits"],
        poorly_placed=found["poorly_placed"],
        _points=found["points"],
    )
