"""Gates: `METRIC=VALUE` options that turn a result into an exit status."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import InputError

# A perfect detector's COCO AP is 0.9999999999999998, and 0.8 - 0.7 exceeds 0.1. Neither may fail a build.
_SLACK = 1e-12


class Gate(NamedTuple):
    """A repeatable option that bounds a figure of each metric it names: from below, or else from above."""

    flag: str
    from_below: bool
    # How a message names the figure, with {} for the metric.
    figure: str = "{}"

    def add_to(self, options: Any, help: str) -> None:
        """`options` is a parser or one of its groups."""
        options.add_argument(
            self.flag, type=_limit, action="append", default=[], metavar="METRIC=VALUE", help=help
        )

    def failures(self, limits: Sequence[tuple[str, float]], figures: Mapping[str, float]) -> list[str]:
        """A sentence for each limit that is broken. An unknown metric raises, so ask before any output."""
        found = []
        for metric, limit in limits:
            if metric not in figures:
                raise InputError(f"{self.flag} names {metric!r}; choose from {', '.join(figures)}")
            figure, value = self.figure.format(metric), figures[metric]
            if math.isnan(value):
                found.append(f"{figure} is undefined, so it cannot meet {self.flag} {limit}")
            elif (limit - value if self.from_below else value - limit) > _SLACK:
                side = "under" if self.from_below else "over"
                found.append(f"{figure} is {_apart(value, limit)}, which is {side} {limit} ({self.flag})")
        return found


FAIL_UNDER = Gate("--fail-under", from_below=True)
MAX_DROP = Gate("--max-drop", from_below=False, figure="the drop in {}")


def exit_status(failures: Sequence[str]) -> int:
    """Reports the failures, after whatever has been printed."""
    sys.stdout.flush()
    for failure in failures:
        print(f"boxscore: failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


def _limit(text: str) -> tuple[str, float]:
    metric, _, value = text.partition("=")
    try:
        limit = float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not METRIC=VALUE; give a name, an equals sign and a number such as 0.5, and "
            "repeat the option for each metric"
        ) from None
    if not 0 <= limit <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is out of range; metrics run from 0 to 1, so 50% is 0.5")
    return metric.strip().lower(), limit


def _apart(value: float, limit: float) -> str:
    """With digits enough that it does not read as the limit itself."""
    return next(text for digits in range(4, 18) if float(text := f"{value:.{digits}g}") != limit)
