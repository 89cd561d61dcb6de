"""The Robbins-Monro iteration, with projection and iterate averaging."""

from libc.math cimport isfinite, isnan

from _streamcore.core.rate cimport Rate, rate_at
from _streamcore.core.state cimport Stateful
from _streamcore.stats.numbers cimport as_number

import numpy as np


cdef struct Search:
    double steps
    double point
    double average


cdef class RobbinsMonro(Stateful):
    cdef Search* search
    cdef Rate rate
    cdef double target, sign, low, high

    def __cinit__(self):
        self.arrays["search"] = np.zeros(3)
        RobbinsMonro.bind(self)

    def __init__(self, double start, Rate rate, double target, bint increasing, tuple bounds):
        self.rate, self.target, self.sign = rate, target, 1 if increasing else -1
        self.low, self.high = bounds
        self.search.point = self.search.average = start

    cpdef bind(self):
        self.search = <Search*> self.view("search", np.float64, (3,))
        if not (np.isfinite(self.arrays["search"]).all() and self.search.steps >= 0):
            raise ValueError("the root finder's state is not finite")

    def update(self, observation):
        """Take one noisy value of the function at `point`. NaN and None are skipped."""
        cdef double value = as_number(observation)
        if isnan(value):
            return
        cdef double t = self.search.steps + 1
        cdef double point = (
            self.search.point - rate_at(&self.rate, t) * self.sign * (value - self.target)
        )
        point = min(max(point, self.low), self.high)
        # Weights that grow as t let the average forget a poor start.
        cdef double average = self.search.average + (point - self.search.average) * (2 / (t + 1))
        if not (isfinite(value) and isfinite(average)):
            raise ValueError(
                f"step {t:.0f}: the observation {value!r} at {self.search.point!r} leads to no "
                "finite point; check `increasing`, lower the learning rate, or set bounds"
            )
        self.search[0] = Search(t, point, average)

    @property
    def point(self):
        """Where to observe the function next."""
        return self.search.point

    @property
    def root(self):
        """The estimate: an average of the points, which is steadier than the last one."""
        return self.search.average

    @property
    def steps(self):
        return int(self.search.steps)
