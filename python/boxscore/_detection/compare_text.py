"""A comparison as text for a terminal, and as Markdown for a pull request."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.arguments import number
from .._base.paths import without_paths
from .._render.text import confidence_text, printable, rate, shortened, signed, table
from .headings import heading, rules
from .images import image_name, shared_columns
from .resamples import LEAST_TRUTHS, star_note, starred

if TYPE_CHECKING:
    from .compare import Comparison, Difference

# A comment has limited room, and a reviewer limited patience.
_MARKDOWN_CLASSES = 30
_FIGURES = ("a", "b", "difference", "low", "high")
_HEADER = ("A", "B", "B-A", "low", "high", "")


class _Section(NamedTuple):
    title: str
    header: Sequence[str]
    # The first cell of each is users' text.
    lines: list[list[str]]
    notes: Sequence[str] = ()


def text(comparison: Comparison, confidence: float | None) -> str:
    sources = map(printable, comparison._names() if comparison._sources else ())
    blocks = [
        "\n".join([heading(comparison.protocol).text(), *sources, f"Paired {comparison._a.heading()}"]),
        verdict(comparison.map),
    ]
    for section in _sections(comparison, confidence, None):
        lines = table(section.header, section.lines).splitlines()
        blocks.append("\n".join([f"{section.title}:", *map(str.rstrip, lines), *section.notes]))
    return "\n\n".join(blocks)


def markdown(comparison: Comparison, confidence: float | None, failures: Sequence[str] = ()) -> str:
    sources = [f"{side} is {_code(own)}" for side, own in zip("AB", comparison._sources, strict=False)]
    facts = [*sources, rules(comparison.protocol), f"Paired {comparison._a.heading()}"]
    blocks = [
        f"### {verdict(comparison.map)}",
        *(f"**Failed:** {_code(failure)}" for failure in failures),
        ". ".join(facts) + ".",
    ]
    for place, (title, header, lines, notes) in enumerate(
        _sections(comparison, confidence, _MARKDOWN_CLASSES)
    ):
        rule = [":--", *["--:"] * (len(header) - 1)]
        cells = [header, rule, *([_code(shortened(name, 60)), *rest] for name, *rest in lines)]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in cells)
        body = "\n\n".join([grid, *(note.replace("*", r"\*") for note in notes)])
        blocks.append(f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if place else body)
    blocks.extend(f"Warning: {_code(without_paths(warning.message))}" for warning in comparison.warnings)
    return "\n\n".join(blocks)


def changed_images(comparison: Comparison, confidence: float | None) -> dict[str, Any]:
    """Under the names that other people see."""
    images = comparison._a.result._images, comparison._b.result._images
    return shared_columns(comparison.changed_images(confidence=confidence), *images)


def verdict(own: Difference) -> str:
    if math.isnan(own.difference):
        return "map is undefined"
    word = _word(own.low, own.high)
    return f"{f'B is {word}' if word else 'No clear difference'}: map {own}"


def _word(low: float, high: float) -> str:
    # The margin is for rounding: two sums of the same figures may differ in the last bit.
    return "better" if low > 1e-12 else "worse" if high < -1e-12 else ""


def _cells(
    a: float, b: float, difference: float, low: float, high: float, *, sound: bool = True
) -> list[str]:
    return [rate(a), rate(b), *map(signed, (difference, low, high)), _word(low, high) if sound else ""]


def _sections(
    comparison: Comparison, confidence: float | None, most_classes: int | None
) -> Iterator[_Section]:
    def figures(title: str, found: dict[str, Difference]) -> _Section:
        lines = [[name, *_cells(**vars(own))] for name, own in found.items()]
        return _Section(title, ["metric", *_HEADER], lines)

    yield figures("Overall", comparison.metrics())

    if confidence is None:
        a, b = (
            confidence_text(side.result.best_threshold().confidence)
            for side in (comparison._a, comparison._b)
        )
        where = f"each one's best F1 (A {a}, B {b})"
    else:
        where = f"confidence {confidence_text(number(confidence, 'confidence'))}"
    yield figures(f"At {where}, IoU {comparison._a.result._any_iou(None):g}", comparison.at(confidence))

    classes = comparison.per_class()
    changes, title = classes["ap_difference"], "AP by class, from the largest drop"
    shown = np.sort(np.argsort(-np.abs(changes), kind="stable")[:most_classes])
    lines = [
        [
            classes["name"][index],
            starred(classes["truths"][index]),
            *_cells(
                *(classes[f"ap_{key}"][index] for key in _FIGURES),
                sound=classes["truths"][index] >= LEAST_TRUTHS,
            ),
        ]
        for index in sorted(shown, key=changes.__getitem__)
    ]
    if len(shown) < len(changes):
        title += f" (the {len(shown)} of {len(changes):,} that changed most)"
    yield _Section(title, ["class", "truths ", *_HEADER], lines, star_note(classes["truths"][shown]))

    images = changed_images(comparison, confidence)
    lines = [
        [
            image_name(image_id, images["file"][index]),
            *(f"{images[key][index]:,}" for key in ("truths", "fp_a", "fp_b", "fn_a", "fn_b")),
            f"{images['difference'][index]:+,}",
        ]
        for index, image_id in enumerate(images["image_id"])
    ]
    if lines:
        header = ["image", "truths", "FP A", "FP B", "FN A", "FN B", "mistakes"]
        yield _Section("The images that changed most", header, lines)


def _code(text: str) -> str:
    """Users' text as a code span, where it can be no markup, link or mention."""
    text = printable(text)
    if text.strip() and not any(character in text for character in "`|"):
        return f"`{text}`"
    return "<code>" + "".join(c if c.isalnum() or c == " " else f"&#{ord(c)};" for c in text) + "</code>"
