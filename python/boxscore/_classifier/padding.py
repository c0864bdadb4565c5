"""Tells whether a sampler repeated items to give every rank equally many.

An *item* is what a dataset hands out: a sample, or an image whose pixels are samples. torch's
`DistributedSampler` deals the items to the ranks in turn, and then begins again until the ranks are even. So
with `n` repeats, the last `n` ranks end with the items that the first `n` began with.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.arguments import floats
from .._base.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MOST_VALUES = 1024
# A repeat is in another batch, where a model's output can differ a little.
_TOLERANCE = 0.01


class Ends(NamedTuple):
    """What is kept of an evaluator's items. Saved states and pickles depend on these names."""

    items: int
    # Some values of each argument, for the first item and for the last.
    first: dict[str, NDArray[Any]]
    last: dict[str, NDArray[Any]]
    last_samples: int

    @staticmethod
    def of(arrays: Mapping[str, NDArray[Any]], samples: int) -> Ends:
        def item(index: int) -> dict[str, NDArray[Any]]:
            rows = {key: values[index : index + 1 or None] for key, values in arrays.items() if values.ndim}
            if "scores" in rows and rows["scores"].dtype == object:
                # A dataframe's column may hold a list in each cell.
                rows["scores"] = floats(rows["scores"], "scores")
            return {key: row.flat[:: row.size // _MOST_VALUES + 1] for key, row in rows.items()}

        items = len(arrays["truth"])
        return Ends(items, item(0), item(-1), samples // items)


def joined(earlier: Ends | None, later: Ends | None) -> Ends | None:
    if earlier and later:
        return Ends(earlier.items + later.items, earlier.first, later.last, later.last_samples)
    return earlier or later


def repeats(ranks: Sequence[Ends | None], dataset_size: int | None) -> int:
    """How many of the last ranks end with a repeat. Without the dataset's size, a likely one is refused."""
    counts = [ends.items if ends else 0 for ends in ranks]
    is_even = len(set(counts)) == 1
    if dataset_size is not None:
        extra = sum(counts) - dataset_size
        if extra and not (is_even and 0 < extra < len(ranks)):
            raise InputError(
                f"dataset_size is {dataset_size:,}, but the ranks hold {sum(counts):,} items, which a "
                "sampler's padding does not explain; give each item to one rank, and reset between epochs",
                place="dataset_size",
            )
        return extra
    held = [ends for ends in ranks if ends and is_even]
    for extra in range(1, len(held)):
        if all(_alike(early.first, late.last) for early, late in zip(held, held[-extra:], strict=False)):
            raise InputError(
                "a rank's last sample looks like another's first, as when a sampler repeats samples to even "
                f"out the ranks, and would count twice; the ranks hold {sum(counts):,}, so give "
                "gather(dataset_size=len(dataset))",
                "repeated",
            )
    return 0


def _alike(first: Mapping[str, NDArray[Any]], last: Mapping[str, NDArray[Any]]) -> bool:
    def equal(key: str, values: NDArray[Any], others: NDArray[Any]) -> bool:
        if key == "scores" and values.shape == others.shape:
            values, others = values.astype(float), others.astype(float)
            # A logit near 0 has as much noise as the others.
            return np.allclose(values, others, _TOLERANCE, _TOLERANCE * max(-values.min(), 1e-10))
        return bool(values.tolist() == others.tolist())

    return first.keys() == last.keys() and all(equal(key, first[key], last[key]) for key in first)
