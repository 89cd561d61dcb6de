"""The sets from which a player picks its points."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _streamcore.convex import domains as kernels
from streamcore.errors import check_number
from streamcore.storage.parameters import Configured

Floats: TypeAlias = NDArray[np.float64]

MAX_DIMENSION = 10_000_000


def check_size(name: str, value: float) -> None:
    """Refuse a scale whose products and squares could leave the range of a double."""
    check_number(name, value, above=0)
    check_number(name, value, at_least=1e-50, at_most=1e50)


class Domain(Configured):
    """A bounded set of points, over which a linear cost can be minimised."""

    dimension: int
    l1_diameter: float | None
    _kernel: kernels.DomainKernel

    def __init__(self, dimension: int) -> None:
        check_number("dimension", dimension, at_least=1, at_most=MAX_DIMENSION, whole=True)

    def minimize(self, cost: ArrayLike) -> Floats:
        """A point of the set with the least `cost @ point`."""
        return self._kernel.cheapest_point(cost)


class ConvexDomain(Domain):
    """A convex domain with an exact projection. `diameter` is Euclidean."""

    diameter: float

    def project(self, point: ArrayLike) -> Floats:
        """The nearest point of the set."""
        return self._kernel.nearest_point(point)


class Ball(ConvexDomain):
    """The points within Euclidean distance `radius` of the origin.

    >>> Ball(2, radius=5).project([6, 8])
    array([3., 4.])
    """

    def __init__(self, dimension: int, radius: float = 1.0) -> None:
        super().__init__(dimension)
        check_size("radius", radius)
        self._kernel = kernels.BallKernel(dimension, radius)
        self.diameter, self.l1_diameter = 2 * radius, 2 * radius * math.sqrt(dimension)


class Box(ConvexDomain):
    """The points between `low` and `high`, each of them one number or one per coordinate.

    >>> Box(3, low=0, high=[1, 1, 5]).project([-2, 2, 2])
    array([0., 1., 2.])
    """

    def __init__(self, dimension: int, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> None:
        super().__init__(dimension)
        lows, highs = self._side("low", low), self._side("high", high)
        if (lows > highs).any():
            at = np.argmax(lows > highs)
            raise ValueError(f"coordinate {at}: low is {lows[at]}, above high, {highs[at]}")
        self._kernel = kernels.BoxKernel(dimension, lows, highs)
        self.diameter = float(np.linalg.norm(highs - lows))
        self.l1_diameter = float(np.sum(highs - lows))

    def _side(self, name: str, given: ArrayLike) -> Floats:
        shared = np.ndim(given) == 0
        values = np.full(self.dimension, given) if shared else given
        side = kernels.as_vector(values, self.dimension, name)
        # The caller may go on to change the array that it passed.
        self.params[name] = float(side[0]) if shared else side.tolist()
        setattr(self, name, self.params[name])
        return side


class Simplex(ConvexDomain):
    """The probability vectors over `dimension` experts. Projects as in Michelot (1986).

    >>> Simplex(3).project([1.0, 0.5, -1.0])
    array([0.75, 0.25, 0.  ])
    """

    def __init__(self, dimension: int) -> None:
        super().__init__(dimension)
        self._kernel = kernels.SimplexKernel(dimension)
        self.diameter, self.l1_diameter = (math.sqrt(2), 2.0) if dimension > 1 else (0.0, 0.0)


class L1Ball(ConvexDomain):
    """The points whose magnitudes sum to at most `radius` (Duchi et al. 2008).

    >>> L1Ball(3).project([-1.0, 0.5, 0.1])
    array([-0.75,  0.25,  0.  ])
    """

    def __init__(self, dimension: int, radius: float = 1.0) -> None:
        super().__init__(dimension)
        check_size("radius", radius)
        self._kernel = kernels.L1BallKernel(dimension, radius)
        self.diameter = self.l1_diameter = 2 * radius


class Oracle(Domain):
    """Any set, convex or not, given by a function that minimises a linear cost over it.

    `solve(cost)` returns a point with the least `cost @ point`, such as the edges of a shortest
    path as zeros and ones (Kalai and Vempala 2005). `l1_diameter`, the largest L1 distance
    between two points, is needed only for the regret bound.

    >>> pick_two = Oracle(4, lambda cost: cost.argsort().argsort() < 2, l1_diameter=4)
    >>> pick_two.minimize([3, 1, 4, 2])
    array([0., 1., 0., 1.])
    """

    def __init__(
        self,
        dimension: int,
        solve: Callable[[Floats], ArrayLike],
        l1_diameter: float | None = None,
    ) -> None:
        super().__init__(dimension)
        if not callable(solve):
            raise TypeError(f"solve must be a function from a cost to a point, not {solve!r}")
        if l1_diameter is not None:
            check_size("l1_diameter", l1_diameter)
        self._kernel = kernels.OracleKernel(dimension, solve)
        self.l1_diameter = l1_diameter
