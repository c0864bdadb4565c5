"""Verdicts on each prediction and missed truth, and TIDE's kinds of error."""

from __future__ import annotations

from dataclasses import dataclass

from .confusion import Entry, protocol_entries
from .geometry import least_iou, similarity
from .integration import average_precision
from .ledger import as_compared, capped, is_ignored, match_image, present
from .matching import by_falling_score, highest
from .protocol import Protocol
from .scene import Id, Image, Scene, id_order

BACKGROUND_IOU = 0.1
KINDS = ("wrong class", "poorly placed", "both", "duplicate", "background", "missed")


@dataclass(frozen=True)
class Row:
    """Positions in the image's lists. Of a missed truth, `prediction` is the partner; else `truth` is."""

    image: Image
    verdict: str
    prediction: int | None
    truth: int | None
    iou: float | None


class _Overlaps:
    """One image's IoUs between predictions and counted truths."""

    def __init__(self, scene: Scene, image: Image, protocol: Protocol, iou: float) -> None:
        self.scene, self.protocol = scene, protocol
        self.image = as_compared(image, scene.box_format, protocol)
        self.least = least_iou(iou, protocol.arithmetic, strict=protocol.strict)
        self.background = least_iou(BACKGROUND_IOU, protocol.arithmetic)
        self.truths = [
            t
            for t in present(image, scene.box_format, protocol)
            if not is_ignored(image.truths[t], scene.box_format, protocol)
        ]
        self.ranked = by_falling_score([prediction.score for prediction in image.predictions])

    def iou(self, t: int, p: int) -> float:
        pair = self.image.truths[t], self.image.predictions[p]
        return similarity(*pair, self.scene.box_format, self.protocol)

    def near(self, t: int, p: int) -> bool:
        return self.iou(t, p) >= min(self.least, self.background)

    def nearest(self, p: int, *, own_class: bool) -> tuple[int | None, float]:
        """A truth and its IoU, or None and -1."""
        label = self.image.predictions[p].label
        chosen = [t for t in self.truths if (self.image.truths[t].label == label) == own_class]
        best = highest({t: self.iou(t, p) for t in chosen if self.near(t, p)}, "first")
        return best, -1.0 if best is None else self.iou(best, p)


def matches(scene: Scene, protocol: Protocol, *, confidence: float, iou: float) -> list[Row]:
    """An ignored prediction's partner is left out."""
    rows = []
    for image in sorted(scene.images, key=lambda image: id_order(image.id)):
        entries = protocol_entries(scene, image, protocol, confidence, iou)
        rows += _rows(_Overlaps(scene, image, protocol, iou), entries, confidence)
    return rows


def worst_images(rows: list[Row]) -> list[tuple[Id, int, int, int]]:
    """The id, hits, false alarms and misses of each image with a mistake, from the most mistakes down."""
    images = []
    for image_id in dict.fromkeys(row.image.id for row in rows):
        verdicts = [row.verdict for row in rows if row.image.id == image_id and row.verdict != "ignored"]
        hits, misses = verdicts.count("hit"), verdicts.count("missed")
        if hits < len(verdicts):
            images.append((image_id, hits, len(verdicts) - hits - misses, misses))
    return sorted(images, key=lambda image: -(image[2] + image[3]))


