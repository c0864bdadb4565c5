"""The client that an evaluation runs on."""

from __future__ import annotations

import logging
import os
from contextlib import ExitStack
from typing import Any

from .. import _core
from .._base.errors import InputError, extra
from .tasks import Tasks


def connect(client: Any, opened: ExitStack) -> Any:
    """`client` is a client, a scheduler's address, or None for a new cluster. `opened` closes what is new."""
    distributed = extra("distributed", "dask")
    if isinstance(client, distributed.Client):
        if client.asynchronous:
            raise InputError("client is asynchronous; give one that is not", place="client")
        return client
    if isinstance(client, str):
        try:
            connection = distributed.Client(client, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {client}: {error}; check the address", place="client"
            ) from None
        # Entering it would make it the current client, and it may outlive this call.
        opened.callback(_close, connection)
        return connection
    if client is not None:
        raise InputError(
            f"client is a {type(client).__name__}; give a distributed.Client, or none", place="client"
        )
    # The engine releases the interpreter lock, so threads serve, and a script needs no main guard.
    cluster = distributed.LocalCluster(
        processes=False,
        threads_per_worker=_core.default_threads(),
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
    return opened.enter_context(distributed.Client(opened.enter_context(cluster), set_as_default=False))


def _close(client: Any) -> None:
    """A client that is looking for a lost scheduler would log a traceback."""
    with extra("distributed.utils", "dask").silence_logging_cmgr(logging.CRITICAL):
        client.close()


def threads_at_home(tasks: Tasks) -> int | None:
    """A `LocalCluster` sets OMP_NUM_THREADS=1 in this process too, so its own count of threads is taken."""
    is_local = isinstance(tasks.client.cluster, extra("distributed", "dask").LocalCluster)
    if not is_local or os.environ.get("BOXSCORE_THREADS"):
        return None
    return max(_core.default_threads(), tasks.threads())
