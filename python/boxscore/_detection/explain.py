"""Why evaluators disagree about the same predictions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._base.arguments import jsonable
from .._base.errors import BoxscoreWarning, InputError, announce
from .._io.sides import Sides
from .._protocol import GEOMETRIES, Protocol
from .._render.document import Displayed, Document, Section, Table, paragraphs
from .._render.text import rate
from .engine import Engine
from .groups import caveats
from .headings import SCHEMA
from .input_warnings import input_warnings
from .protocol_steps import steps_between
from .scores import Scores

# The tools that score each geometry. Neighbours differ least in this order, or are most often compared.
DEFAULT_PROTOCOLS = {
    "box": ("yolov5", "ultralytics", "coco", "voc12", "voc07"),
    "mask": ("yolov5", "ultralytics", "coco"),
    "keypoints": ("ultralytics", "coco"),
    "rotated": ("ultralytics", "dota", "coco"),
}
# These read the input when no protocol is named.
_LEADERS = ("ultralytics", "coco")
ORDER_NOTE = (
    "The steps add up to the gap. Their order is a choice: rules interact, so another order would share "
    "the same gap out differently."
)
# These warnings are left out, since the steps say the same.
_EXPLAINED = ("capped", "unhonoured-flag", "ignore-flag")
_NO_VOC = (
    "the VOC protocols are left out, because they count real pixels and the boxes are normalised; give "
    "--image-sizes (image_sizes=) to include them"
)
_NO_PROBIOU = (
    "ultralytics is left out, because its ProbIoU is worked out in pixels and the boxes are normalised; give "
    "--image-sizes (image_sizes=) to include it"
)
_LENT_SIGMAS = "COCO's sigmas are for 17 keypoints, so coco is given those that ultralytics used."


class _MeanAps(NamedTuple):
    map50: float
    map: float


class _Step(NamedTuple):
    rule: str
    sentence: str
    before: _MeanAps
    after: _MeanAps


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(Displayed):
    """What `explain` returns: each protocol's score, and the steps from each to the next."""

    protocols: tuple[Protocol, ...]
    warnings: tuple[BoxscoreWarning, ...]
    _scores: tuple[_MeanAps, ...]
    # The steps between each two neighbouring protocols.
    _walks: tuple[tuple[_Step, ...], ...]
    _notes: tuple[str, ...]

    def scores(self) -> dict[str, Any]:
        """Columns for a dataframe: protocol, map50 and map."""
        return {"protocol": self._names, **dict(zip(_MeanAps._fields, np.array(self._scores).T, strict=True))}

    def steps(self) -> dict[str, Any]:
        """Columns with a row per step: from, to, rule, sentence, map50, map, map50_effect and map_effect.

        The scores are those after the step. The effects between two protocols add up to their gap.
        """
        records = [
            {"from": start, "to": end, **_record(step)}
            for (start, end), walk in zip(pairwise(self._names), self._walks, strict=True)
            for step in walk
        ]
        texts = {key: [record[key] for record in records] for key in ("from", "to", "rule", "sentence")}
        figures = (*_MeanAps._fields, *(f"{key}_effect" for key in _MeanAps._fields))
        return texts | {key: np.array([record[key] for record in records]) for key in figures}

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
            "notes": list(self._notes),
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def _document(self) -> Document:
        def section(
            names: tuple[str, str], ends: tuple[_MeanAps, _MeanAps], walk: Sequence[_Step]
        ) -> Section:
            lines = [*(_points(step.before, step.after) for step in walk), _points(*ends)]
            remarks = [f"{step.rule[0].upper()}{step.rule[1:]}. {step.sentence}" for step in walk]
            remarks.append("In all." if walk else "These protocols have the same rules for AP.")
            title = "From {} to {}, in points (0.01)".format(*names)
            return Section(Table(_padded(*_MeanAps._fields), lines, remarks), title=title)

        scores = ([name, *map(rate, score)] for name, score in zip(self._names, self._scores, strict=True))
        return Document(
            *self.warnings,
            Table(["protocol", "map50", "map"], scores),
            *map(section, pairwise(self._names), pairwise(self._scores), self._walks),
            *paragraphs((*self._notes, ORDER_NOTE)),
        )

    @property
    def _names(self) -> list[str]:
        return list(map(_name, self.protocols))