def _rows(overlaps: _Overlaps, entries: list[Entry], confidence: float) -> list[Row]:
    image = overlaps.image
    pairs = {p: t for t, p in entries if p is not None}

    def row(verdict: str, p: int | None, t: int | None) -> Row:
        return Row(image, verdict, p, t, None if p is None or t is None else overlaps.iou(t, p))

    def judged(p: int) -> Row:
        if p not in pairs:
            return row("ignored", p, None)
        if (t := pairs[p]) is not None:
            return row("hit" if image.truths[t].label == image.predictions[p].label else "wrong class", p, t)
        same_class, same_class_iou = overlaps.nearest(p, own_class=True)
        other, other_iou = overlaps.nearest(p, own_class=False)
        if same_class_iou >= overlaps.least:
            return row("duplicate", p, same_class)
        if other_iou >= overlaps.least:
            return row("wrong class", p, other)
        return row("background", p, other) if same_class is None else row("poorly placed", p, same_class)

    rows = [judged(p) for p in overlaps.ranked if image.predictions[p].score >= confidence]
    found = {each.truth for each in rows if each.verdict == "hit"}
    wrong = [
        p for p, each in zip(overlaps.ranked, rows, strict=False) if each.verdict not in ("hit", "ignored")
    ]
    for t in (t for t in overlaps.truths if t not in found):
        rivals = [p for p in wrong if pairs[p] == t] or [p for p in wrong if overlaps.near(t, p)]
        closest = highest({place: overlaps.iou(t, p) for place, p in enumerate(rivals)}, "first")
        rows.append(row("missed", None if closest is None else rivals[closest], t))
    return rows


@dataclass(frozen=True)
class _Diagnosis:
    """`kind` is None for a hit. `recovers` is the class of the truth that fixing it would find."""

    label: Id
    score: float
    kind: str | None
    counted: bool
    recovers: Id | None = None


def errors(scene: Scene, protocol: Protocol, *, iou: float) -> dict[str, tuple[int, list[float]]]:
    """For each kind, how many there are, and each class's AP once they are fixed."""
    found: list[_Diagnosis] = []
    truths: list[Id] = []
    missed: list[Id] = []
    for image in sorted(scene.images, key=lambda image: id_order(image.id)):
        overlaps = _Overlaps(scene, image, protocol, iou)
        diagnoses, lost = _diagnose(overlaps, iou)
        found += diagnoses
        truths += [image.truths[t].label for t in overlaps.truths]
        missed += [image.truths[t].label for t in lost]
    found = [found[place] for place in by_falling_score([each.score for each in found])]

    def fixed_ap(kind: str, label: Id) -> float:
        hits = []
        for each in found:
            if each.kind == kind and each.recovers == label:
                hits.append(True)
            elif each.kind != kind and each.counted and each.label == label:
                hits.append(each.kind is None)
        positives = truths.count(label) - (missed.count(label) if kind == "missed" else 0)
        # TIDE keeps a class that loses its last truth in the mean, at 0, if it has false alarms.
        if label in truths and positives == 0 and hits:
            return 0.0
        return average_precision(hits, positives, protocol.integration)

    kinds = [each.kind for each in found if each.counted] + ["missed"] * len(missed)
    return {kind: (kinds.count(kind), [fixed_ap(kind, label) for label in scene.labels]) for kind in KINDS}


def _diagnose(overlaps: _Overlaps, iou: float) -> tuple[list[_Diagnosis], list[int]]:
    """The predictions within the cap, and the truths that no fix would find."""
    scene, image, protocol = overlaps.scene, overlaps.image, overlaps.protocol
    counted: dict[int, int | None] = {}
    kept = []
    for label in scene.labels:
        counted |= match_image(image, scene.box_format, protocol, label, iou).predictions
        kept += capped(image, scene.box_format, protocol, label)
    lost = [t for t in overlaps.truths if t not in counted.values()]

    diagnoses = []
    for p in (p for p in overlaps.ranked if p in kept):
        kind, t = (None, None) if counted.get(p) is not None else _kind(overlaps, p)
        recovers = None
        if t is not None and t in lost:
            lost.remove(t)
            recovers = image.truths[t].label
        prediction = image.predictions[p]
        diagnoses.append(_Diagnosis(prediction.label, prediction.score, kind, p in counted, recovers))
    return diagnoses, lost


def _kind(overlaps: _Overlaps, p: int) -> tuple[str, int | None]:
    same_class, same_class_iou = overlaps.nearest(p, own_class=True)
    other, other_iou = overlaps.nearest(p, own_class=False)
    if overlaps.background <= same_class_iou <= overlaps.least:
        return "poorly placed", same_class
    if other_iou >= overlaps.least:
        return "wrong class", other
    if same_class_iou >= overlaps.least:
        return "duplicate", None
    return "both" if other_iou > overlaps.background else "background", None
