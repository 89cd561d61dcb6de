from libc.math cimport sqrt


# max(scale / t**power, floor) for power 0, 0.5 or 1. Cython fills one from `Schedule.terms()`.
cdef struct Rate:
    double scale
    double power
    double floor


cdef inline double rate_at(const Rate* rate, double t) noexcept nogil:
    """The learning rate of step t, counted from 1."""
    if rate.power == 0:
        return rate.scale
    return max(rate.scale / (t if rate.power == 1 else sqrt(t)), rate.floor)
