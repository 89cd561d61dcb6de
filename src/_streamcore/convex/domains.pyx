"""Exact projection and linear minimisation over each kind of domain."""

from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy, memset

from _streamcore.convex.vectors cimport (
    dot, largest_magnitude, largest_of, sum_of_magnitudes, within_limit
)
from _streamcore.core.state cimport data_of

import numpy as np


cdef object checked_vector(object values, Py_ssize_t length, str what):
    try:
        vector = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be {length} numbers: {error}") from None
    if vector.shape != (length,):
        raise ValueError(f"{what} must have shape ({length},), not {vector.shape}")
    if not within_limit(<double*> data_of(vector), length):
        raise ValueError(f"{what} must be finite and at most 1e50 in size, not {vector}")
    return vector


cdef object copied_vector(const double* values, Py_ssize_t length):
    vector = np.empty(length)
    memcpy(data_of(vector), values, length * sizeof(double))
    return vector


def as_vector(values, Py_ssize_t length, str what):
    return checked_vector(values, length, what)


cdef inline double simplex_threshold(
    const double* x, Py_ssize_t n, double top, double total, bint magnitudes
) noexcept nogil:
    """The τ with Σ max(x - top - τ, 0) = total, by Michelot's (1986) finite iteration.

    Measuring from `top`, the largest entry, keeps a far-away point from losing every digit.
    """
    cdef double threshold = -total, above, value
    cdef Py_ssize_t i, count, previous = n + 1
    while True:
        above, count = 0, 0
        for i in range(n):
            value = (fabs(x[i]) if magnitudes else x[i]) - top
            if value > threshold:
                above += value
                count += 1
        if count >= previous or count == 0:
            return threshold
        threshold, previous = (above - total) / count, count


cdef class DomainKernel:
    cdef int project(self, double* x) except -1 nogil:
        with gil:
            raise TypeError("a linear oracle cannot project; this needs a convex domain")

    cdef int minimize(self, const double* cost, double* out) except -1 nogil:
        with gil:
            raise NotImplementedError

    def nearest_point(self, point):
        point = checked_vector(point, self.dimension, "the point")
        self.project(<double*> data_of(point))
        return point

    def cheapest_point(self, cost):
        cost = checked_vector(cost, self.dimension, "the cost")
        point = np.empty(self.dimension)
        self.minimize(<double*> data_of(cost), <double*> data_of(point))
        return point


cdef class BallKernel(DomainKernel):
    cdef double radius

    def __cinit__(self, Py_ssize_t dimension, double radius):
        self.dimension, self.radius = dimension, radius

    cdef int project(self, double* x) except -1 nogil:
        cdef double shrink, squared = dot(x, x, self.dimension)
        cdef Py_ssize_t i
        if squared > self.radius * self.radius:
            shrink = self.radius / sqrt(squared)
            for i in range(self.dimension):
                x[i] *= shrink
        return 0

    cdef int minimize(self, const double* cost, double* out) except -1 nogil:
        cdef double squared = dot(cost, cost, self.dimension)
        cdef double stretch = -self.radius / sqrt(squared) if squared > 0 else 0
        cdef Py_ssize_t i
        for i in range(self.dimension):
            out[i] = stretch * cost[i]
        return 0


cdef class BoxKernel(DomainKernel):
    cdef const double[::1] low, high

    def __cinit__(self, Py_ssize_t dimension, low, high):
        self.dimension = dimension
        self.low = checked_vector(low, dimension, "low")
        self.high = checked_vector(high, dimension, "high")

    cdef int project(self, double* x) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.dimension):
            x[i] = min(max(x[i], self.low[i]), self.high[i])
        return 0

    cdef int minimize(self, const double* cost, double* out) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.dimension):
            out[i] = self.high[i] if cost[i] < 0 else self.low[i]
        return 0


cdef class SimplexKernel(DomainKernel):
    def __cinit__(self, Py_ssize_t dimension):
        self.dimension = dimension

    cdef int project(self, double* x) except -1 nogil:
        cdef double top = largest_of(x, self.dimension)
        cdef double threshold = simplex_threshold(x, self.dimension, top, 1, False)
        cdef Py_ssize_t i
        for i in range(self.dimension):
            x[i] = max(x[i] - top - threshold, 0.0)
        return 0

    cdef int minimize(self, const double* cost, double* out) except -1 nogil:
        cdef Py_ssize_t i, cheapest = 0
        for i in range(1, self.dimension):
            if cost[i] < cost[cheapest]:
                cheapest = i
        memset(out, 0, self.dimension * sizeof(double))
        out[cheapest] = 1
        return 0


cdef class L1BallKernel(DomainKernel):
    cdef double radius

    def __cinit__(self, Py_ssize_t dimension, double radius):
        self.dimension, self.radius = dimension, radius

    cdef int project(self, double* x) except -1 nogil:
        if sum_of_magnitudes(x, self.dimension) <= self.radius:
            return 0
        cdef double top = largest_magnitude(x, self.dimension)
        cdef double threshold = simplex_threshold(x, self.dimension, top, self.radius, True)
        cdef Py_ssize_t i
        for i in range(self.dimension):
            x[i] = copysign(max(fabs(x[i]) - top - threshold, 0.0), x[i])
        return 0

    cdef int minimize(self, const double* cost, double* out) except -1 nogil:
        cdef Py_ssize_t i, steepest = 0
        for i in range(1, self.dimension):
            if fabs(cost[i]) > fabs(cost[steepest]):
                steepest = i
        memset(out, 0, self.dimension * sizeof(double))
        if cost[steepest] != 0:
            out[steepest] = -copysign(self.radius, cost[steepest])
        return 0


cdef class OracleKernel(DomainKernel):
    cdef object oracle

    def __cinit__(self, Py_ssize_t dimension, oracle):
        self.dimension, self.oracle = dimension, oracle

    cdef int minimize(self, const double* cost, double* out) except -1 nogil:
        with gil:
            answer = self.oracle(copied_vector(cost, self.dimension))
            point = checked_vector(answer, self.dimension, "the oracle's answer")
            memcpy(out, data_of(point), self.dimension * sizeof(double))
        return 0
