"""True and predicted labels in their three forms, and their counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ... import _core
from ..._base.arguments import array
from ..._base.errors import InputError
from ..._base.labels import Label
from ..._classifier.labels import Labels, flags, in_order, listed
from . import _arguments as arguments

if TYPE_CHECKING:
    from numpy.typing import NDArray

    _Floats = NDArray[np.float64]
    _Margins = tuple[_Floats, _Floats, _Floats]


class Outcomes(NamedTuple):
    """The counts of each class or of each sample, in the type that scikit-learn gives them."""

    tp: NDArray[Any]
    fp: NDArray[Any]
    fn: NDArray[Any]

    @classmethod
    def of(cls, tp: NDArray[Any], truths: NDArray[Any], predictions: NDArray[Any]) -> Outcomes:
        return cls(tp, predictions - tp, truths - tp)

    @property
    def truths(self) -> NDArray[Any]:
        return np.asarray(self.tp + self.fn)

    @property
    def predictions(self) -> NDArray[Any]:
        return np.asarray(self.tp + self.fp)


@dataclass(frozen=True)
class SingleLabel:
    truth: Labels
    predicted: Labels
    weights: _Floats | None

    @property
    def samples(self) -> int:
        return len(self.truth.rows)

    @cached_property
    def labels(self) -> list[Label]:
        return in_order(self.truth.distinct + self.predicted.distinct)

    def positions(self, chosen: Sequence[Any]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        return arguments.positions(self.truth, chosen), arguments.positions(self.predicted, chosen)

    def engine(self, chosen: Sequence[Any] | None = None) -> _core.Classification:
        chosen = self.labels if chosen is None else chosen
        truth, predicted = self.positions(chosen)
        return _core.Classification(truth, classes=len(chosen) + 1, predicted=predicted, weights=self.weights)

    def by_class(self, chosen: Sequence[Any] | None) -> Outcomes:
        margins = _core.margins(self.engine())
        # The last class has no samples, so it stands for every absent label.
        rows: list[int] | slice = slice(-1)
        if chosen is not None:
            places = {label: place for place, label in enumerate(self.labels)}
            rows = [places.get(label, -1) for label in chosen]
        # With no sample right, scikit-learn's counts are floats.
        kind = np.int64 if self.weights is None and margins[0].any() else np.float64
        return Outcomes.of(*(margin[rows].astype(kind) for margin in margins))

    def by_sample(self, chosen: Sequence[Any] | None, weights: NDArray[Any] | None) -> Outcomes:
        raise InputError(
            "Samplewise metrics are not available outside of multilabel problems, and each sample has one "
            "label here; count by class instead"
        )

    def matrix_labels(self, labels: object) -> list[Any]:
        """The rows and columns of a confusion matrix."""
        chosen = chosen_labels(labels, self)
        chosen = self.labels if chosen is None else chosen
        if set(chosen).isdisjoint(self.truth.distinct):
            raise InputError(
                f"At least one label specified must be in {self.truth.what}; labels is [{listed(chosen)}]"
            )
        if len(chosen) == 1:
            message = (
                "A single label was found in 'y_true' and 'y_pred'; for a full matrix, list all in labels"
            )
            arguments.warn("one-class", message)
        return chosen


@dataclass(frozen=True)
class MultiLabel:
    """Both sides are `[sample, class]` matrices of 0 and 1: arrays, or SciPy's compressed rows."""

    truth: Any
    predicted: Any
    weights: _Floats | None
    # Whether the weights were given as integers.
    whole: bool = False

    @property
    def samples(self) -> int:
        return int(self.truth.shape[0])

    @property
    def labels(self) -> range:
        return range(self.truth.shape[1])

    def engine(self) -> _core.Classification:
        truth, predicted = (
            np.ascontiguousarray(side.T if isinstance(side, np.ndarray) else side.T.toarray(), np.uint8)
            for side in (self.truth, self.predicted)
        )
        return _core.Classification(truth, classes=len(truth), predicted=predicted, weights=self.weights)

    def by_class(self, chosen: Sequence[Any] | None) -> Outcomes:
        columns = self._columns(chosen)
        if isinstance(self.truth, np.ndarray):
            margins = _core.margins(self.engine())
        else:
            margins = _sparse_margins(self.truth, self.predicted, self.weights, by_sample=False)
        counts = [margin[columns] for margin in margins]
        # Weights make scikit-learn's counts floats, unless they are integers and there is nothing to count.
        empty = self.whole and not np.any(counts)
        empty = empty and not any(side[:, columns].sum() for side in (self.truth, self.predicted))
        kind = np.int64 if self.weights is None or empty else np.float64
        return Outcomes.of(*(count.astype(kind) for count in counts))

    def by_sample(self, chosen: Sequence[Any] | None, weights: NDArray[Any] | None) -> Outcomes:
        """The counts take the type of `weights`."""
        sides = self.truth, self.predicted
        if chosen is not None:
            columns = self._columns(chosen)
            sides = self.truth[:, columns], self.predicted[:, columns]
        if isinstance(self.truth, np.ndarray):
            # Samples and classes change places.
            margins = _core.margins(MultiLabel(sides[0].T, sides[1].T, None).engine())
        else:
            margins = _sparse_margins(*sides, None, by_sample=True)
        counts = (margin.astype(np.int64) for margin in margins)
        return Outcomes.of(*(count if weights is None else count * weights for count in counts))

    def _columns(self, chosen: Sequence[Any] | None) -> list[int] | slice:
        if chosen is None:
            return slice(None)
        known = self.labels
        if unknown := [label for label in chosen if label not in known]:
            raise InputError(
                f"All labels must be in [0, n labels) for multilabel targets; labels has {listed(unknown)}, "
                f"and there are {len(known):,} columns"
            )
        return list(map(int, chosen))


