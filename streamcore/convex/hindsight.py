"""Finds the best fixed point where there is no closed form for it."""

import math
from collections.abc import Callable

import numpy as np

from streamcore.convex.domains import ConvexDomain, Floats

SMOOTH_EVALUATIONS = 1000
SUBGRADIENT_STEPS = 300
TOLERANCE = 1e-9


class Search:
    """Minimises a convex function over a domain, and proves how close it came.

    Every tangent plane lies below the function, so its minimum over the domain is a `floor` that
    the true minimum cannot be under. So is the minimum of an average of planes.
    """

    def __init__(
        self, function: Callable[[Floats], tuple[float, Floats]], domain: ConvexDomain
    ) -> None:
        self.function, self.domain = function, domain
        self.point = domain.project(np.zeros(domain.dimension))
        self.value, self.floor, self.evaluations = math.inf, -math.inf, 0
        _, slope = self._visit(self.point)
        self._enough = TOLERANCE * self.gap
        if not self._done:
            self._accelerate(domain.diameter / float(np.linalg.norm(slope)))
        if not self._done:
            self._follow_subgradients()

    @property
    def gap(self) -> float:
        """The most by which `value` can exceed the minimum."""
        return max(self.value - self.floor, 0.0)

    @property
    def _done(self) -> bool:
        return self.gap <= self._enough

    def _raise_floor(self, intercept: float, slope: Floats) -> None:
        self.floor = max(self.floor, intercept + float(slope @ self.domain.minimize(slope)))

    def _visit(self, point: Floats) -> tuple[float, Floats]:
        value, slope = self.function(point)
        self.evaluations += 1
        if value < self.value:
            self.point, self.value = point, value
        self._raise_floor(value - float(slope @ point), slope)
        return value, slope

    def _accelerate(self, step: float) -> None:
        """Tseng's (2008) accelerated method, which stays in the domain, with restarts."""
        x = z = self.point
        weight, shortest = 1.0, step * 1e-12
        while not self._done and self.evaluations < SMOOTH_EVALUATIONS and step > shortest:
            y = x + weight * (z - x)
            _, slope = self._visit(y)
            next_z = self.domain.project(z - step / weight * slope)
            next_x = x + weight * (next_z - x)
            _, next_slope = self._visit(next_x)
            moved = next_x - y
            # Slopes judge the step, since near the minimum values differ only by rounding.
            if step * float((next_slope - slope) @ moved) > float(moved @ moved):
                step /= 2
            elif weight == 1 and not moved.any():
                return
            elif not moved.any() or moved @ (next_x - x) < 0:
                x, z, weight = next_x, next_x, 1.0
            else:
                x, z, weight, step = next_x, next_z, 2 / (2 / weight + 1), step * 1.1

    def _follow_subgradients(self) -> None:
        """For kinks, at which the smooth method stalls."""
        x, stride = self.point, self.domain.diameter / 4
        intercept, mean_slope = 0.0, np.zeros_like(x)
        for count in range(1, SUBGRADIENT_STEPS + 1):
            value, slope = self._visit(x)
            share = min(1.0, 10 / (count + 9))
            intercept += share * (value - float(slope @ x) - intercept)
            mean_slope += share * (slope - mean_slope)
            self._raise_floor(intercept, mean_slope)
            if self._done:
                return
            x = self.domain.project(x - stride / np.linalg.norm(slope) * slope)
            stride *= 0.96
