"""Exchanges values between the processes of a torch.distributed group."""

from __future__ import annotations

import sys
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def every_rank(value: _Value, group: Any) -> list[_Value]:
    """Each rank's value, in the order of the ranks. Without a process group, there is only this one."""
    # A process that has not imported it has no group.
    distributed = sys.modules.get("torch.distributed")
    values = [value]
    if distributed and distributed.is_available() and distributed.is_initialized():
        values *= distributed.get_world_size(group)
        distributed.all_gather_object(values, value, group=group)
    return values
