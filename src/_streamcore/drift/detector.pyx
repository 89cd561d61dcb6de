"""The interface of all drift detectors."""

cimport cython
from libc.float cimport DBL_MAX

from _streamcore.core.state cimport data_of
from _streamcore.drift.signal cimport DRIFT, STABLE, WARNING
from _streamcore.stats.numbers cimport as_number, as_numbers

import numpy as np


cdef int refuse(Detector detector, str name, double value) except -1:
    wanted = "finite"
    if detector.high < DBL_MAX:
        wanted = f"between {detector.low:g} and {detector.high:g}"
    raise ValueError(f"{name} must be {wanted} for {type(detector).__name__}, not {value!r}")


cdef class Detector(Stateful):
    """Its Python methods hold the GIL throughout, so threads cannot meet inside an update."""

    def __cinit__(self):
        self.low, self.high = -DBL_MAX, DBL_MAX
        self.arrays["status"] = np.zeros(3, np.int64)
        self.status = <Status*> data_of(self.arrays["status"])

    cpdef bind(self):
        self.status = <Status*> self.view("status", np.int64, (3,))
        signal, direction, drifts = self.arrays["status"].tolist()
        if not (STABLE <= signal <= DRIFT and -1 <= direction <= 1 and 0 <= drifts < 2**62):
            raise ValueError("the detector's status is out of range")

    cdef Signal step(self, double value) noexcept nogil:
        return STABLE

    cdef void forget(self) noexcept nogil:
        pass

    cdef void restart(self) noexcept nogil:
        self.status[0] = Status(STABLE, 0, 0)
        self.forget()

    @cython.binding(False)
    def update(self, value, /):
        """Take one value. NaN and None are skipped."""
        cdef double number = as_number(value)
        if number < self.low or number > self.high:
            refuse(self, "the value", number)
        self.observe(number)

    def update_many(self, values):
        """`update` on each value in order. Returns the positions in `values` of the drifts.

        One bad value rejects them all.
        """
        array = as_numbers(values, "values", 1)
        cdef const double* numbers = <double*> data_of(array)
        cdef Py_ssize_t i, count = len(array)
        for i in range(count):
            if numbers[i] < self.low or numbers[i] > self.high:
                refuse(self, f"values[{i}]", numbers[i])
        alarms = []
        for i in range(count):
            if self.observe(numbers[i]) == DRIFT:
                alarms.append(i)
        return np.array(alarms, np.int64)

    def reset(self):
        """Forget everything."""
        self.restart()

    @property
    def drift_detected(self):
        """Whether the latest value raised an alarm."""
        return self.status.signal == DRIFT

    @property
    def warning_detected(self):
        """Whether a change is suspected but not yet confirmed."""
        return self.status.signal == WARNING

    @property
    def state(self):
        """'stable', 'warning' or 'drift'."""
        return ("stable", "warning", "drift")[self.status.signal]

    @property
    def direction(self):
        """Of the latest warning or drift: 1 if the mean rose, -1 if it fell. 0 before any."""
        return self.status.direction

    @property
    def n_detections(self):
        """The number of drifts so far."""
        return self.status.drifts
