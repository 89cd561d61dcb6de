from libc.math cimport sqrt


# What a detector says about one value.
cdef enum Signal:
    STABLE = 0
    WARNING = 1
    DRIFT = 2


cdef inline double value_range(double variance) noexcept nogil:
    """1 for values in [0, 1], as the papers assume; else the least range with this variance."""
    return 1 if variance <= 0.25 else 2 * sqrt(variance)
