"""Reaching a Dask cluster, or starting one on this machine."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

from streamcore.evaluation.options import Options, flag

LOOPBACK = "127.0.0.1"
WAIT_SECONDS = 120
LOCAL_SETTINGS = {
    # Nothing is served over HTTP, and nothing samples the learner's thread.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Dask would set these in this process too. The first makes each batch's memory fault anew.
    "distributed.nanny.pre-spawn-environ": {"OPENBLAS_NUM_THREADS": 1},
}


@contextmanager
def connected(options: Options) -> Iterator[Any]:
    """A client for `workers`, `scheduler` or `client`. Only the caller's own stays open."""
    given = [name for name in ("workers", "scheduler", "client") if getattr(options, name)]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(map(flag, given))} each name a cluster; choose one")
    try:
        dask, distributed = import_module("dask"), import_module("distributed")
    except ImportError as error:
        raise ValueError(
            f"a distributed run needs Dask ({error}); pip install 'streamcore-ml[dask]'"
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
        if options.workers:
            cleanup.enter_context(dask.config.set(LOCAL_SETTINGS))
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
                    preload=["streamcore.scaling.worker"],
                    silence_logs=logging.CRITICAL,
                )
            )
        direct = bool(options.workers) or None  # Others may be behind a firewall.
        yield cleanup.enter_context(
            distributed.Client(address, set_as_default=False, direct_to_workers=direct)
        )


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
