"""The sequences of costs that `simulate` plays against."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from _streamcore.convex import costs as kernels
from streamcore.convex.domains import Domain, Floats, check_size
from streamcore.errors import check_number

Function: TypeAlias = Callable[[Floats], tuple[float, ArrayLike]]


def _table(values: ArrayLike, name: str, ndim: int = 2) -> Floats:
    try:
        table = np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if table.ndim != ndim or not len(table):
        wanted = "(rounds, dimension)" if ndim == 2 else "(rounds,)"
        raise ValueError(f"{name} must have shape {wanted} and some rounds, not {table.shape}")
    return table


class Costs(ABC):
    """One convex cost for each of `rounds` rounds, each of them `strength`-strongly convex."""

    rounds: int
    strength = 0.0
    linear = False
    reactive = False

    @abstractmethod
    def _kernel(self, domain: Domain) -> kernels.CostKernel: ...


class GeneralCosts(Costs):
    """Costs whose best fixed point has to be searched for."""

    @abstractmethod
    def _values(self, point: Floats) -> Floats:
        """Each round's cost at one point."""

    @abstractmethod
    def _total(self, point: Floats) -> tuple[float, Floats]:
        """The value and the gradient of the sum of the costs."""


class Linear(Costs):
    """Round t costs `vectors[t] @ x`. A plain array passed to `simulate` means this.

    >>> Linear([[1, 0], [0, 1], [1, 1]]).rounds
    3
    """

    linear = True

    def __init__(self, vectors: ArrayLike) -> None:
        self.vectors = _table(vectors, "the costs")
        self.rounds = len(self.vectors)

    def _kernel(self, domain: Domain) -> kernels.CostKernel:
        return kernels.TableKernel(domain._kernel, self.rounds, self.vectors)


class Adversary(Costs):
    """Linear costs chosen after seeing the play: `respond(t, point)` gives round t's vector.

    >>> from streamcore.convex import FollowTheLeader, Simplex, simulate
    >>> simulate(FollowTheLeader(Simplex(2)), Adversary(lambda t, x: x, rounds=100)).regret
    50.0
    """

    linear = True
    reactive = True

    def __init__(self, respond: Callable[[int, Floats], ArrayLike], rounds: int) -> None:
        if not callable(respond):
            raise TypeError(f"respond must be a function of the round and the point: {respond!r}")
        check_number("rounds", rounds, at_least=1, at_most=2**40, whole=True)
        self.respond, self.rounds = respond, rounds

    def _kernel(self, domain: Domain) -> kernels.CostKernel:
        return kernels.AdversaryKernel(domain._kernel, self.rounds, self.respond)


class Quadratic(Costs):
    """Round t costs `strength` · ‖x - `centers[t]`‖² / 2.

    >>> from streamcore.convex import Ball, FollowTheLeader, simulate
    >>> simulate(FollowTheLeader(Ball(1)), Quadratic([[0.25], [0.75]])).best
    array([0.5])
    """

    def __init__(self, centers: ArrayLike, strength: float = 1.0) -> None:
        check_size("strength", strength)
        self.centers, self.strength = _table(centers, "centers"), strength
        self.rounds = len(self.centers)

    def _kernel(self, domain: Domain) -> kernels.CostKernel:
        return kernels.QuadraticKernel(domain._kernel, self.rounds, self.centers, self.strength)


class SquaredError(GeneralCosts):
    """Online least squares: round t costs (`features[t] @ x - targets[t]`)² / 2.

    >>> from streamcore.convex import OGD, Ball, simulate
    >>> simulate(OGD(Ball(2)), SquaredError([[1, 0], [0, 2]], [0.5, 0.5])).best.round(6)
    array([0.5 , 0.25])
    """

    def __init__(self, features: ArrayLike, targets: ArrayLike) -> None:
        self.features, self.targets = _table(features, "features"), _table(targets, "targets", 1)
        self.rounds = len(self.features)

    def _kernel(self, domain: Domain) -> kernels.CostKernel:
        return kernels.SquaredErrorKernel(domain._kernel, self.rounds, self.features, self.targets)

    def _values(self, point: Floats) -> Floats:
        return np.square(self.features @ point - self.targets) / 2

    def _total(self, point: Floats) -> tuple[float, Floats]:
        errors = self.features @ point - self.targets
        return float(errors @ errors) / 2, errors @ self.features


class Functions(GeneralCosts):
    """Any convex costs, as one Python function per round from a point to (value, gradient).

    A plain list of functions passed to `simulate` means this. Give `strength` if all are that
    strongly convex. They are called again, many times, to find the best fixed point.

    >>> from streamcore.convex import OGD, Box, simulate
    >>> costs = [lambda x, at=at: (abs(x[0] - at), np.sign(x - at)) for at in (0.1, 0.3, 0.9)]
    >>> simulate(OGD(Box(1)), Functions(costs)).best.round(4)
    array([0.3])
    """

    def __init__(self, functions: Iterable[Function], strength: float = 0.0) -> None:
        if strength != 0:
            check_size("strength", strength)
        self.functions, self.strength = tuple(functions), strength
        self.rounds = len(self.functions)
        check_number("the number of functions", self.rounds, at_least=1, whole=True)
        for t, function in enumerate(self.functions):
            if not callable(function):
                raise TypeError(f"round {t}: the cost must be a function, not {function!r}")

    def _kernel(self, domain: Domain) -> kernels.CostKernel:
        return kernels.FunctionKernel(domain._kernel, self.rounds, self.functions, self.strength)

    def _values(self, point: Floats) -> Floats:
        calls = enumerate(self.functions)
        return np.array([kernels.call_cost(cost, t, point.copy())[0] for t, cost in calls])

    def _total(self, point: Floats) -> tuple[float, Floats]:
        total, slope = 0.0, np.zeros_like(point)
        for t, cost in enumerate(self.functions):
            value, gradient = kernels.call_cost(cost, t, point.copy())
            total += value
            slope += gradient
        return total, slope


def as_costs(costs: Costs | ArrayLike | Iterable[Function]) -> Costs:
    if isinstance(costs, Costs):
        return costs
    if callable(costs):
        raise TypeError("give a list with one function per round, or wrap this in an Adversary")
    if isinstance(costs, Iterable) and not hasattr(costs, "__array__"):
        rounds: list[Any] = list(costs)
        return Functions(rounds) if rounds and callable(rounds[0]) else Linear(rounds)
    return Linear(cast(ArrayLike, costs))
