"""Generated classifier problems, rich in ties, absent classes and zero weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from boxscore import ClassifierResult, evaluate_classifier

SCORES = st.sampled_from([0.0, -0.0, 0.25, 0.5, 0.75, 1.0]) | st.floats(-30, 30, width=32)
WEIGHTS = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(0.01, 10)


@dataclass
class Problem:
    task: str
    truth: Any
    scores: Any
    weights: Any

    @property
    def classes(self) -> int:
        return 2 if self.task == "binary" else int(self.scores.shape[1])

    @property
    def hits(self) -> Any:
        """[sample, class]"""
        return self.truth == 1 if self.task == "multi-label" else np.eye(self.classes, dtype=bool)[self.truth]

    @property
    def predicted(self) -> Any:
        return self.scores.argmax(axis=1) if self.task == "multi-class" else (self.scores >= 0.5).astype(int)

    @property
    def each_weight(self) -> list[float]:
        return [1.0] * len(self.truth) if self.weights is None else list(self.weights.tolist())

    def samples(self, label: int) -> list[tuple[bool, float, float]]:
        scores = self.scores if self.task == "binary" else self.scores[:, label]
        return list(zip(self.hits[:, label].tolist(), scores.tolist(), self.each_weight, strict=True))

    def result(self) -> ClassifierResult:
        return evaluate_classifier(self.truth, scores=self.scores, weights=self.weights, threshold=0.5)


@st.composite
def problems(draw: st.DrawFn, *tasks: str) -> Problem:
    task = draw(st.sampled_from(tasks or ("binary", "multi-class", "multi-label")))
    samples = draw(st.integers(1, 24))
    columns = 1 if task == "binary" else draw(st.integers(2 if task == "multi-label" else 3, 4))

    def values(elements: st.SearchStrategy[Any], count: int) -> Any:
        return np.array(draw(st.lists(elements, min_size=count, max_size=count)))

    scores = values(SCORES, samples * columns)
    if task == "multi-label":
        truth = values(st.integers(0, 1), samples * columns).reshape(samples, columns)
    else:
        truth = values(st.integers(0, max(columns, 2) - 1), samples)
    weights = values(WEIGHTS, samples) if draw(st.booleans()) else None
    if weights is not None and not weights.any():
        weights[0] = 1.0
    return Problem(task, truth, scores if task == "binary" else scores.reshape(samples, columns), weights)


def assert_close(found: Any, expected: Any) -> None:
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12, equal_nan=True)
