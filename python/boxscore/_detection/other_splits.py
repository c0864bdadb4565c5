"""Predictions that were made for another split of the truth's dataset."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial

from .. import _core
from .._base.errors import InputError
from .._io.source import other_splits


def map_name(iou: float) -> str:
    return f"mAP{iou * 100:g}"


def split_advice(split: str, iou: float, score: float) -> str:
    return f'with --split {split}, {map_name(iou)} is about {score:.2f} (in Python, split="{split}")'


@contextlib.contextmanager
def naming_the_split(
    ledger: _core.Ledger, datasets: tuple[_core.Dataset, _core.Dataset], threads: int | None
) -> Iterator[None]:
    """Predictions for another split are refused, since their images are unknown. This adds which split."""
    try:
        yield
    except InputError as error:
        if found := _core.better_split(
            ledger, *datasets, 0.5, partial(other_splits, threads=threads), threads
        ):
            advice = split_advice(found["split"], 0.5, found["corrected"])
            error.args = (f"{error}. The predictions fit another split: {advice}",)
        raise
