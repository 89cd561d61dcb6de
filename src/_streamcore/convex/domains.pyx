"""The objects that own each kind of `Region`, and the checks of vectors that come from Python."""

from libc.string cimport memcpy

from _streamcore.convex.geometry cimport BALL, BOX, L1_BALL, ORACLE, SIMPLEX, minimize, project
from _streamcore.convex.vectors cimport within_limit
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


cdef class DomainKernel:
    def __cinit__(self, Py_ssize_t dimension, *_):
        if dimension < 1:
            raise ValueError(f"the dimension must be at least 1, not {dimension}")
        self.dimension = dimension

    def nearest_point(self, point):
        point = checked_vector(point, self.dimension, "the point")
        project(&self.region, <double*> data_of(point), self.dimension)
        return point

    def cheapest_point(self, cost):
        cost = checked_vector(cost, self.dimension, "the cost")
        point = np.empty(self.dimension)
        minimize(&self.region, <double*> data_of(cost), <double*> data_of(point), self.dimension)
        return point


cdef class BallKernel(DomainKernel):
    def __cinit__(self, dimension, double radius):
        self.region.shape, self.region.radius = BALL, radius


cdef class L1BallKernel(DomainKernel):
    def __cinit__(self, dimension, double radius):
        self.region.shape, self.region.radius = L1_BALL, radius


cdef class SimplexKernel(DomainKernel):
    def __cinit__(self, dimension):
        self.region.shape = SIMPLEX


cdef class BoxKernel(DomainKernel):
    cdef object low, high

    def __cinit__(self, dimension, low, high):
        self.low = checked_vector(low, dimension, "low")
        self.high = checked_vector(high, dimension, "high")
        self.region.shape = BOX
        self.region.low = <double*> data_of(self.low)
        self.region.high = <double*> data_of(self.high)


cdef class OracleKernel(DomainKernel):
    cdef object oracle

    def __cinit__(self, dimension, oracle):
        self.oracle = oracle
        self.region.shape = ORACLE
        self.region.owner = <void*> self
        self.region.ask_oracle = ask_oracle


cdef int ask_oracle(void* owner, const double* cost, double* out) except -1 nogil:
    with gil:
        n = (<OracleKernel> owner).dimension
        answer = (<OracleKernel> owner).oracle(copied_vector(cost, n))
        point = checked_vector(answer, n, "the oracle's answer")
        memcpy(out, data_of(point), n * sizeof(double))
    return 0
