"""Brings every rank's ledgers to this one. Large ones travel in rounds, and may spill as they arrive."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base.errors import InputError
from .._base.ranks import every_rank
from . import state
from .ledgers import Findings, Ledgers

# A round holds several copies of every rank's message, so each is a small fraction of the share.
_MESSAGES_PER_SHARE = 64


def of_every_rank(
    arguments: dict[str, Any], ledgers: Ledgers, group: Any
) -> list[tuple[dict[str, Any], list[_core.Ledger], Findings]]:
    """What `state.load` would give for each rank's evaluator, in the order of the ranks."""
    share, firsts, later = ledgers.engine.ledger_share, [], []
    for position, ledger in enumerate(ledgers.stored()):
        first, *rest = [ledger] if share is None else _core.split_ledger(ledger, share // _MESSAGES_PER_SHARE)
        firsts.append(first)
        later += [(position, piece) for piece in rest]
    opening = _core.dump_evaluator(state.dumps(arguments, ledgers.findings), firsts)
    # A rank that has more to send says in how many rounds.
    messages: list[Any] = every_rank((opening, len(later)) if later else opening, group)
    openings = [(message, 0) if isinstance(message, bytes) else message for message in messages]

    # A rank that fails still takes part in every round, or the others would wait for it forever.
    ranks, failure = [], None
    try:
        ranks = [state.load(saved) for saved, _ in openings]
    except (InputError, MemoryError) as error:
        failure = error
    for _, held, _ in ranks:
        for ledger in held:
            ledger.set_share(None if share is None else share // len(ranks))
    for turn in range(max(rounds for _, rounds in openings)):
        pieces = every_rank(later[turn] if turn < len(later) else None, group)
        try:
            for (_, held, _), piece in zip(ranks, pieces, strict=False):
                if piece:
                    held[piece[0]].merge([piece[1]], False, ledgers.engine.threads)
        except (InputError, MemoryError) as error:
            ranks, failure = [], error
    if failure:
        raise failure
    return ranks
