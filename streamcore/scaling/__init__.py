"""Replay, sweeps and prediction on a Dask cluster, and Hogwild. A plain run never imports this."""

from collections.abc import Callable
from typing import Any

from streamcore.evaluation.options import Options
from streamcore.models.base import Model
from streamcore.sources.files import Inputs


def start_sweep(
    inputs: Inputs, options: Options, notify: Callable[[str], None]
) -> tuple[Any, Options]:
    """A stand-in for the local `Sweep`, and the options as its models save them."""
    from streamcore.scaling.sweeps import ClusterSweep

    sweep = ClusterSweep(inputs, options, notify)
    return sweep, sweep.options


def replayer(
    model: Model, options: Options, negative: int, notify: Callable[[str], None], sweep: Any = None
) -> Any:
    """A stand-in for the local `Replayer`. `sweep` comes from `start_sweep`."""
    from streamcore.scaling.sharded import ShardedReplayer

    if not options.distributed:
        raise ValueError("--shards and --sync-every need --workers or --scheduler")
    if sweep is None:
        return ShardedReplayer(model, options, negative, notify)
    sweep.negative = negative
    return sweep
