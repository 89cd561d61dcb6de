"""Reaching a Dask cluster, or starting one on this machine."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

from streamcore.evaluation.options import Options, flag

LOOPBACK = "127.0.0.1"
WAIT_SECONDS = 120
START_METHOD = "distributed.worker.multiprocessing-method"
LOCAL_SETTINGS: dict[str, Any] = {
    # Nothing is served over HTTP, and nothing samples the learner's thread.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Blocks stay with the worker that has the model, and idle timers leave the cores to it.
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    # Dask would set these variables in this process too.
    "distributed.nanny.pre-spawn-environ": {},
}
# Each round's buffers are as large as the table. With these, glibc keeps them for the next.
WORKER_ENVIRONMENT = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # Nothing is imported from the working directory.
}


@contextmanager
def connected(options: Options) -> Iterator[Any]:
    """A client for `workers`, `scheduler` or `client`. Only the caller's own stays open."""
    given = [name for name in ("workers", "scheduler", "client") if getattr(options, name)]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(map(flag, given))} each name a cluster; choose one")
    method = _prepare_processes() if options.workers else None
    try:
        dask, distributed = import_module("dask"), import_module("distributed")
    except ImportError as error:
        raise ValueError(
            f"a distributed run needs Dask ({error}); install the extra streamcore-ml[dask]"
        ) from None
    if options.client is not None:
        if not isinstance(options.client, distributed.Client) or options.client.asynchronous:
            raise ValueError(
                f"client must be a blocking distributed.Client, not {options.client!r}"
            )
        yield options.client
        return
    with ExitStack() as cleanup:
        address: Any = options.scheduler
        if address and not re.fullmatch(r"(\w+://)?[^/]+:\d+/?|inproc://.+", address):
            raise ValueError(f"--scheduler needs an address like tcp://HOST:PORT, not {address!r}")
        if options.workers:
            cleanup.enter_context(dask.config.set(LOCAL_SETTINGS | {START_METHOD: method}))
            cleanup.enter_context(_main_left_alone())
            address = cleanup.enter_context(
                distributed.LocalCluster(
                    n_workers=options.workers,
                    threads_per_worker=1,
                    host=LOOPBACK,
                    dashboard_address=None,
                    # Without this the scheduler would take port 8787, even for no dashboard.
                    scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                    memory_limit=0,  # The table cannot be spilled, so pausing would not help.
                    preload=["streamcore.scaling.preload"],
                    silence_logs=logging.CRITICAL,
                )
            )
        direct = bool(options.workers) or None  # Others may be behind a firewall.
        try:
            client = distributed.Client(address, set_as_default=False, direct_to_workers=direct)
        except OSError as error:
            raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
        yield cleanup.enter_context(client)


def _prepare_processes() -> str:
    """Have Dask imported for all workers at once, while this process imports it for itself."""
    if sys.platform == "win32":
        return "spawn"
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["distributed", "numpy", "pandas"])  # Dask looks for pandas.
    added = WORKER_ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({name: WORKER_ENVIRONMENT[name] for name in added})
    try:
        forkserver.ensure_running()
    finally:
        for name in added:
            del os.environ[name]
    return "forkserver"


@contextmanager
def _main_left_alone() -> Iterator[None]:
    """A spawned process would run the user's script again, unless its module has this name."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


def live_workers(client: Any) -> list[str]:
    if not (workers := client.nthreads()):
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
        workers = client.nthreads()
    return sorted(workers)


def portable(options: Options) -> Options:
    """The options without what belongs to the client's process."""
    local = "model", "resume", "schema", "client", "workers", "scheduler", "save", "rejects"
    return options._replace(**dict.fromkeys((*local, "on_notice", "on_progress")))
