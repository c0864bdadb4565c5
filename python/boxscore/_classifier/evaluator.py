"""Scores a classifier batch by batch."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arguments import array, number, path_text, whole
from .._base.errors import InputError, announce, check_format
from .._base.labels import Label
from .._base.ranks import every_rank
from .batches import Batch, Options, Tally, whole_samples
from .bins import Binning, binned_samples, merged
from .input_warnings import input_warnings
from .inputs import DEFAULT_THRESHOLD, is_default
from .labels import given_classes, one_label
from .maps import as_matrices, flattened, one_hot_axis
from .padding import Ends, joined, repeats
from .result import ClassifierResult
from .yolo_results import model_outputs

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MIN_BINS, MAX_BINS = 4, 1 << 24
_ATTRIBUTES = ("_classes", "_options", "_binning", "_batches", "_tally", "_ends", "_lock")
# Of pickles and saved files alike.
_FORMAT = 2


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
        self._ends: Ends | None = None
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
            samples = len(arrays["truth"]) if given["truth"] is truth else len(given["truth"])
            self._ends = joined(self._ends, Ends.of(arrays, samples))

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
            for _, more, _ in held:
                if more:
                    tally = merged(tally, more, self._options) if tally else more
            self._extend([batch for batches, _, _ in held for batch in batches])
            self._tally = tally
            for *_, ends in held:
                self._ends = joined(self._ends, ends)
        return self

    def compute(self) -> ClassifierResult:
        """The result so far. More batches may follow, and do not change it."""
        batches, tally, _ = self._held()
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
            self._batches, self._tally, self._ends = [], None, None

    def gather(self, group: Any = None, *, dataset_size: int | None = None) -> ClassifierEvaluator:
        """A new evaluator with the samples of every rank of a torch.distributed group.

        Every rank must call it. Without a process group, this is a copy.

        dataset_size: `len(dataset)`. With it, the samples that `DistributedSampler` repeated to even out the
            ranks count once. Without it, ranks that look padded are refused.
        """
        ranks = [ClassifierEvaluator._of(state) for state in every_rank(self._state(), group)]
        size = None if dataset_size is None else whole(dataset_size, "dataset_size", 0, 2**62)
        for rank in ranks[len(ranks) - repeats([rank._ends for rank in ranks], size) :]:
            rank._drop_last_item()
        return ranks[0].merge(*ranks[1:])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and everything held so far, in a format that every later release loads."""
        from . import state

        state.save(path_text(path, "path"), self._state())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> ClassifierEvaluator:
        """The evaluator that `save` wrote. The file is data only: loading it runs no code."""
        from . import state

        saved = state.load(path := path_text(path, "path"))
        check_format(saved["format"], _FORMAT, path)
        return ClassifierEvaluator._of(saved)

    def __getstate__(self) -> dict[str, Any]:
        """A subclass's attributes go beside the state."""
        attributes = {key: value for key, value in vars(self).items() if key not in _ATTRIBUTES}
        return {**self._state(), "attributes": attributes}

    @staticmethod
    def _of(state: dict[str, Any]) -> ClassifierEvaluator:
        evaluator = ClassifierEvaluator()
        evaluator.__setstate__({**state, "attributes": {}})
        return evaluator

    def _state(self) -> dict[str, Any]:
        """Plain values, whose keys users' pickles and saved files depend on."""
        batches, tally, ends = self._held()
        classes, positive, threshold = self._options
        return {
            "format": _FORMAT,
            "classes": classes,
            "positive": positive,
            "threshold": None if is_default(threshold) else number(threshold, "threshold"),
            "bins": self._binning and self._binning.limit,
            "batches": [{"arrays": batch.arrays, "titles": batch.titles} for batch in batches],
            "tally": tally and tally.state(),
            "ends": ends and ends._asdict(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _from_format_1(state) if "_options" in state else state
        check_format(state["format"], _FORMAT)
        ClassifierEvaluator.__init__(
            self,
            **{key: state[key] for key in ("classes", "positive", "bins")},
            threshold=DEFAULT_THRESHOLD if state["threshold"] is None else state["threshold"],
        )
        self._batches = [Batch(**batch) for batch in state["batches"]]
        if self._binning and state["tally"]:
            self._tally = self._binning.restored(state["tally"])
        self._ends = state["ends"] and Ends(**state["ends"])
        vars(self).update(state["attributes"])

    def __repr__(self) -> str:
        return f"ClassifierEvaluator(positive={self._options.positive!r}, bins={self._settings()['bins']})"

    def _settings(self) -> dict[str, object]:
        return {
            "classes": self._classes,
            "positive": self._options.positive,
            "threshold": number(self._options.threshold, "threshold"),
            "bins": self._binning and self._binning.limit,
        }

    def _held(self) -> tuple[list[Batch], Tally | None, Ends | None]:
        with self._lock:
            return list(self._batches), self._tally, self._ends

    def _drop_last_item(self) -> None:
        if self._binning:
            raise InputError(
                "the sampler repeated items to even out the ranks, and bins cannot give them back; use a "
                "sampler that does not pad, such as range(rank, len(dataset), world_size)",
                "repeated",
            )
        assert self._ends
        self._batches[-1:] = self._batches[-1].without_last(self._ends.last_samples)
        self._ends = self._ends._replace(items=self._ends.items - 1)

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
