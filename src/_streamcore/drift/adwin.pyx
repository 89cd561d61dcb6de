"""One adaptive window as a detector."""

from libc.math cimport NAN

from _streamcore.core.state cimport data_of
from _streamcore.drift.detector cimport Detector
from _streamcore.drift.histogram cimport (
    Adwin, AdwinRule, adwin_is_valid, adwin_reset, adwin_rule, adwin_update, adwin_window
)
from _streamcore.drift.signal cimport Signal

import numpy as np

from _streamcore.core.state import aligned_zeros


cdef class ADWIN(Detector):
    cdef Adwin* window
    cdef AdwinRule rule

    def __cinit__(self):
        self.arrays["window"] = aligned_zeros(sizeof(Adwin), np.uint8)
        self.window = <Adwin*> data_of(self.arrays["window"])

    def __init__(self, double delta, double warning_delta, int clock):
        self.rule = adwin_rule(delta, warning_delta, clock)

    cpdef bind(self):
        Detector.bind(self)
        self.window = <Adwin*> self.view("window", np.uint8, (sizeof(Adwin),))
        if not adwin_is_valid(self.window, &self.rule):
            raise ValueError("ADWIN's buckets do not add up to its window")

    cdef Signal step(self, double value) noexcept nogil:
        cdef Signal signal = adwin_update(self.window, &self.rule, value)
        self.status.direction = self.window.direction
        return signal

    cdef void forget(self) noexcept nogil:
        adwin_reset(self.window)

    @property
    def width(self):
        """The number of latest values that the window covers."""
        return int(adwin_window(self.window).weight)

    @property
    def mean(self):
        """The mean of the window; NaN while it is empty."""
        window = adwin_window(self.window)
        return window.mean if window.weight else NAN

    @property
    def variance(self):
        """The population variance of the window; NaN while it is empty."""
        window = adwin_window(self.window)
        return window.m2 / window.weight
