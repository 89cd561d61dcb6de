"""Sequences of cost functions, and the best fixed point of those that have a closed form."""

from libc.math cimport isfinite
from libc.string cimport memcpy

from _streamcore.convex.domains cimport DomainKernel, checked_vector, copied_vector
from _streamcore.convex.vectors cimport dot
from _streamcore.core.state cimport data_of

import numpy as np


cdef class CostKernel:
    def __cinit__(self, DomainKernel domain not None, Py_ssize_t rounds, *_):
        self.domain, self.rounds, self.n = domain, rounds, domain.dimension
        self.total, self.best = np.zeros(self.n), np.zeros(self.n)

    cdef int evaluate(
        self, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int hindsight(self, Py_ssize_t t, const double* gradient, double* least) except -1 nogil:
        least[0] = 0
        return 0

    def best_point(self):
        return np.array(self.best)


cdef const double[:, ::1] table_for(CostKernel costs, rows):
    if rows.shape != (costs.rounds, costs.n):
        raise ValueError(
            f"the costs have {rows.shape[1]} columns, but the domain has {costs.n} dimensions"
        )
    return rows


cdef class LinearKernel(CostKernel):
    cdef int hindsight(self, Py_ssize_t t, const double* gradient, double* least) except -1 nogil:
        cdef double* total = &self.total[0]
        cdef Py_ssize_t i
        for i in range(self.n):
            total[i] += gradient[i]
        self.domain.minimize(total, &self.best[0])
        least[0] = dot(total, &self.best[0], self.n)
        return 0


cdef class TableKernel(LinearKernel):
    cdef const double[:, ::1] rows

    def __cinit__(self, domain, rounds, rows):
        self.rows = table_for(self, rows)

    cdef int evaluate(
        self, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil:
        cdef const double* row = &self.rows[t, 0]
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            gradient[i] = row[i]
            total += row[i] * x[i]
        value[0] = total
        return 0


cdef class AdversaryKernel(LinearKernel):
    cdef object respond

    def __cinit__(self, domain, rounds, respond):
        self.respond = respond

    cdef int evaluate(
        self, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil:
        with gil:
            answer = self.respond(t, copied_vector(x, self.n))
            cost = checked_vector(answer, self.n, f"round {t}: the adversary's cost")
            memcpy(gradient, data_of(cost), self.n * sizeof(double))
        value[0] = dot(gradient, x, self.n)
        return 0


cdef class QuadraticKernel(CostKernel):
    cdef const double[:, ::1] centers
    cdef double spread  # Σ ‖center - mean‖², by Welford's update; `total` holds the mean

    def __cinit__(self, domain, rounds, centers, double strength):
        self.centers, self.curvature = table_for(self, centers), strength

    cdef int evaluate(
        self, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil:
        cdef double offset, squared = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            offset = x[i] - self.centers[t, i]
            gradient[i] = self.curvature * offset
            squared += offset * offset
        value[0] = self.curvature * squared / 2
        return 0

    cdef int hindsight(self, Py_ssize_t t, const double* gradient, double* least) except -1 nogil:
        cdef double* mean = &self.total[0]
        cdef double* best = &self.best[0]
        cdef double offset, spread = 0, outside = 0, share = 1.0 / (t + 1)
        cdef Py_ssize_t i
        for i in range(self.n):
            offset = self.centers[t, i] - mean[i]
            mean[i] += offset * share
            spread += offset * (self.centers[t, i] - mean[i])
            best[i] = mean[i]
        self.spread += spread
        self.domain.project(best)
        for i in range(self.n):
            outside += (best[i] - mean[i]) * (best[i] - mean[i])
        least[0] = self.curvature * (self.spread + (t + 1) * outside) / 2
        return 0


cdef class SquaredErrorKernel(CostKernel):
    cdef const double[:, ::1] features
    cdef const double[::1] targets

    def __cinit__(self, domain, rounds, features, targets):
        self.features, self.targets = table_for(self, features), targets
        if len(targets) != rounds:
            raise ValueError(f"there are {rounds} rows of features, but {len(targets)} targets")

    cdef int evaluate(
        self, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil:
        cdef double error = dot(&self.features[t, 0], x, self.n) - self.targets[t]
        cdef Py_ssize_t i
        for i in range(self.n):
            gradient[i] = error * self.features[t, i]
        value[0] = error * error / 2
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
        self.functions, self.curvature = functions, strength

    cdef int evaluate(
        self, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil:
        with gil:
            value[0], slope = call_cost(self.functions[t], t, copied_vector(x, self.n))
            memcpy(gradient, data_of(slope), self.n * sizeof(double))
        return 0
