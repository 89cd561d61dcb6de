"""The drift detection method of Gama, Medas, Castillo and Rodrigues (2004)."""

from libc.math cimport sqrt

from _streamcore.core.state cimport data_of
from _streamcore.drift.detector cimport Detector
from _streamcore.drift.signal cimport DRIFT, STABLE, WARNING, Signal

import numpy as np


cdef struct Errors:
    double n
    double errors
    double p_min
    double s_min  # 0 until a minimum is recorded.


cdef class DDM(Detector):
    cdef Errors* seen
    cdef double warning_threshold, drift_threshold, warm_up

    def __cinit__(self):
        self.low, self.high = 0, 1
        self.arrays["errors"] = np.zeros(4)
        self.seen = <Errors*> data_of(self.arrays["errors"])

    def __init__(self, double warning_threshold, double drift_threshold, double warm_up):
        self.warning_threshold, self.drift_threshold = warning_threshold, drift_threshold
        self.warm_up = warm_up

    cpdef bind(self):
        Detector.bind(self)
        self.seen = <Errors*> self.view("errors", np.float64, (4,))
        numbers = self.arrays["errors"]
        if not (np.isfinite(numbers) & (numbers >= 0)).all() or self.seen.errors > self.seen.n:
            raise ValueError("DDM's counts are out of range")

    cdef Signal step(self, double value) noexcept nogil:
        cdef Errors* seen = self.seen
        seen.n += 1
        seen.errors += value
        # With few of either outcome, s is too small and a lucky start would set the minimum.
        if min(seen.errors, seen.n - seen.errors) < self.warm_up:
            return STABLE
        cdef double p = seen.errors / seen.n
        cdef double s = sqrt(p * (1 - p) / seen.n)
        if seen.s_min == 0 or p + s < seen.p_min + seen.s_min:
            seen.p_min, seen.s_min = p, s
        if p + s <= seen.p_min + self.warning_threshold * seen.s_min:
            return STABLE
        self.status.direction = 1
        if p + s <= seen.p_min + self.drift_threshold * seen.s_min:
            return WARNING
        self.forget()
        return DRIFT

    cdef void forget(self) noexcept nogil:
        self.seen[0] = Errors(0, 0, 0, 0)

    @property
    def mean(self):
        """The error rate since the latest drift; NaN before the first value after it."""
        return self.seen.errors / self.seen.n