Targets = SingleLabel | MultiLabel


def read(
    y_true: Any, y_pred: Any, sample_weight: object, names: tuple[str, str] = ("y_true", "y_pred")
) -> Targets:
    sparse = all(
        hasattr(side, "tocsr") and side.ndim == 2 and side.shape[1] > 1 and side.shape[0]
        for side in (y_true, y_pred)
    )
    truth, predicted = map(_sparse_flags if sparse else arguments.read_target, (y_true, y_pred), names)
    if truth.shape != predicted.shape:
        problem = (
            "Found input variables with inconsistent numbers of samples"
            if truth.shape[0] != predicted.shape[0]
            else "Classification metrics can't handle a mix of targets"
        )
        raise InputError(
            f"{problem}: {names[0]} has shape {truth.shape} and {names[1]} {predicted.shape}; "
            "give them one shape"
        )
    weights = arguments.sample_weights(sample_weight, truth.shape[0])
    if truth.ndim == 2:
        if not sparse:
            truth, predicted = flags(truth, names[0]).T, flags(predicted, names[1]).T
        given = arguments.as_given(sample_weight, weights)
        return MultiLabel(truth, predicted, weights, given is not None and given.dtype.kind != "f")
    found = SingleLabel(
        arguments.read_labels(truth, names[0]), arguments.read_labels(predicted, names[1]), weights
    )
    _check_one_kind(found.truth, found.predicted.distinct[0], names[1])
    return found


def read_single(
    y_true: object, y_pred: object, sample_weight: object, names: tuple[str, str] = ("y_true", "y_pred")
) -> SingleLabel:
    targets = read(y_true, y_pred, sample_weight, names)
    if not isinstance(targets, SingleLabel):
        raise InputError("multilabel-indicator is not supported; give one label per sample, or one column")
    return targets


def chosen_labels(labels: object, targets: Targets) -> list[Any] | None:
    if labels is None:
        return None
    values = array(labels, "labels")
    if values.ndim != 1:
        raise InputError(f"labels is {listed([labels])}; give a list of labels", place="labels")
    chosen: list[Any] = values.tolist()
    if values.dtype.kind not in "biufU":
        chosen = [arguments.read_label(label, "an entry of labels") for label in chosen]
    if isinstance(targets, SingleLabel):
        for label in chosen:
            _check_one_kind(targets.truth, label, "labels")
    return chosen


def _sparse_flags(value: Any, what: str) -> Any:
    """Compressed rows that hold each 1 once, and nothing else. The caller's matrix is left as it is."""
    rows = value.tocsr()
    rows = type(rows)(rows)
    rows.check_format()
    if rows.has_canonical_format and (rows.data == 1).all():
        return rows
    rows = rows.copy()
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if (wrong := np.flatnonzero(rows.data != 1)).size:
        place = [int(np.searchsorted(rows.indptr, wrong[0], "right")) - 1, int(rows.indices[wrong[0]])]
        raise InputError(
            f"{what}{place} is {rows.data[wrong[0]]}, but a multi-label matrix holds only 0 and 1",
            "record",
            what,
        )
    return rows


def _sparse_margins(truth: Any, predicted: Any, weights: _Floats | None, *, by_sample: bool) -> _Margins:
    first, second = (
        (rows.indptr.astype(np.uintp), rows.indices.astype(np.uint32)) for rows in (truth, predicted)
    )
    return _core.sparse_margins(first, second, truth.shape[1], weights, by_sample)


def _check_one_kind(truth: Labels, other: object, what: str) -> None:
    if isinstance(truth.distinct[0], str) != isinstance(other, str):
        raise InputError(
            f"Mix of label input types: {truth.what} has {listed(truth.distinct[:1])} and {what} "
            f"{listed([other])}; use numbers in both, or text in both"
        )
