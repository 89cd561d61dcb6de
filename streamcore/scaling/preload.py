"""Dask runs this in each worker of a local cluster, as it starts."""

import signal
from importlib import import_module


def dask_setup(worker: object) -> None:
    # Ctrl-C reaches all of a terminal's processes. The client saves, and then ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    import_module("streamcore.scaling.worker")
