"""`simulate` beside the loop that a careful NumPy user would write, at five dimensions."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.harness import Result, Workspace, best_seconds, case
from streamcore import convex
from streamcore.optim import InverseSqrt

DIMENSION = 5


def numpy_regret(rows: np.ndarray, delays: np.ndarray | None, quadratic: bool) -> float:
    """Projected OGD on the unit ball. All that does not depend on the play is outside the loop."""
    rounds = len(rows)
    rates = (1 / np.sqrt(np.arange(1, rounds + 1))).tolist()
    x, points = np.zeros(DIMENSION), np.empty_like(rows)
    arrivals = rows
    if delays is not None:
        arrivals = np.zeros((rounds + delays.max(), DIMENSION))
        np.add.at(arrivals, np.arange(rounds) + delays, rows)
    for t, (rate, row) in enumerate(zip(rates, arrivals, strict=False)):
        points[t] = x
        x -= rate * (x - row if quadratic else row)
        if (squared := x.dot(x)) > 1:
            x /= math.sqrt(squared)
    if not quadratic:
        return np.vdot(points, rows) + np.linalg.norm(rows.sum(axis=0))
    mean = rows.mean(axis=0)
    best = mean / max(1, np.linalg.norm(mean))
    return (np.square(points - rows).sum() - np.square(best - rows).sum()) / 2


@case
def simulate(workspace: Workspace) -> Iterator[Result]:
    rng, rounds = np.random.default_rng(workspace.seed), workspace.rows(500_000)
    rows = rng.normal(0.1, 0.5, (rounds, DIMENSION))
    player = convex.OGD(convex.Ball(DIMENSION), InverseSqrt(1.0))
    for name, delays, quadratic in [
        ("linear costs", None, False),
        ("linear costs, delays up to 100", rng.integers(0, 101, rounds), False),
        ("quadratic costs", None, True),
    ]:
        costs = convex.Quadratic(rows) if quadratic else rows
        ours = partial(convex.simulate, player, costs, delays)
        theirs = partial(numpy_regret, rows, delays, quadratic)
        np.testing.assert_allclose(ours().regret, theirs(), rtol=1e-6)
        yield Result(
            f"OGD, {rounds:,} rounds of {name}",
            "NumPy loop",
            best_seconds(ours),
            best_seconds(theirs),
            target=50,
            note="the loop gives the final regret, not the curve",
        )
