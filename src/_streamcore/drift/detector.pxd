from libc.math cimport isnan
from libc.stdint cimport int64_t

from _streamcore.core.state cimport Stateful
from _streamcore.drift.signal cimport DRIFT, STABLE, Signal


cdef struct Status:
    int64_t signal     # About the latest value.
    int64_t direction  # Of the latest warning or drift: 1 if the mean rose, -1 if it fell.
    int64_t drifts


# Kernels that hold a detector call `observe` and `restart`, and read `status.direction`.
# Neither takes a lock, so a holder that works without the GIL must own its detector (clone it).
cdef class Detector(Stateful):
    cdef Status* status
    cdef double low, high  # The values that `update` accepts.

    # A detector implements these two. `step` gets a value in [low, high], sets
    # `status.direction` with any signal but STABLE, and after DRIFT is ready for the next value.
    cdef Signal step(self, double value) noexcept nogil
    cdef void forget(self) noexcept nogil

    # Back to the state at construction.
    cdef void restart(self) noexcept nogil

    cdef inline Signal observe(self, double value) noexcept nogil:
        """Take any double: NaN is missing, and other values are clipped to [low, high]."""
        if not isnan(value):
            self.status.signal = self.step(min(max(value, self.low), self.high))
            self.status.drifts += self.status.signal == DRIFT
        elif self.status.signal == DRIFT:  # An alarm belongs to one position only.
            self.status.signal = STABLE
        return <Signal> self.status.signal
