"""What a `ClassifierEvaluator` holds between batches: the samples themselves, or their counts in bins.

Both kinds are immutable, so a batch that is refused or interrupted changes nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.arguments import array, finite
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .._metrics.confusion import MAX_CLASSES, check_size
from .._sweeps import Classes
from .bins import EMPTY, Binned, BinnedScores, Binning, Histogram, columns
from .classes import at_least_two, check_title, column_order, matrix_positive, named, positive_position
from .counts import confusion
from .inputs import is_default, read_matrices, read_samples, read_scores, read_threshold
from .labels import Labels, as_label, encode, flags, given_classes, in_order, label_array, listed
from .samples import Samples
from .scores import are_probabilities, is_one_hot, sum_to_one
from .titles import Titled, titles_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


_NO_CELLS = np.zeros(0, np.int64)


class Options(NamedTuple):
    classes: Any
    positive: Label | None
    threshold: float


def _same_layout(held: str, given: str) -> None:
    if held != given:
        raise InputError(f"these samples have {given}, and earlier ones {held}; lay every batch out alike")


@dataclass(frozen=True, eq=False)
class Batch:
    """Checked copies of the arguments of one update, by name, and their columns' titles."""

    arrays: dict[str, NDArray[Any]]
    titles: dict[str, list[str] | None]

    @classmethod
    def read(cls, options: Options, truth: Any, scores: Any, predicted: Any, weights: Any) -> Batch:
        # Without `classes`, what the labels mean is settled only once all have been seen.
        if options.classes is not None or (scores is None and predicted is None):
            # A lone column's title is judged by all the samples, too.
            untitled = array(scores, "scores") if len(titles_of(scores) or ()) == 1 else scores
            read_samples(truth, untitled, predicted, *options, None)
        given = {"truth": truth, "predicted": predicted, "scores": scores, "weights": weights}
        arrays = {
            key: label_array(given[key], key) for key in ("truth", "predicted") if given[key] is not None
        }
        shape = arrays["truth"].shape
        for key, labels in arrays.items():
            if labels.shape != shape:
                raise InputError(f"{key} has shape {labels.shape}; give it truth's shape, {shape}")
            (encode if labels.ndim == 1 else flags)(labels, key)
        if scores is not None:
            arrays["scores"] = read_scores(scores, shape[0]).T
        if weights is not None:
            arrays["weights"] = finite(weights, "weights").reshape(-1)
            if len(arrays["weights"]) != shape[0] or arrays["weights"].min() < 0:
                raise InputError(f"weights must be one number, 0 or more, for each of {shape[0]:,} samples")
        titles = {key: titles_of(given[key]) for key in arrays}
        return cls({key: values.copy() for key, values in arrays.items()}, titles)

    def check_like(self, held: Batch) -> None:
        _same_layout(held._layout(), self._layout())
        for key, values in self.arrays.items():
            if values.shape[1:] > (1,) and self.titles[key] != held.titles[key]:
                _same_layout(*(f"{key} titled [{listed(batch.titles[key] or [])}]" for batch in (held, self)))

    def _layout(self) -> str:
        return ", ".join(
            key if values.shape[1:] <= (1,) else f"{values.shape[1]:,} columns of {key}"
            for key, values in self.arrays.items()
        )


