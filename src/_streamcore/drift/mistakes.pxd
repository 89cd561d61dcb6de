# How wrong one prediction was, from 0 to 1, which is the range that detectors are calibrated for.

from libc.math cimport fabs

from _streamcore.core.bounds cimport tamed

cdef enum:
    SPREAD_MEMORY = 1000
    SPREAD_WARM_UP = 20


# The recent labels' mean absolute deviation. All-zero bytes are the empty summary.
cdef struct Spread:
    double rows
    double mean
    double deviation


cdef inline void spread_add(Spread* self, double y) noexcept nogil:
    cdef double gap = tamed(y) - self.mean
    if self.rows >= SPREAD_WARM_UP and self.deviation > 0:  # One outlier must not set the scale.
        gap = min(max(gap, -20 * self.deviation), 20 * self.deviation)
    self.rows = min(self.rows + 1, SPREAD_MEMORY)
    self.mean += gap / self.rows
    if self.rows > 1:
        self.deviation += (fabs(gap) - self.deviation) / (self.rows - 1)


cdef inline double number_mistake(double prediction, double y, double unit) noexcept nogil:
    """0.5 for an error of one unit."""
    cdef double error = fabs(tamed(prediction) - tamed(y))
    return error / (error + unit) if error > 0 else 0


cdef inline double class_mistake(const double* out, Py_ssize_t outputs, double y) noexcept nogil:
    """Half the Brier score. Unlike a count of wrong labels, it also moves when a class is rare."""
    cdef double gap, total = y >= outputs
    cdef Py_ssize_t k
    for k in range(outputs):
        gap = out[k] - (k == y)
        total += gap * gap
    return total / 2


cdef inline double mistake(const double* out, Py_ssize_t outputs, double y, bint classifies,
                           Spread* labels) noexcept nogil:
    if classifies:
        return class_mistake(out, outputs, y)
    spread_add(labels, y)
    return number_mistake(out[0], y, labels.deviation)