def explain(
    truth: Any,
    predictions: Any,
    *,
    protocols: Iterable[str | Protocol] | None = None,
    geometry: str | None = None,
    sigmas: Sequence[float] | None = None,
    box_format: str | None = None,
    classes: Sequence[str] | Mapping[Any, str] | None = None,
    on_invalid: str = "raise",
    threads: int | None = None,
) -> Explanation:
    """Score under several protocols, and walk from each to the next, changing one rule at a time.

    protocols: two or more names or `Protocol`s. For boxes they are by default yolov5, ultralytics, coco,
        voc12 and voc07; for masks, the first three; for keypoints, ultralytics and coco; and for rotated
        boxes, ultralytics, dota and coco. Where the boxes are normalised and the images' sizes unknown,
        the default leaves out those that need pixels.
    geometry, sigmas: as in `Protocol.replace`, for every protocol. A protocol that names no geometry
        follows dota if that is among them, and otherwise the predictions.

    The other arguments are those of `evaluate`.
    """
    settings = {
        key: value for key, value in {"geometry": geometry, "sigmas": sigmas}.items() if value is not None
    }

    def prepared(given: Iterable[str | Protocol]) -> list[Protocol]:
        return [protocol.replace(**settings) if settings else protocol for protocol in _chosen(given)]

    chosen = prepared(_LEADERS if protocols is None else protocols)
    options = Engine.of(box_format=box_format, classes=classes, on_invalid=on_invalid, threads=threads)
    leader = replace(options, protocol=leading(chosen))
    sides = leader.open(truth, predictions)
    scored_as = _geometry(leader, sides)
    if protocols is None:
        chosen = prepared(DEFAULT_PROTOCOLS[scored_as])
    chosen = [replace(options, protocol=protocol).protocol_for(scored_as) for protocol in chosen]

    def score(protocol: Protocol) -> Scores:
        engine = replace(options, protocol=_bare(protocol))
        ledger = engine.match(*sides.read(protocol.geometry))
        return Scores(engine.protocol_of(ledger), ledger, engine.threads)

    def walk(ends: tuple[Protocol, Protocol], end_scores: tuple[_MeanAps, _MeanAps]) -> tuple[_Step, ...]:
        steps, (before, last) = [], end_scores
        for rule, sentence, protocol in steps_between(*ends):
            arrived = _bare(protocol)._rules() == _bare(ends[1])._rules()
            after = last if arrived else _mean_aps(score(protocol))
            steps.append(_Step(rule, sentence, before, after))
            before = after
        return tuple(steps)

    chosen, mean_aps, warnings, notes = _score_each(chosen, score, are_default=protocols is None)
    explanation = Explanation(
        protocols=tuple(chosen),
        warnings=tuple(warnings),
        _scores=tuple(mean_aps),
        _walks=tuple(map(walk, pairwise(chosen), pairwise(mean_aps))),
        _notes=tuple(notes),
    )
    announce(explanation.warnings)
    return explanation


def leading(protocols: Sequence[Protocol]) -> Protocol:
    """The protocol that says how the input is first read, and so what those that name no geometry score."""
    with_own_geometry = [each for each in protocols if not Protocol.preset(each.name)._infers_geometry]
    return [*with_own_geometry, *(each for each in protocols if each._infers_geometry), *protocols][0]


