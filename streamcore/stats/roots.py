"""Finding the root of a function that can only be observed with noise."""

import math
from collections.abc import Callable
from typing import SupportsFloat

from _streamcore.stats import roots
from streamcore.errors import check_number
from streamcore.optim.schedules import InverseSqrt, Schedule, as_schedule
from streamcore.storage.state import Persistent

_DEFAULT_RATE = InverseSqrt(1.0)


class RobbinsMonro(Persistent, roots.RobbinsMonro):
    """Finds where a monotone function's expected value equals `target`.

    Observe the function at `point`, pass the result to `update`, and read the estimate in `root`.

    start: the first point.
    learning_rate: a number or a schedule, in units of the point per unit of the function.
    target: the value that the function should take.
    increasing: whether the function rises with its argument.
    low, high: bounds that the points keep to.

    The 90th percentile of a normal distribution, from comparisons alone:

    >>> import random
    >>> draw = random.Random(0).gauss
    >>> round(RobbinsMonro(target=0.9).solve(lambda point: draw(0, 1) <= point, 20_000), 1)
    1.3

    Robbins and Monro (1951), A stochastic approximation method. Polyak and Juditsky (1992),
    Acceleration of stochastic approximation by averaging.
    """

    def __init__(
        self,
        start: float = 0.0,
        learning_rate: float | Schedule = _DEFAULT_RATE,
        target: float = 0.0,
        increasing: bool = True,
        low: float | None = None,
        high: float | None = None,
    ) -> None:
        for name, bound in ("low", low), ("high", high):
            if bound is not None:
                check_number(name, bound)
        bounds = -math.inf if low is None else low, math.inf if high is None else high
        check_number("start", start, at_least=bounds[0], at_most=bounds[1])
        check_number("target", target)
        rate = as_schedule(learning_rate).terms()
        roots.RobbinsMonro.__init__(self, start, rate, target, increasing, bounds)

    def solve(self, function: Callable[[float], SupportsFloat | None], steps: int) -> float:
        """Observe `function` this many more times, and return `root`."""
        check_number("steps", steps, at_least=0, whole=True)
        for _ in range(steps):
            self.update(function(self.point))
        return self.root
