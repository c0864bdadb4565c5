"""Dask clusters on loopback, with no dashboard."""

import contextlib
import logging
import time

import distributed


@contextlib.contextmanager
def loopback_cluster(**options):
    cluster = distributed.LocalCluster(
        threads_per_worker=1,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def becomes_idle(client):
    """Whether the scheduler comes to hold no task."""
    for _ in range(500):
        if not client.cluster.scheduler.tasks:
            return True
        time.sleep(0.02)
    return False
