"""Regret bounds after each round. docs/convex.md states and derives them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcore.convex.domains import Floats


class Course(NamedTuple):
    """What a bound needs to know about a run."""

    rates: Floats
    waiting: Floats  # in each round, the rounds without feedback, itself included
    learners: NDArray[np.int64]  # in a pool, who played each round
    gradient: float  # the largest norm, in the norm that the player uses
    strength: float  # every cost is this strongly convex
    linear: bool
    reactive: bool  # the costs were chosen after seeing the play

    @property
    def rounds(self) -> Floats:
        return np.arange(1.0, len(self.rates) + 1)


def drift(course: Course) -> Floats:
    """L² Σ η (w - ½): what the steps cost, taken while w rounds were waiting."""
    return course.gradient**2 * np.cumsum(course.rates * (course.waiting - 0.5))


def regularized(course: Course, spread: float, diameter: float, factor: float = 1) -> Floats:
    """spread / η + factor · drift, and never more than the worst that any play can do."""
    worst = course.gradient * diameter * course.rounds
    if not course.rates.any():
        return worst
    # A self-tuning rate is 0 until the first gradient lands. Any rate would have played the same.
    rates = np.where(course.rates > 0, course.rates, course.rates.max())
    return np.minimum(spread / rates + factor * drift(course._replace(rates=rates)), worst)


def with_curvature(course: Course, diameter: float) -> Course:
    """Leaders keep whole quadratics, whose gradients matter away from the points played too."""
    return course._replace(gradient=course.gradient + course.strength * diameter)