def joined(options: Options, batches: Sequence[Batch]) -> tuple[Samples, list[BoxscoreWarning]]:
    whole: dict[str, Any] = {}
    for key, titles in batches[0].titles.items():
        parts = [batch.arrays[key] for batch in batches]
        # NumPy would join numbers and text as text, and signed and unsigned numbers as floats.
        mixed = len({part.dtype.kind for part in parts}) > 1
        values = np.concatenate([part.astype(object) for part in parts] if mixed else parts)
        whole[key] = Titled(titles, values) if titles else values
    return read_samples(
        whole["truth"], whole.get("scores"), whole.get("predicted"), *options, whole.get("weights")
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Tally:
    """Counts so far. The fields are those of `Binned`, and `labels` holds the ones seen in the truth.

    `multi_label` means that the truth is a matrix. While it is `one_hot`, it is counted as multi-class
    too, since only all the batches together show which it is. `titles` are those of such a matrix, or of a
    lone column of scores.
    """

    multi_label: bool
    histograms: tuple[Histogram, ...]
    cells: NDArray[np.int64]
    top: Histogram = EMPTY
    right: float = 0
    size: int = 0
    labels: frozenset[Label] = frozenset()
    boolean: bool = True
    one_hot: bool = False
    normalized: bool = True
    titles: tuple[str, ...] = ()

    def check_like(self, held: Tally) -> None:
        _same_layout(held._layout(), self._layout())
        if self.multi_label and self.titles and held.titles and self.titles != held.titles:
            _same_layout(*(f"truth titled [{listed(tally.titles)}]" for tally in (held, self)))

    def merged(self, other: Tally, options: Options, binning: Binning) -> Tally:
        other.check_like(self)
        one_hot = self.one_hot and other.one_hot
        return replace(
            self._seeing(other.labels, other.boolean, options),
            histograms=tuple(map(binning.merge, zip(self.histograms, other.histograms, strict=True))),
            cells=_NO_CELLS if self.multi_label and not one_hot else self.cells + other.cells,
            top=binning.merge([self.top, other.top]),
            right=self.right + other.right,
            size=self.size + other.size,
            one_hot=one_hot,
            normalized=self.normalized and other.normalized,
        )

    def samples(self, options: Options, binning: Binning) -> tuple[Samples, list[BoxscoreWarning]]:
        classes, positive = self._classes(options)
        bins = list(map(columns, self.histograms))
        extremes = np.array([[low[0], high[-1]] for low, high, _, _ in bins])
        held = np.array([[not negatives.any(), positives.any()] for _, _, positives, negatives in bins])
        multi_class = self.one_hot and (self.normalized or not are_probabilities(extremes))
        multi_label = self.multi_label and not multi_class
        if self.multi_label:
            positive = matrix_positive(classes, options.positive, multi_label=multi_label)
        samples = Binned(
            classes=classes,
            positive=positive,
            truth=held.view(np.uint8) if multi_label else np.empty(0, np.uint32),
            predicted=None,
            scores=extremes,
            size=self.size,
            binned=BinnedScores(binning, self.histograms),
            cells=self.cells,
            top=self.top,
            right=self.right,
            normalized=self.normalized,
        )
        check_title(samples, self.titles, chosen=options.positive is not None)
        guesses: list[BoxscoreWarning] = []
        return replace(samples, threshold=read_threshold(samples, options.threshold, guesses)), guesses

    def _layout(self) -> str:
        return f"{len(self.histograms):,} column(s) of {'multi-label ' * self.multi_label}scores"

    def _seeing(self, labels: frozenset[Label], boolean: bool, options: Options) -> Tally:
        tally = replace(self, labels=self.labels | labels, boolean=self.boolean and boolean)
        tally._classes(options)
        return tally

    def _classes(self, options: Options) -> tuple[Classes, int | None]:
        width, found = len(self.histograms), in_order(self.labels)
        if options.classes is not None:
            classes = given_classes(options.classes, text_labels=bool(found) and isinstance(found[0], str))
        elif self.multi_label:
            classes = Classes(tuple(range(width)), self.titles or tuple(map(str, range(width))))
        else:
            labels = range(width) if width > 1 else at_least_two(found, options.positive)
            classes = named(labels, self.boolean)
        if width == 1 and len(classes.labels) > 2:
            raise InputError(
                f"one score per sample suits two classes, and there are {len(classes.labels):,}: "
                f"{listed(classes.labels)}; give a score per class, or remove the samples to be ignored"
            )
        return classes, None if self.multi_label else positive_position(classes, options.positive)


def tallied(held: Tally | None, options: Options, binning: Binning, truth: Any, scores: Any) -> Tally:
    """`held`, with one more batch."""
    values = label_array(truth, "truth")
    if values.ndim == 2:
        return _with_matrices(held, options, binning, values, titles_of(truth), scores)
    labels = _encoded(values)
    matrix = read_scores(scores, len(labels.rows))
    width = len(matrix)
    check_size(width)
    start = Tally(
        multi_label=False,
        histograms=(EMPTY,) * width,
        cells=np.zeros((width, width), np.int64),
        titles=tuple(titles_of(scores) or ()),
    )
    start.check_like(held or start)
    tally = (held or start)._seeing(frozenset(labels.distinct), labels.boolean, options)
    classes, positive = tally._classes(options)
    positions, size = labels.positions(classes), tally.size + len(labels.rows)
    if width == 1:
        hits = (positions == positive).view(np.uint8)
        return replace(tally, histograms=(binning.add(tally.histograms[0], hits, matrix[0]),), size=size)

    rows = np.ascontiguousarray(matrix[column_order(classes, width, titles_of(scores))])
    return replace(
        _with_top_scores(tally, binning, positions, rows),
        histograms=tuple(
            binning.add(histogram, (positions == row).view(np.uint8), rows[row])
            for row, histogram in enumerate(tally.histograms)
        ),
        size=size,
    )


def _with_top_scores(
    tally: Tally, binning: Binning, truth: NDArray[np.uint32], scores: NDArray[np.float64]
) -> Tally:
    best = scores.argmax(axis=0).astype(np.uint32)
    # With labels for three or more classes, the top score decides whatever the scores add up to.
    sums_matter = tally.multi_label or len(scores) == 2
    return replace(
        tally,
        cells=tally.cells + confusion(truth, best, len(scores), None).astype(np.int64),
        top=binning.add(tally.top, (truth == best).view(np.uint8), scores.max(axis=0)),
        normalized=tally.normalized and sums_matter and sum_to_one(scores),
    )


def _with_matrices(
    held: Tally | None,
    options: Options,
    binning: Binning,
    truth: NDArray[Any],
    titles: list[str] | None,
    scores: Any,
) -> Tally:
    samples = read_matrices(truth, titles, scores, None, options.classes).at(binning.threshold)
    assert samples.scores is not None
    width = len(samples.truth)
    one_hot = is_default(options.threshold) and width <= MAX_CLASSES and is_one_hot(samples.truth)
    matrix_positive(samples.classes, options.positive, multi_label=not one_hot)
    start = Tally(
        multi_label=True,
        histograms=(EMPTY,) * width,
        cells=np.zeros((width, width), np.int64) if one_hot else _NO_CELLS,
        one_hot=one_hot,
        titles=tuple(titles or ()),
    )
    start.check_like(tally := held or start)
    if tally.one_hot and one_hot:
        tally = _with_top_scores(
            tally, binning, samples.truth.argmax(axis=0).astype(np.uint32), samples.scores
        )
    else:
        tally = replace(tally, one_hot=False, cells=_NO_CELLS, top=EMPTY)
    return replace(
        tally,
        histograms=tuple(map(binning.add, tally.histograms, samples.truth, samples.scores)),
        right=tally.right + round(samples.counts.accuracy * len(samples)),
        size=tally.size + len(samples),
    )


def _encoded(values: NDArray[Any]) -> Labels:
    """`encode` sorts, which would cost more than all the rest for a mask of at most two labels."""
    if values.ndim == 1 and values.dtype.kind in "biuf":
        low, high = values.min(), values.max()
        rows = values != low
        if None not in (as_label(low), as_label(high)) and (~rows | (values == high)).all():
            return replace(encode(np.array([low, high]), "truth"), rows=rows.view(np.uint8))
    return encode(values, "truth")
