"""Takes the `Results` of an Ultralytics classifier as scores. They are known by their attributes alone."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arguments import array
from .._base.errors import InputError
from .._sweeps import Classes
from .labels import encode, given_classes, label_array
from .titles import Titled

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class ModelOutputs:
    """`scores` is `[sample, class]`, `names` names its columns, and `paths` has each sample's picture."""

    scores: NDArray[Any]
    names: dict[int, str]
    paths: list[str]

    def scores_for(self, classes: Classes) -> NDArray[Any] | Titled:
        """With titles if the caller's classes may be in another order than the model's."""
        names = tuple(self.names.values())
        return self.scores if classes.names == names else Titled(names, self.scores)

    def arguments(self, classes: Classes | None, **labels: object) -> dict[str, Any]:
        """An evaluator without classes knows only positions, so labels that are names become those."""
        if classes:
            return {"scores": self.scores_for(classes)}
        numbered = {key: self._positions(value, key) for key, value in labels.items() if value is not None}
        return {"scores": self.scores, **numbered}

    def _positions(self, value: object, what: str) -> NDArray[Any]:
        labels = label_array(value, what)
        if labels.ndim > 1:
            return labels
        return encode(labels, what).positions(given_classes(self.names, text_labels=False))


def model_outputs(value: object) -> ModelOutputs | None:
    """None unless `value` is one `Results`, a list of them, or the generator that `stream=True` returns."""
    first = value[0] if isinstance(value, list | tuple) and value else value
    if not (isinstance(value, Iterator) or _is_result(first)):
        return None
    results: Any = [value] if _is_result(value) else value
    rows, paths, names = list[Any](), list[str](), None
    for position, result in enumerate(results):
        if not _is_result(result) or result.probs is None:
            raise InputError(
                f"scores[{position}] is not the Results of a classifier, since it has no probs; give an "
                "array of scores or, for a detector, use boxscore.evaluate",
                "format",
                "scores",
            )
        names = result.names if names is None else names
        rows.append(array(result.probs.data, f"scores[{position}].probs"))
        if (result.names is not names and result.names != names) or rows[-1].shape != (len(names),):
            raise InputError(
                f"scores[{position}] does not have one probability for each of the {len(names):,} classes of "
                "scores[0]; give the Results of one model",
                "classes",
                "scores",
            )
        paths.append(os.fsdecode(getattr(result, "path", None) or ""))
    if names is None:
        raise InputError("scores is an iterator with nothing left in it; predict again", place="scores")
    in_order = [names[key] for key in sorted(names, key=int)] if isinstance(names, Mapping) else names
    return ModelOutputs(np.stack(rows), dict(enumerate(map(str, in_order))), paths)


def _is_result(value: object) -> bool:
    # A dataframe has its columns as attributes, so it could have these too.
    return hasattr(value, "probs") and hasattr(value, "names") and not hasattr(value, "columns")
