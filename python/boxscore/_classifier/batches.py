"""What a `ClassifierEvaluator` holds between batches: the samples themselves, or their counts in bins.

Both kinds are immutable, so a batch that is refused or interrupted changes nothing. Released pickles name
these three classes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._base.arguments import array, finite
from .._base.errors import BoxscoreWarning, InputError
from .._base.labels import Label
from .inputs import read_samples, read_scores
from .labels import encode, flags, label_array, listed
from .samples import Samples
from .score_matrix import ScoreMatrix
from .titles import Titled, titles_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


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
                raise InputError(f"{key} has shape {labels.shape}; give it truth's shape, {shape}", place=key)
            (encode if labels.ndim == 1 else flags)(labels, key)
        if scores is not None:
            arrays["scores"] = read_scores(scores, shape[0]).T
        if weights is not None:
            arrays["weights"] = finite(weights, "weights").reshape(-1)
            if len(arrays["weights"]) != shape[0] or arrays["weights"].min() < 0:
                raise InputError(
                    f"weights must be one number, 0 or more, for each of {shape[0]:,} samples",
                    place="weights",
                )
        titles = {key: titles_of(given[key]) for key in arrays}
        return cls({key: values.copy() for key, values in arrays.items()}, titles)

    def without_last(self, samples: int) -> list[Batch]:
        """What is left of it, if anything is."""
        arrays = {key: values[:-samples] for key, values in self.arrays.items()}
        return [Batch(arrays, self.titles)] if len(arrays["truth"]) else []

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


def whole_samples(options: Options, batches: Sequence[Batch]) -> tuple[Samples, list[BoxscoreWarning]]:
    whole: dict[str, Any] = {}
    for key, titles in batches[0].titles.items():
        parts = [batch.arrays[key] for batch in batches]
        # NumPy would join numbers and text as text, and signed and unsigned numbers as floats.
        mixed = len({part.dtype.kind for part in parts}) > 1
        values: Any = (
            ScoreMatrix.stacked(parts)
            if key == "scores"
            else np.concatenate([part.astype(object) for part in parts] if mixed else parts)
        )
        whole[key] = Titled(titles, values) if titles else values
    return read_samples(
        whole["truth"], whole.get("scores"), whole.get("predicted"), *options, whole.get("weights")
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Tally:
    """The engine's counts so far, beside the layout of the batches and the labels seen in their truth.

    `width` is the number of columns of scores. `multi_label` means that the truth is a matrix, though a
    one-hot one may turn out to be multi-class. `titles` are those of that matrix, or else of the scores.
    """

    width: int
    multi_label: bool
    titles: tuple[str, ...]
    labels: frozenset[Label] = frozenset()
    boolean: bool = True
    counts: _core.BinCounts | None = None

    def joined(self, other: Tally) -> Tally:
        """These counts, with the labels of both. Another layout is refused."""
        _same_layout(self._layout(), other._layout())
        if self.multi_label and self.titles and other.titles and self.titles != other.titles:
            _same_layout(*(f"truth titled [{listed(tally.titles)}]" for tally in (self, other)))
        return replace(self, labels=self.labels | other.labels, boolean=self.boolean and other.boolean)

    def state(self) -> dict[str, Any]:
        """Plain values, whose keys users' pickles depend on."""
        assert self.counts
        return {**self.counts.state(), "titles": self.titles, "labels": self.labels, "boolean": self.boolean}

    def _layout(self) -> str:
        return f"{self.width:,} column(s) of {'multi-label ' * self.multi_label}scores"
