"""Recursive least squares and the online Newton step.

Both keep P, the inverse of l2·I + Σ c·xxᵀ, as U·D·Uᵀ with U unit upper triangular (Bierman 1977).
Unlike P itself, the factors stay positive definite however badly the features are scaled.
"""

from libc.math cimport INFINITY, fabs, isfinite
from libc.string cimport memset

from _streamcore.core.intrinsics cimport avx2_void, use_avx2
from _streamcore.core.loss cimport Loss
from _streamcore.dense.algebra cimport LANES, compare_four, dot, lane_sum, padded
from _streamcore.dense.coordinates cimport Coordinates
from _streamcore.dense.learner cimport DenseLearner

import numpy as np

from _streamcore.core.batch import BadRow

cdef bint AVX2 = use_avx2()
# A prior variance that dwarfs any feature's, so that the intercept carries no penalty.
cdef double DIFFUSE = 1e150
# Keeps the entries of an idle feature from fading into slow subnormal numbers.
cdef double NEGLIGIBLE = 1e-100


cdef struct Gain:
    double features[MAX_FEATURES]  # P·x, before the update
    double intercept
    double leverage                # xᵀ·P·x


cdef inline void add_row(const Factors* p, const double* x, double c, Gain* gain) noexcept nogil:
    """P ← (P⁻¹ + c·xxᵀ)⁻¹, in one pass over U."""
    cdef double* column = p.columns
    cdef double* b = gain.features
    cdef double b0 = p.intercept[0], leverage = b0, alpha = 1 + c * b0, inverse = 1 / alpha
    cdef double f, v, u, pull, before
    cdef double products[4 * LANES]
    cdef Py_ssize_t i, j, ready = 0
    memset(b, 0, padded(p.size) * sizeof(double))
    p.intercept[0] *= inverse
    for j in range(p.size):
        if j & 3 == 1 and j + 4 <= p.size:  # The next four columns are equally long.
            compare_four(column, padded(j), x, products, False)
            ready = j + 4
        f = lane_sum(products + (j - 1) % 4 * LANES) if j < ready else dot(column, x, padded(j))
        f += x[j] + p.top[j]
        if fabs(f) > NEGLIGIBLE:
            v = p.diagonal[j] * f
            pull, before = -c * f * inverse, alpha
            leverage += f * v
            alpha = 1 + c * leverage
            inverse = 1 / alpha
            p.diagonal[j] *= before * inverse
            u = p.top[j]
            p.top[j] = u + b0 * pull
            b0 += u * v
            for i in range(padded(j)):
                u = column[i]
                column[i] = u + b[i] * pull
                b[i] += u * v
            b[j] = v
        column += padded(j)
    gain.intercept, gain.leverage = b0, leverage


cdef avx2_void add_row_avx2(const Factors* p, const double* x, double c, Gain* gain) noexcept nogil:
    add_row(p, x, c, gain)


cdef class NewtonLearner(DenseLearner):
    """With a `curvature`, c is that times the squared slope; without, it is 1: least squares."""

    def __init__(self, Loss loss not None, double l2, bint fit_intercept, double forgetting=1,
                 double curvature=0, double bound=INFINITY, Coordinates coordinates=None):
        super().__init__(coordinates or Coordinates(MAX_FEATURES))
        self.loss, self.outputs, self.prior = loss, loss.outputs, 1 / l2
        self.forgetting, self.curvature, self.bound = forgetting, curvature, bound
        self.intercept_prior = fit_intercept * (self.prior if curvature else DIFFUSE)
        self.arrays = {name: np.zeros(0) for name in ("columns", "top", "diagonal", "weights")}
        self.arrays["intercept"] = np.array([0, self.intercept_prior])
        self.widen()
        self.bind()

    cdef int widen(self) except -1:
        before = len(self.arrays["diagonal"])
        for name in "top", "diagonal", "weights":
            self.resize(name, self.coordinates.width)
        self.arrays["diagonal"][before:] = self.prior
        return self.resize("columns", triangle(self.coordinates.width))

    cpdef bind(self):
        width = self.coordinates.width
        self.weights = <double*> self.view("weights", np.float64, (width,))
        self.intercept = <double*> self.view("intercept", np.float64, (2,))
        self.factors.columns = <double*> self.view("columns", np.float64, (triangle(width),))
        self.factors.top = <double*> self.view("top", np.float64, (width,))
        self.factors.diagonal = <double*> self.view("diagonal", np.float64, (width,))
        self.factors.intercept = self.intercept + 1

    cdef double margin(self, const double* x, double offset) except? -1 nogil:
        cdef double margin = dot(self.weights, x, self.coordinates.width) + self.intercept[0]
        if not isfinite(margin):
            with gil:
                raise BadRow("the prediction overflows; scale the features")
        return margin + offset

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        self.loss.link(min(max(self.margin(x, offset), -self.bound), self.bound), out)
        return 0

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        cdef Gain gain
        cdef double unread[2]
        cdef double free_margin = self.margin(x, offset)
        cdef double margin = min(max(free_margin, -self.bound), self.bound)
        cdef Py_ssize_t i
        out = out if out != NULL else &unread[0]
        self.loss.link(margin, out)
        cdef double slope = self.loss.slope(margin, y, out)
        cdef double c = weight * (self.curvature * slope * slope if self.curvature else 1)
        self.factors.size = self.coordinates.size
        if self.forgetting < 1:
            self.forget()
        if AVX2:
            add_row_avx2(&self.factors, x, c, &gain)
        else:
            add_row(&self.factors, x, c, &gain)
        cdef double step = weight * slope / (1 + c * gain.leverage)
        if margin != free_margin and gain.leverage > NEGLIGIBLE:
            step += (free_margin - margin) / gain.leverage  # The projection onto the bound.
        for i in range(self.factors.size):
            self.weights[i] -= step * gain.features[i]
        self.intercept[0] -= step * gain.intercept
        return 0

    cdef void forget(self) noexcept nogil:
        """No direction becomes less certain than it was before the first row."""
        cdef double growth = 1 / self.forgetting
        cdef Py_ssize_t i
        self.intercept[1] = min(self.intercept[1] * growth, self.intercept_prior)
        for i in range(self.factors.size):
            self.factors.diagonal[i] = min(self.factors.diagonal[i] * growth, self.prior)
