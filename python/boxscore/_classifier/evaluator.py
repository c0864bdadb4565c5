"""Scores a classifier batch by batch."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arguments import array, number, whole
from .._base.errors import InputError, announce, check_format
from .._base.labels import Label
from .batches import Batch, Options, Tally, whole_samples
from .bins import Binning, binned_samples, merged
from .input_warnings import input_warnings
from .inputs import DEFAULT_THRESHOLD, is_default
from .labels import given_classes, one_label
from .maps import as_matrices, flattened, one_hot_axis
from .result import ClassifierResult
from .yolo_results import model_outputs

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MIN_BINS, MAX_BINS = 4, 1 << 24
_ATTRIBUTES = ("_classes", "_options", "_binning", "_batches", "_tally", "_lock")


class ClassifierEvaluator:
    """Scores a classifier batch by batch. The arguments are those of `evaluate_classifier`, and:

    bins: None keeps every sample, and the result is that of `evaluate_classifier`. A number keeps at most
        that many bins of 32 bytes for each class, however many samples come; the result's
        `roc_auc_error_bound()` says what that cost. The bins fit themselves to the scores, logits included.

    Threads may share an evaluator.
    """

    __module__ = "boxscore"

    def __init__(
        self,
        *,
        classes: Sequence[Label] | Mapping[Any, str] | None = None,
        positive: Label | None = None,
        bins: int | None = None,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        self._classes = None if classes is None else given_classes(classes, text_labels=True)
        wanted = None if positive is None else one_label(positive, "positive")
        self._options = Options(copy.copy(classes), wanted, threshold)
        cut = number(threshold, "threshold")
        self._binning = None if bins is None else Binning(whole(bins, "bins", MIN_BINS, MAX_BINS), cut)
        self._batches: list[Batch] = []
        self._tally: Tally | None = None
        self._lock = threading.Lock()

    def update(
        self,
        truth: ArrayLike,
        scores: ArrayLike | Iterable[Any] | None = None,
        *,
        predicted: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        """Add a batch. If it is refused, the evaluator is unchanged.

        `truth` may have any shape, such as `[image, height, width]`; each element is then a sample. `scores`
        has the same shape or, for several classes, one more axis: the last, or the second as in torch.
        It may also be a list of Ultralytics' `Results`.
        """
        binning = self._binning
        if binning and (scores is None or predicted is not None or weights is not None):
            raise InputError("with bins, give scores and neither predicted nor weights; or leave bins out")
        given: dict[str, Any] = {"truth": truth, "scores": scores, "predicted": predicted, "weights": weights}
        if outputs := model_outputs(scores):
            given |= outputs.arguments(self._classes, truth=truth, predicted=predicted)
        arrays = {key: array(value, key) for key, value in given.items() if value is not None}
        if arrays and not any(values.size for values in arrays.values()):
            return
        # What is held says how a batch is laid out and binned, so it must not change meanwhile.
        with self._lock:
            if (axis := self._class_axis(arrays)) is not None:
                given.update(as_matrices(arrays, axis))
            elif self._is_map(arrays):
                given.update(flattened(arrays))
            if binning:
                self._tally = binning.add(self._tally, self._options, given["truth"], given["scores"])
            else:
                self._extend([Batch.read(self._options, **given)])

    def merge(self, *others: ClassifierEvaluator) -> ClassifierEvaluator:
        """Add the samples of other evaluators, which stay as they are. Returns this evaluator."""
        for other in others:
            if not isinstance(other, ClassifierEvaluator):
                raise InputError(
                    f"cannot merge a {type(other).__name__}; give classifier evaluators, each as an argument"
                )
            for key, value in self._settings().items():
                if other._settings()[key] != value:
                    raise InputError(f"cannot merge evaluators that differ in {key}; make them all alike")
        if len({self, *others}) <= len(others):
            raise InputError("cannot merge an evaluator into itself, or twice; its samples would count twice")
        # No thread holds two locks, so two that merge each other's evaluators cannot deadlock.
        held = [other._held() for other in others]
        with self._lock:
            tally = self._tally
            for _, more in held:
                if more:
                    tally = merged(tally, more, self._options) if tally else more
            self._extend([batch for batches, _ in held for batch in batches])
            self._tally = tally
        return self

    def compute(self) -> ClassifierResult:
        """The result so far. More batches may follow, and do not change it."""
        batches, tally = self._held()
        if tally:
            samples, guesses = binned_samples(tally, self._options)
        elif batches:
            samples, guesses = whole_samples(self._options, batches)
        else:
            raise InputError("there are no samples yet; call update first")
        result = ClassifierResult(samples, (*guesses, *input_warnings(samples)))
        announce(result.warnings)
        return result

    def reset(self) -> None:
        """Forget every sample."""
        with self._lock:
            self._batches, self._tally = [], None

    def __getstate__(self) -> dict[str, Any]:
        """Plain values, whose keys users' pickles depend on. A subclass's attributes go beside them."""
        batches, tally = self._held()
        classes, positive, threshold = self._options
        return {
            "format": 2,
            "classes": classes,
            "positive": positive,
            "threshold": None if is_default(threshold) else threshold,
            "bins": self._binning and self._binning.limit,
            "batches": [{"arrays": batch.arrays, "titles": batch.titles} for batch in batches],
            "tally": tally and tally.state(),
            "attributes": {key: value for key, value in vars(self).items() if key not in _ATTRIBUTES},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _from_format_1(state) if "_options" in state else state
        check_format(state["format"], 2)
        ClassifierEvaluator.__init__(
            self,
            **{key: state[key] for key in ("classes", "positive", "bins")},
            threshold=DEFAULT_THRESHOLD if state["threshold"] is None else state["threshold"],
        )
        self._batches = [Batch(**batch) for batch in state["batches"]]
        if self._binning and state["tally"]:
            self._tally = self._binning.restored(state["tally"])
        vars(self).update(state["attributes"])

    def __repr__(self) -> str:
        return f"ClassifierEvaluator(positive={self._options.positive!r}, bins={self._settings()['bins']})"

    def _settings(self) -> dict[str, object]:
        return {
            "classes": self._classes,
            "positive": self._options.positive,
            "threshold": self._options.threshold,
            "bins": self._binning and self._binning.limit,
        }

    def _held(self) -> tuple[list[Batch], Tally | None]:
        with self._lock:
            return list(self._batches), self._tally

    def _extend(self, batches: list[Batch]) -> None:
        for batch in batches:
            batch.check_like((self._batches or batches)[0])
        self._batches += batches

    def _class_axis(self, arrays: dict[str, Any]) -> int | None:
        """The axis of the classes, if the truth has one. It is then a matrix, or one-hot under softmax."""
        truth, scores = arrays.get("truth", np.empty(0)), arrays.get("scores")
        if (
            scores is None
            or truth.ndim < 2
            or truth.shape != scores.shape
            or not is_default(self._options.threshold)
        ):
            return None
        if self._tally or self._batches:
            matrices = self._tally.multi_label if self._tally else self._batches[0].arrays["truth"].ndim == 2
            if not matrices or truth.ndim == 2:
                return 1 if matrices else None
        return one_hot_axis(truth, scores)

    def _is_map(self, arrays: dict[str, Any]) -> bool:
        """Whether each element of the truth is a sample. A matrix might instead be multi-label."""
        truth, scores = arrays.get("truth", np.empty(0)), arrays.get("scores")
        if truth.ndim != 2:
            return bool(truth.ndim > 2)
        if scores is not None and scores.ndim > 2:
            return True
        if truth.shape[1] == 1:
            return False
        if self._options.positive is not None:
            return True
        if self._classes is None:
            return self._binning is not None
        return len(self._classes.labels) == 2 != truth.shape[1]


def _from_format_1(attributes: dict[str, Any]) -> dict[str, Any]:
    """Format 1 is the evaluator's attributes, with instances of `Options`, `Batch`, `Binning` and `Tally`."""
    evaluator = ClassifierEvaluator()
    vars(evaluator).update(attributes, _tally=None)
    tally = attributes["_tally"]
    # That `Tally` had the keys of today's state as its attributes, except for these.
    defaults = {"one_hot": False, "normalized": True, "titles": ()}
    return evaluator.__getstate__() | {"tally": tally and defaults | vars(tally)}
