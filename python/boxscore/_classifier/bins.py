"""Counts a `ClassifierEvaluator`'s batches into bins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from .. import _core
from .._base.errors import BoxscoreWarning, InputError
from .._metrics.confusion import MAX_CLASSES, check_size
from .._sweeps import Classes
from .batches import Options, Tally
from .classes import at_least_two, column_order, matrix_positive, named, positive_position
from .inputs import check_title, is_default, read_matrices, with_threshold
from .labels import Labels, encode, given_classes, in_order, label_array, listed
from .samples import Samples
from .score_matrix import ScoreMatrix
from .titles import titles_of


@dataclass(frozen=True)
class Binning:
    """The most bins that a class may have, and the threshold at which their counts are exact.

    Released pickles name this class.
    """

    limit: int
    threshold: float

    def add(self, held: Tally | None, options: Options, truth: Any, scores: Any) -> Tally:
        """`held`, with one more batch."""
        values, one_hot = label_array(truth, "truth"), False
        if values.ndim == 2:
            batch = read_matrices(values, titles_of(truth), scores, None, options.classes)
            width = len(batch.truth)
            may_be_multi_class = is_default(options.threshold) and width <= MAX_CLASSES
            one_hot = may_be_multi_class and _core.one_hot_positions(batch.truth) is not None
            matrix_positive(batch.classes, options.positive, multi_label=not one_hot)
            seen = Tally(width=width, multi_label=True, titles=tuple(titles_of(truth) or ()))
            tally = held.joined(seen) if held else seen
        else:
            tally, batch = _read_labelled(held, options, encode(values, "truth"), scores)
        counts = _core.BinCounts.count(
            batch.engine, held=tally.counts, limit=self.limit, threshold=self.threshold, one_hot=one_hot
        )
        return replace(tally, counts=counts)

    def restored(self, state: dict[str, Any]) -> Tally:
        """The tally whose `Tally.state()` this is."""
        # A saved file has lists for tuples.
        pairs = {"histograms": list(map(tuple, state["histograms"])), "top": tuple(state["top"])}
        return Tally(
            width=len(state["histograms"]),
            # Older pickles do not hold the ranks of the true classes.
            counts=_core.BinCounts(self.limit, self.threshold, {"ranks": []} | state | pairs),
            titles=tuple(state["titles"]),
            **{key: state[key] for key in ("multi_label", "labels", "boolean")},
        )


def merged(held: Tally, other: Tally, options: Options) -> Tally:
    assert held.counts
    assert other.counts
    tally = held.joined(other)
    # Labels that were sound apart may be too many together.
    _classes(tally, options)
    return replace(tally, counts=held.counts.merged(other.counts))


def binned_samples(tally: Tally, options: Options) -> tuple[Samples, list[BoxscoreWarning]]:
    classes, positive = _classes(tally, options)
    samples = Samples(classes=classes, positive=positive, truth=tally.counts)
    if tally.multi_label:
        multi_label = samples.task == "multi-label"
        samples = replace(
            samples, positive=matrix_positive(classes, options.positive, multi_label=multi_label)
        )
    check_title(samples, tally.titles, chosen=options.positive is not None)
    return with_threshold(samples, options.threshold)


def _read_labelled(
    held: Tally | None, options: Options, labels: Labels, scores: Any
) -> tuple[Tally, Samples]:
    """The batch, and `held` once it has seen the batch's labels."""
    matrix, titles = ScoreMatrix.read(scores, len(labels.rows)), titles_of(scores)
    check_size(width := len(matrix.order))
    seen = Tally(
        width=width,
        multi_label=False,
        titles=tuple(titles or ()),
        labels=frozenset(labels.distinct),
        boolean=labels.boolean,
    )
    tally = held.joined(seen) if held else seen
    classes, positive = _classes(tally, options)
    truth = labels.positions(classes)
    if width > 1:
        matrix = matrix.ordered(column_order(classes, width, titles))
    return tally, Samples(classes=classes, positive=positive, truth=truth, scores=matrix)


def _classes(tally: Tally, options: Options) -> tuple[Classes, int | None]:
    """The classes, and the position of the positive one."""
    width, labels = tally.width, in_order(tally.labels)
    if options.classes is not None:
        classes = given_classes(options.classes, text_labels=bool(labels) and isinstance(labels[0], str))
    elif tally.multi_label:
        classes = Classes(tuple(range(width)), tally.titles or tuple(map(str, range(width))))
    else:
        classes = named(range(width) if width > 1 else at_least_two(labels, options.positive), tally.boolean)
    if width == 1 and len(classes.labels) > 2:
        raise InputError(
            f"one score per sample suits two classes, and there are {len(classes.labels):,}: "
            f"{listed(classes.labels)}; give a score per class, or remove the samples to be ignored",
            "classes",
        )
    return classes, None if tally.multi_label else positive_position(classes, options.positive)
