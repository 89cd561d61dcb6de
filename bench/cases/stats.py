"""Running statistics beside river."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace

import numpy as np

import streamcore as sc
from bench.harness import Result, Workspace, best_seconds, case
from bench.updates import update_seconds


@case
def moments(space: Workspace) -> Iterator[Result]:
    from river import stats, utils

    values = np.random.default_rng(space.seed).normal(size=space.rows(1_000_000))
    listed = values.tolist()
    idle = update_seconds(lambda: SimpleNamespace(update=deque(maxlen=0).append), listed)
    forms = {
        "Variance": (sc.stats.Moments, stats.Var),
        "Rolling variance": (
            partial(sc.stats.Moments, window=1000),
            partial(utils.Rolling, stats.Var, window_size=1000),
        ),
        "Fading variance": (
            partial(sc.stats.Moments, half_life=100),
            partial(stats.EWVar, 1 - 0.5 ** (1 / 100)),
        ),
    }
    for work, (make, peer) in forms.items():
        theirs = update_seconds(peer, listed)
        note = f"a compiled call that does nothing reaches {theirs / idle:.1f}x"
        ours = update_seconds(make, listed)
        yield Result(f"{work}, per call", "river", ours, theirs, 5, note=note)
        if work == "Variance":  # river's only form with a batch method.
            theirs = best_seconds(lambda: stats.Var().update_many(values))
        ours = best_seconds(lambda make=make: make().update_many(values))
        yield Result(f"{work}, batch", "river", ours, theirs, 2)


def covariance_at(space: Workspace, columns: int, rows: int) -> Iterator[Result]:
    import pandas as pd
    from river.covariance import EmpiricalCovariance

    table = np.random.default_rng(space.seed).normal(size=(space.rows(rows), columns))
    frame, make = pd.DataFrame(table), partial(sc.stats.Covariance, columns)
    few = table[: len(table) // 50].tolist()
    theirs = update_seconds(EmpiricalCovariance, [dict(enumerate(row)) for row in few])
    work = f"Covariance of {columns}"
    yield Result(f"{work}, per call", "river", update_seconds(make, few), theirs, 5)
    theirs = best_seconds(lambda: EmpiricalCovariance().update_many(frame))
    yield Result(
        f"{work}, batch", "river", best_seconds(lambda: make().update_many(table)), theirs, 2
    )


@case
def covariance(space: Workspace) -> Iterator[Result]:
    yield from covariance_at(space, 10, 500_000)
    yield from covariance_at(space, 200, 20_000)
