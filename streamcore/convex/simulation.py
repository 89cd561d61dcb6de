"""Plays a whole game, and measures the regret beside its bound."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _streamcore.convex.domains import as_vector
from _streamcore.convex.game import Game
from streamcore.convex.bounds import Course
from streamcore.convex.costs import Costs, Function, GeneralCosts, as_costs
from streamcore.convex.domains import ConvexDomain, Floats
from streamcore.convex.hindsight import Search
from streamcore.convex.player import Player, check_domain

NEVER = math.inf
"""The delay of feedback that does not come."""


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The outcome of `simulate`. Its arrays have one entry per round."""

    player: Player
    """A copy of the player, as it is after the last round."""
    losses: Floats
    curve: Floats
    """The regret so far. Where `best` has no closed form, it is against `best` throughout."""
    best: Floats
    """The best fixed point in hindsight."""
    tolerance: float
    """The most by which the true regret can exceed `regret`, if `best` was searched for."""
    points: Floats | None
    """What was played, with `keep_points`."""
    _lags: NDArray[np.int64]
    _course: Course | None

    @property
    def regret(self) -> float:
        """The total loss, less that of the best fixed point."""
        return float(self.curve[-1])

    @cached_property
    def waiting(self) -> NDArray[np.int64]:
        """In each round, the number of rounds without feedback, itself included."""
        rounds = np.arange(len(self.losses))
        landed = np.bincount(np.minimum(rounds + self._lags + 1, len(rounds)))[: len(rounds)]
        return np.cumsum(1 - landed)

    @property
    def total_delay(self) -> int:
        """D, the sum of delay + 1 over the rounds, counted up to the last round."""
        return int(self.waiting.sum())

    @cached_property
    def bound_curve(self) -> Floats | None:
        """The bound on `curve`, or on its expectation for a random player. None if none holds."""
        if self._course is None:
            return None
        return self.player._bound(self._course._replace(waiting=self.waiting.astype(np.float64)))

    @property
    def bound(self) -> float | None:
        """The bound on `regret`."""
        return None if self.bound_curve is None else float(self.bound_curve[-1])

    def __repr__(self) -> str:
        bound = "None" if self.bound is None else f"{self.bound:.6g}"
        return (
            f"Simulation(rounds={len(self.losses)}, total_delay={self.total_delay}, "
            f"regret={self.regret:.6g}, bound={bound})"
        )


def _as_lags(delays: ArrayLike | None, rounds: int) -> NDArray[np.int64]:
    """One lag for all rounds or one for each, where `rounds` stands for never."""
    lags = np.asarray(0 if delays is None else delays)
    if lags.dtype.kind not in "iuf":
        raise ValueError(f"delays must be whole numbers of rounds or NEVER, not {lags.dtype}")
    if lags.shape not in ((), (rounds,)):
        raise ValueError(f"there are {rounds} rounds, but delays has shape {lags.shape}")
    lags = lags.reshape(-1)
    valid = lags >= 0
    if lags.dtype.kind == "f":
        valid &= lags == np.floor(lags)
    if not valid.all():
        at = np.argmin(valid)
        raise ValueError(
            f"round {at}: a delay must be a whole number of at least 0, or NEVER, not {lags[at]}"
        )
    capped = np.empty(len(lags), np.int64)
    np.minimum(lags, np.int64(rounds), out=capped, casting="unsafe")
    return capped


def simulate(
    player: Player,
    costs: Costs | ArrayLike | Iterable[Function],
    delays: ArrayLike | None = None,
    *,
    best: ArrayLike | None = None,
    keep_points: bool = False,
) -> Simulation:
    """Play a copy of `player` against `costs`, leaving `player` itself as it is.

    `costs` is an array with one linear cost per row, a list of functions, or any `Costs`.
    `delays` is one number or one per round: how many more rounds are played before a round's
    feedback lands. 0 is immediate, and `NEVER` is never. For `Functions` and `SquaredError`,
    a known `best` point saves the search for it.

    >>> from streamcore.convex import OGD, Ball
    >>> simulate(OGD(Ball(2), learning_rate=0.125), [[1, 0]] * 100, delays=3)
    Simulation(rounds=100, total_delay=394, regret=7.5, bound=59)
    """
    if not isinstance(player, Player):
        raise TypeError(f"simulate needs a player, such as OGD(Ball(5)), not {player!r}")
    costs, domain = as_costs(costs), player.domain
    if not costs.linear:
        check_domain(domain, ConvexDomain, "convex for costs that are not linear")
    if best is not None:
        if not isinstance(costs, GeneralCosts):
            raise ValueError(f"the best point of {type(costs).__name__} costs is exact; omit best")
        best = as_vector(best, domain.dimension, "best")
    lags, kernel = _as_lags(delays, costs.rounds), costs._kernel(domain)

    # Not `copy`, which would also duplicate whatever object a user's oracle belongs to.
    twin, fresh = player.clone(), player.rounds == 0
    if not fresh:
        twin.restore(player.snapshot())
    game = Game(twin, kernel, lags, keep_points)
    game.run()

    curve, point, tolerance = np.asarray(game.curve), kernel.best_point(), 0.0
    if isinstance(costs, GeneralCosts):
        if best is None:
            search = Search(costs._total, cast(ConvexDomain, domain))
            best, tolerance = search.point, search.gap
        point = np.asarray(best)
        curve -= np.cumsum(costs._values(point))
    course = Course(
        rates=np.asarray(game.rates),
        waiting=np.empty(0),  # filled in when a bound is asked for
        learners=np.asarray(game.seats),
        gradient=game.largest_gradient,
        strength=costs.strength,
        linear=costs.linear,
        reactive=costs.reactive,
    )
    points = np.asarray(game.points) if keep_points else None
    losses = np.asarray(game.losses)
    return Simulation(
        twin, losses, curve, point, tolerance, points, lags, course if fresh else None
    )
