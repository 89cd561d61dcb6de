"""The objects that own each kind of `Sequence`."""

from libc.math cimport isfinite
from libc.string cimport memcpy

from _streamcore.convex.domains cimport DomainKernel, checked_vector, copied_vector
from _streamcore.convex.geometry cimport minimize
from _streamcore.convex.vectors cimport dot
from _streamcore.core.state cimport data_of

import numpy as np


cdef class CostKernel:
    def __cinit__(self, DomainKernel domain not None, Py_ssize_t rounds, *_):
        self.domain, self.rounds, self.n = domain, rounds, domain.dimension
        self.total, self.best = np.zeros(self.n), np.zeros(self.n)
        self.sequence.region = domain.region
        self.sequence.total, self.sequence.best = &self.total[0], &self.best[0]
        self.sequence.owner = <void*> self

    cdef int hold(self, const double[:, ::1] rows) except -1:
        if rows.shape[0] != self.rounds or rows.shape[1] != self.n:
            raise ValueError(
                f"the costs have {rows.shape[1]} columns, but the domain has {self.n} dimensions"
            )
        self.rows, self.sequence.rows = rows, &rows[0, 0]
        return 0

    def best_point(self):
        if self.sequence.family in (LINEAR, ADVERSARY):
            minimize(&self.sequence.region, self.sequence.total, self.sequence.best, self.n)
        return np.array(self.best)


cdef class TableKernel(CostKernel):
    def __cinit__(self, domain, rounds, rows):
        self.hold(rows)
        self.sequence.family = LINEAR


cdef class QuadraticKernel(CostKernel):
    def __cinit__(self, domain, rounds, centers, double strength):
        self.hold(centers)
        self.sequence.family, self.sequence.curvature = QUADRATIC, strength


cdef class SquaredErrorKernel(CostKernel):
    cdef const double[::1] targets

    def __cinit__(self, domain, rounds, features, targets):
        if len(targets) != rounds:
            raise ValueError(f"there are {rounds} rows of features, but {len(targets)} targets")
        self.hold(features)
        self.targets = targets
        self.sequence.family, self.sequence.targets = SQUARED_ERROR, &self.targets[0]


cdef class AdversaryKernel(CostKernel):
    cdef object respond

    def __cinit__(self, domain, rounds, respond):
        self.respond = respond
        self.sequence.family, self.sequence.ask = ADVERSARY, ask_adversary


cdef int ask_adversary(
    void* owner, Py_ssize_t t, const double* x, double* value, double* gradient
) except -1 nogil:
    cdef Py_ssize_t n = (<CostKernel> owner).n
    with gil:
        answer = (<AdversaryKernel> owner).respond(t, copied_vector(x, n))
        cost = checked_vector(answer, n, f"round {t}: the adversary's cost")
        memcpy(gradient, data_of(cost), n * sizeof(double))
    value[0] = dot(gradient, x, n)
    return 0


def call_cost(function, Py_ssize_t t, point):
    """The checked (value, gradient) of a Python cost function, which may change `point`."""
    n, answer = len(point), function(point)
    try:
        value, gradient = answer
        value = float(value)
    except (TypeError, ValueError):
        raise ValueError(
            f"round {t}: a cost function must return (value, gradient), not {answer!r}"
        ) from None
    if not isfinite(value):
        raise ValueError(f"round {t}: the cost must be finite, not {value}")
    return value, checked_vector(gradient, n, f"round {t}: the gradient")


cdef class FunctionKernel(CostKernel):
    cdef object functions

    def __cinit__(self, domain, rounds, functions, double strength):
        self.functions, self.sequence.curvature = functions, strength
        self.sequence.family, self.sequence.ask = FUNCTION, ask_function


cdef int ask_function(
    void* owner, Py_ssize_t t, const double* x, double* value, double* gradient
) except -1 nogil:
    cdef Py_ssize_t n = (<CostKernel> owner).n
    with gil:
        value[0], slope = call_cost((<FunctionKernel> owner).functions[t], t, copied_vector(x, n))
        memcpy(gradient, data_of(slope), n * sizeof(double))
    return 0
