"""Why evaluators disagree about the same predictions."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import jsonable
from .._base.errors import BoxscoreWarning, InputError, announce
from .._protocol import Protocol
from .._render.html import notebook
from .._render.text import WIDTH, rate, table
from .evaluator import _Whole
from .headings import SCHEMA
from .protocol_steps import route
from .result import DetectionResult

# Neighbours differ least in this order.
DEFAULT_PROTOCOLS = ("yolov5", "ultralytics", "coco", "voc12", "voc07")
ORDER_NOTE = (
    "The steps add up to the gap. Their order is a choice: rules interact, so another order would share "
    "the same gap out differently."
)
# The steps themselves tell what these would.
_EXPLAINED = ("capped", "unhonoured-flag", "ignore-flag")
_NO_VOC = (
    "the VOC protocols are left out, because they count real pixels and the boxes are normalised; give "
    "--image-sizes (image_sizes=) to include them"
)


class _Score(NamedTuple):
    map50: float
    map: float


class _Step(NamedTuple):
    rule: str
    sentence: str
    before: _Score
    after: _Score


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation:
    """What `explain` returns: each protocol's score, and the steps from each to the next."""

    protocols: tuple[Protocol, ...]
    warnings: tuple[BoxscoreWarning, ...]
    _scores: tuple[_Score, ...]
    # One for each pair of neighbours.
    _walks: tuple[tuple[_Step, ...], ...]

    def scores(self) -> dict[str, Any]:
        """Columns for a dataframe: protocol, map50 and map."""
        return {"protocol": self._names, **dict(zip(_Score._fields, np.array(self._scores).T, strict=True))}

    def steps(self) -> dict[str, Any]:
        """Columns with a row per step: from, to, rule, sentence, map50, map, map50_effect and map_effect.

        The scores are those after the step. The effects between two protocols add up to their gap.
        """
        records = [
            {"from": start, "to": end, **_record(step)}
            for (start, end), walk in zip(pairwise(self._names), self._walks, strict=True)
            for step in walk
        ]
        texts = {key: [own[key] for own in records] for key in ("from", "to", "rule", "sentence")}
        figures = (*_Score._fields, *(f"{key}_effect" for key in _Score._fields))
        return texts | {key: np.array([own[key] for own in records]) for key in figures}

    def to_dict(self) -> dict[str, Any]:
        walks = [
            {"from": start, "to": end, "gap": _gap(*scores), "steps": list(map(_record, walk))}
            for (start, end), scores, walk in zip(
                pairwise(self._names), pairwise(self._scores), self._walks, strict=True
            )
        ]
        scores = zip(self._names, self.protocols, self._scores, strict=True)
        return {
            "schema": SCHEMA,
            "scores": [
                {"name": name, "protocol": protocol.to_dict(), **jsonable(score._asdict())}
                for name, protocol, score in scores
            ],
            "walks": jsonable(walks),
            "note": ORDER_NOTE,
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def __repr__(self) -> str:
        scores = [[name, *map(rate, score)] for name, score in zip(self._names, self._scores, strict=True)]
        blocks = [table(["protocol", "map50", "map"], scores)]
        for (start, end), ends, walk in zip(
            pairwise(self._names), pairwise(self._scores), self._walks, strict=True
        ):
            lines = [f"From {start} to {end}, in points (0.01):", f"{'map50':>7}{'map':>8}"]
            lines += [
                _line(step.before, step.after, f"{step.rule.capitalize()}. {step.sentence}") for step in walk
            ]
            lines.append(_line(*ends, "In all." if walk else "These protocols have the same rules for AP."))
            blocks.append("\n".join(lines))
        return "\n\n".join([*blocks, textwrap.fill(ORDER_NOTE, WIDTH)])

    def _repr_html_(self) -> str:
        return notebook(*self.warnings, self.scores(), self.steps(), ORDER_NOTE)

    @property
    def _names(self) -> list[str]:
        return list(map(_name, self.protocols))


def explain(
    truth: Any,
    predictions: Any,
    *,
    protocols: Iterable[str | Protocol] | None = None,
    box_format: str | None = None,
    classes: Sequence[str] | Mapping[Any, str] | None = None,
    on_invalid: str = "raise",
    threads: int | None = None,
) -> Explanation:
    """Score under several protocols, and walk from each to the next, changing one rule at a time.

    protocols: two or more names or `Protocol`s. By default yolov5, ultralytics, coco, voc12 and voc07; the
        last two are left out where the boxes are normalised and the images' sizes unknown.

    The other arguments are those of `evaluate`.
    """
    options = {"box_format": box_format, "classes": classes, "on_invalid": on_invalid, "threads": threads}
    scorer = _Scorer(truth, predictions, options)
    chosen = _chosen(DEFAULT_PROTOCOLS if protocols is None else protocols)
    scores, doubts = [], dict[str, BoxscoreWarning]()
    for protocol in list(chosen):
        if protocol._inclusive_pixels and protocols is None and not scorer.sized:
            chosen.remove(protocol)
            doubts["protocols-left-out"] = BoxscoreWarning("protocols-left-out", _NO_VOC)
            continue
        result = scorer.result(protocol)
        scores.append(_Score(result.map50, result.map))
        for warning in result.warnings:
            if warning.code not in _EXPLAINED:
                doubts.setdefault(warning.code, warning)
    walks = tuple(map(scorer.walk, pairwise(chosen), pairwise(scores)))
    found = Explanation(
        protocols=tuple(chosen), warnings=tuple(doubts.values()), _scores=tuple(scores), _walks=walks
    )
    announce(found.warnings)
    return found


class _Scorer:
    """Reads the input once for each geometry."""

    def __init__(self, truth: Any, predictions: Any, options: dict[str, Any]) -> None:
        self._given, self._options = (truth, predictions), options
        self._datasets: dict[str, tuple[_core.Dataset, _core.Dataset]] = {}
        # Whether the boxes that were last scored are in real pixels.
        self.sized = True

    def result(self, protocol: Protocol) -> DetectionResult:
        evaluator = _Whole(protocol=_bare(protocol), **self._options)
        if protocol.geometry not in self._datasets:
            self._datasets[protocol.geometry] = evaluator._inputs.datasets(*self._given, None)
        evaluator._ledger.update(*self._datasets[protocol.geometry], evaluator._inputs.threads, True)
        result = evaluator._result()
        self.sized = result._scores.ranking.sized
        return result

    def walk(self, ends: tuple[Protocol, Protocol], scores: tuple[_Score, _Score]) -> tuple[_Step, ...]:
        steps, before = [], scores[0]
        for rule, sentence, protocol in route(*ends):
            if _bare(protocol)._rules() == _bare(ends[1])._rules():
                after = scores[1]
            else:
                result = self.result(protocol)
                after = _Score(result.map50, result.map)
            steps.append(_Step(rule, sentence, before, after))
            before = after
        return tuple(steps)


def _name(protocol: Protocol) -> str:
    marks = dict.fromkeys(
        protocol.geometry if key == "geometry" else "changed" for key in protocol._changed()
    )
    return protocol.name + (f" ({', '.join(marks)})" if marks else "")


def _bare(protocol: Protocol) -> Protocol:
    """Without the breakdowns, which mAP does not need."""
    return replace(protocol, _areas=(), _recall_caps=None)


def _chosen(protocols: Iterable[str | Protocol]) -> list[Protocol]:
    several = isinstance(protocols, Iterable) and not isinstance(protocols, str)
    given = list(protocols) if several else []
    if len(given) < 2:
        raise InputError(f"protocols is {given or protocols!r}; give two or more, such as yolov5 and coco")
    return [own if isinstance(own, Protocol) else Protocol.preset(own) for own in given]


def _gap(before: _Score, after: _Score) -> dict[str, float]:
    return {key: new - old for key, old, new in zip(_Score._fields, before, after, strict=True)}


def _record(step: _Step) -> dict[str, Any]:
    effects = {f"{key}_effect": value for key, value in _gap(step.before, step.after).items()}
    return {"rule": step.rule, "sentence": step.sentence, **step.after._asdict(), **effects}


def _line(before: _Score, after: _Score, words: str) -> str:
    """The scores are rounded, and not their differences, so that the printed steps add up too."""

    def points(old: float, new: float) -> str:
        if math.isnan(new - old):
            return "-"
        hundredths = round(new * 1e4) - round(old * 1e4)
        return f"{hundredths / 100:+.2f}" if hundredths else "0.00"

    figures = "{:>7}{:>8}  ".format(*map(points, before, after))
    return textwrap.fill(words, WIDTH, initial_indent=figures, subsequent_indent=" " * len(figures))
