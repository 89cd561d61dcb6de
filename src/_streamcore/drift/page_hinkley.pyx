"""The Page-Hinkley test: cumulative sums of deviations from the running mean."""

from libc.math cimport NAN
from libc.string cimport memset

from _streamcore.core.bounds cimport tamed
from _streamcore.core.state cimport data_of
from _streamcore.drift.detector cimport Detector
from _streamcore.drift.signal cimport DRIFT, STABLE, WARNING, Signal, value_range
from _streamcore.stats.welford cimport Welford, welford_add, welford_variance

import numpy as np


cdef struct Sums:
    Welford values
    # Each cumulative sum less its minimum so far, which stays small on a stream of any length.
    double rise
    double fall


cdef inline double positive_part(double x) noexcept nogil:
    return x if x > 0 else 0


cdef class PageHinkley(Detector):
    cdef Sums* sums
    cdef double delta, threshold
    cdef bint rises, falls

    def __cinit__(self):
        self.arrays["sums"] = np.zeros(5)
        self.sums = <Sums*> data_of(self.arrays["sums"])

    def __init__(self, double delta, double threshold, bint rises, bint falls):
        self.delta, self.threshold, self.rises, self.falls = delta, threshold, rises, falls

    cpdef bind(self):
        Detector.bind(self)
        self.sums = <Sums*> self.view("sums", np.float64, (5,))
        numbers = self.arrays["sums"]
        if not np.isfinite(numbers).all() or (np.delete(numbers, 1) < 0).any():
            raise ValueError("the Page-Hinkley sums are out of range")

    cdef Signal step(self, double value) noexcept nogil:
        cdef Sums* sums = self.sums
        value = tamed(value)
        welford_add(&sums.values, value, 1)
        cdef double gap = (value - sums.values.mean) / value_range(welford_variance(&sums.values))
        if self.rises:
            sums.rise = positive_part(sums.rise + gap - self.delta)
        if self.falls:
            sums.fall = positive_part(sums.fall - gap - self.delta)
        cdef double evidence = max(sums.rise, sums.fall)
        if evidence <= self.threshold / 2:
            return STABLE
        self.status.direction = 1 if sums.rise >= sums.fall else -1
        if evidence <= self.threshold:
            return WARNING
        self.forget()
        return DRIFT

    cdef void forget(self) noexcept nogil:
        memset(self.sums, 0, sizeof(Sums))

    @property
    def mean(self):
        """The mean since the latest drift; NaN before the first value after it."""
        return self.sums.values.mean if self.sums.values.weight else NAN