def _geometry(leader: Engine, sides: Sides) -> str:
    """Sigmas ask for the keypoints that come beside boxes, where the leader's tool scores both."""
    geometries = leader.geometries(sides) or [leader.protocol.geometry]
    takes_sigmas = [each for each in geometries if GEOMETRIES[each].sigmas is not None]
    return (takes_sigmas if leader.protocol.sigmas and takes_sigmas else geometries)[0]


def _score_each(
    protocols: Sequence[Protocol], score: Callable[[Protocol], Scores], *, are_default: bool
) -> tuple[list[Protocol], list[_MeanAps], list[BoxscoreWarning], list[str]]:
    """The protocols as they were used, their scores, and what to say. Only the default ones are adapted."""
    used, found, warnings = dict[int, Protocol](), dict[int, _MeanAps](), dict[str, BoxscoreWarning]()
    notes, sized = caveats(*protocols), True
    # Those that need pixels come last, when the others have shown whether there are any.
    for position, protocol in sorted(enumerate(protocols), key=lambda item: _needs_pixels(item[1])):
        if are_default and _needs_pixels(protocol) and not sized:
            reason = _NO_PROBIOU if protocol._probiou else _NO_VOC
            warnings["protocols-left-out"] = BoxscoreWarning("protocols-left-out", reason)
            continue
        sigmas = used.get(0, protocol).sigmas or ()
        if are_default and len(sigmas) != len(protocol.sigmas or ()):
            protocol = protocol.replace(sigmas=sigmas)
            notes.append(_LENT_SIGMAS)
        scores = score(protocol)
        used[position] = protocol._having_used(scores.protocol.sigmas or ())
        found[position], sized = _mean_aps(scores), scores.summary.sized
        for warning in input_warnings(scores):
            if warning.code not in _EXPLAINED:
                warnings.setdefault(warning.code, warning)
    order = sorted(used)
    return [used[i] for i in order], [found[i] for i in order], list(warnings.values()), notes


def _needs_pixels(protocol: Protocol) -> bool:
    return protocol._inclusive_pixels or protocol._probiou


def _mean_aps(scores: Scores) -> _MeanAps:
    return _MeanAps(scores.map_at(0.5), scores.map)


def _name(protocol: Protocol) -> str:
    marks = dict.fromkeys(
        protocol.geometry if key == "geometry" else "changed" for key in protocol._changed()
    )
    return protocol.name + (f" ({', '.join(marks)})" if marks else "")


def _bare(protocol: Protocol) -> Protocol:
    """The protocol without its area ranges and lower caps, which mAP does not need."""
    return replace(protocol, _areas=(), _recall_caps=None)


def _chosen(protocols: Iterable[str | Protocol]) -> list[Protocol]:
    several = isinstance(protocols, Iterable) and not isinstance(protocols, str)
    given = list(protocols) if several else []
    if len(given) < 2:
        raise InputError(
            f"protocols is {given or protocols!r}; give two or more, such as yolov5 and coco",
            place="protocols",
        )
    return [each if isinstance(each, Protocol) else Protocol.preset(each) for each in given]


def _gap(before: _MeanAps, after: _MeanAps) -> dict[str, float]:
    return {key: new - old for key, old, new in zip(_MeanAps._fields, before, after, strict=True)}


def _record(step: _Step) -> dict[str, Any]:
    effects = {f"{key}_effect": value for key, value in _gap(step.before, step.after).items()}
    return {"rule": step.rule, "sentence": step.sentence, **step.after._asdict(), **effects}


def _points(before: _MeanAps, after: _MeanAps) -> list[str]:
    """The scores are rounded, and not their differences, so that the printed steps add up too."""

    def points(old: float, new: float) -> str:
        if math.isnan(new - old):
            return "-"
        hundredths = round(new * 1e4) - round(old * 1e4)
        return f"{hundredths / 100:+.2f}" if hundredths else "0.00"

    return _padded(*map(points, before, after))


def _padded(map50: str, map: str) -> list[str]:
    """Fixed widths make the columns of all the walks line up."""
    return [map50.rjust(7), map.rjust(6)]
