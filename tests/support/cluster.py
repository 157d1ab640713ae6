"""A real Dask cluster on loopback, and arrays that kill one of its workers when they are read."""

import os
from contextlib import contextmanager

import dask.array
import pytest
from dask.distributed import Client, LocalCluster


@contextmanager
def local_cluster():
    """Two worker processes, which Dask restarts if they die, as the current scheduler."""
    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50}
    addresses = {"host": "127.0.0.1", "dashboard_address": None}
    # Without a dashboard the scheduler still serves its health page, by default on port 8787.
    health = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(**options, **addresses, **health) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def cluster():
    """The client of a cluster that one module's tests share. Import the name to use it."""
    with local_cluster() as client:
        yield client


def fatal_once(x: dask.array.Array, marker, chunk):
    """The same array, but the first worker to read that chunk dies, leaving the file `marker`."""
    owner = os.getpid()

    def read(block, block_id=None):
        if block_id[0] == chunk and os.getpid() != owner and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    return x.map_blocks(read, meta=x._meta)
