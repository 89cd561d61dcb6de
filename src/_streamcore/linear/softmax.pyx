"""Softmax regression that needs no learning rate.

Every weight has a mean and a variance (a diagonal extended Kalman filter), so its step is large
while its feature or its class is new. One learned gain multiplies all margins. It grows while the
model is too timid and shrinks while it overfits, and so it tunes the prior.
"""

from libc.math cimport exp, fabs, isfinite
from libc.stdint cimport uint32_t

from _streamcore.core.batch cimport Row
from _streamcore.core.intrinsics cimport avx2_void, baseline_void, prefetch, use_avx2
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.linear.features cimport LANES, Features, Hasher, dot, padded, warm
from _streamcore.linear.hashed cimport HashedLearner, refuse_overflow

import numpy as np

from _streamcore.core.state import aligned_zeros

cdef bint AVX2 = use_avx2()
cdef double PRIOR = 30  # the variance of a row's margin before any data, at a gain of 1
cdef double INTERCEPT_PRIOR = 1
cdef double FORGETTING = 1e-4
cdef double GAIN_PRIOR = 0.5  # the variance of the gain's logarithm
cdef double GAIN_FORGETTING = 5e-3
cdef double LARGEST_LOG_GAIN = 4
# A confident mistake has almost no curvature, so its step is damped by a share of its slope.
cdef double SLOPE_AS_CURVATURE = 0.25


# One feature's weights for four classes, in one cache line. All classes share one table, so a
# late class needs no new memory.
cdef struct Cell:
    double mean[LANES]
    double certainty[LANES]  # the share of the prior variance that is gone


cdef struct Summary:
    double weight      # of the rows so far
    double length_sum  # weighted sum of their squared lengths
    double log_gain
    double gain_information
    double class_weights[MAX_OUTPUTS]
    Cell intercepts[MAX_OUTPUTS >> 2]  # four classes each


# One row on its way through the filter. The arrays are by class.
cdef struct Pass:
    Cell* table
    Cell* intercepts
    uint32_t mask
    Features* features
    Py_ssize_t classes
    bint updating
    double prior  # per feature
    double margins[MAX_OUTPUTS]
    double variances[MAX_OUTPUTS]
    double steps[MAX_OUTPUTS]
    double shrinks[MAX_OUTPUTS]
    double relaxes[MAX_OUTPUTS]


# The update of one cell's classes.
cdef struct Terms:
    double step[LANES]
    double shrink[LANES]
    double relax[LANES]


cdef class SoftmaxLearner(HashedLearner):
    """Expects numbers of about unit size."""

    cdef Cell* cells
    cdef Summary* summary

    def __init__(self, Hasher hasher not None):
        super().__init__(hasher)
        self.arrays = {
            "cells": aligned_zeros((hasher.mask + 1LL, 2 * LANES)),
            "summary": np.zeros(sizeof(Summary) // sizeof(double)),
        }
        self.bind()

    cpdef bind(self):
        self.cells = <Cell*> self.view("cells", np.float64, (self.hasher.mask + 1LL, 2 * LANES))
        self.summary = <Summary*> self.view(
            "summary", np.float64, (sizeof(Summary) // sizeof(double),)
        )
        self.hasher.table, self.hasher.bytes_per_slot = <const char*> self.cells, sizeof(Cell)
        self.outputs = MAX_OUTPUTS
        while self.outputs and not self.summary.class_weights[self.outputs - 1] > 0:
            self.outputs -= 1

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        cdef Pass p
        return forward(self, features, self.outputs, &p, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef Pass p
        cdef Summary* s = self.summary
        cdef Py_ssize_t label = <Py_ssize_t> y, classes = max(self.outputs, label + 1)
        if not weight < 1e100:
            refuse_overflow()
        self.hasher.expand(row, &self.features)
        forward(self, &self.features, classes, &p, out)
        warm(self.hasher, row.upcoming, row.size)
        s.weight += weight
        s.length_sum += weight * dot(self.features.values, self.features.values, self.features.size)
        p.prior = PRIOR / max(s.length_sum / s.weight, 1.0)
        set_steps(&p, exp(s.log_gain), label, weight, out)
        p.updating = True
        visit_cells(&p)
        if s.class_weights[label] > 0:
            learn_gain(s, &p, label, weight, out)
        s.class_weights[label] += weight
        self.outputs = classes
        return 0


cdef inline int forward(SoftmaxLearner self, Features* features, Py_ssize_t classes, Pass* p,
                        double* out) except -1 nogil:
    cdef Summary* s = self.summary
    cdef double gain = exp(s.log_gain), highest = -1e300, total = 0
    cdef Py_ssize_t k
    p.table, p.intercepts, p.mask = self.cells, s.intercepts, self.hasher.mask
    p.features, p.classes, p.updating = features, classes, False
    visit_cells(p)
    for k in range(classes):
        p.margins[k] *= gain
        if s.class_weights[k] > 0:
            highest = max(highest, p.margins[k])
    for k in range(classes):
        out[k] = exp(p.margins[k] - highest) if s.class_weights[k] > 0 else 0
        total += out[k]
    if not isfinite(total):
        refuse_overflow()
    total = 1 / total if total > 0 else 0
    for k in range(classes):
        out[k] *= total
    return 0


cdef inline void set_steps(Pass* p, double gain, Py_ssize_t label, double weight,
                           const double* out) noexcept nogil:
    cdef double slope, curvature, variance, damping
    cdef Py_ssize_t k
    for k in range(p.classes):
        slope = weight * (out[k] - (k == label))
        curvature = weight * out[k] * (1 - out[k])
        variance = gain * gain * (
            p.prior * p.variances[k]
            + INTERCEPT_PRIOR * (1 - p.intercepts[k // LANES].certainty[k % LANES])
        )
        damping = 1 / (1 + max(curvature, SLOPE_AS_CURVATURE * fabs(slope)) * variance)
        p.steps[k] = -slope * gain * damping
        p.shrinks[k] = curvature * gain * gain * damping
        p.relaxes[k] = min(FORGETTING * curvature, 0.5)
    for k in range(p.classes, padded(p.classes)):
        p.steps[k] = p.shrinks[k] = p.relaxes[k] = 0


cdef inline void learn_gain(Summary* s, const Pass* p, Py_ssize_t label, double weight,
                            const double* out) noexcept nogil:
    """A Newton step on the gain's logarithm."""
    cdef double mean = 0, variance = 0
    cdef Py_ssize_t k
    for k in range(p.classes):
        mean += out[k] * p.margins[k]
    for k in range(p.classes):
        variance += out[k] * (p.margins[k] - mean) ** 2
    cdef double slope = weight * (mean - p.margins[label])
    s.gain_information += weight * variance - GAIN_FORGETTING * s.gain_information
    s.log_gain -= slope / (1 / GAIN_PRIOR + s.gain_information + 2 * fabs(slope))
    s.log_gain = max(min(s.log_gain, LARGEST_LOG_GAIN), -LARGEST_LOG_GAIN)


cdef inline uint32_t shift_of(uint32_t mask, Py_ssize_t group) noexcept nogil:
    """Golden-ratio steps keep the groups of four classes as far apart as they can be."""
    return <uint32_t> group * (<uint32_t> (0.6180339887498949 * mask) | 1)


cdef inline void read_group(Pass* p, Py_ssize_t group) noexcept nogil:
    cdef uint32_t mask = p.mask, shift = shift_of(mask, group)
    cdef const Cell* cell
    cdef double margins[LANES]
    cdef double variances[LANES]
    cdef Features features = p.features[0]
    cdef const Cell* table = p.table
    cdef Py_ssize_t i, k
    for k in range(LANES):
        margins[k], variances[k] = p.intercepts[group].mean[k], 0
    for i in range(features.size):
        cell = &table[(features.slots[i] + shift) & mask]
        prefetch(cell)  # Also keeps GCC from vectorising across features instead of classes.
        for k in range(LANES):
            margins[k] += cell.mean[k] * features.values[i]
            variances[k] += (1 - cell.certainty[k]) * features.work[i]
    for k in range(LANES):
        p.margins[group * LANES + k], p.variances[group * LANES + k] = margins[k], variances[k]


cdef inline void update_group(Pass* p, Py_ssize_t group) noexcept nogil:
    # Copies, which writes to the table cannot alias.
    cdef uint32_t mask = p.mask, shift = shift_of(mask, group)
    cdef Features features = p.features[0]
    cdef Cell* table = p.table
    cdef const double* squares = features.work + features.size
    cdef Terms terms
    cdef Py_ssize_t i, k
    for k in range(LANES):
        i = group * LANES + k
        terms.step[k], terms.shrink[k], terms.relax[k] = p.steps[i], p.shrinks[i], p.relaxes[i]
    update_cell(&p.intercepts[group], INTERCEPT_PRIOR, INTERCEPT_PRIOR, &terms)
    for i in range(features.size):
        update_cell(
            &table[(features.slots[i] + shift) & mask], features.work[i], squares[i], &terms
        )


cdef inline void update_cell(Cell* cell, double value, double square,
                             const Terms* terms) noexcept nogil:
    """`value` and `square` are z and z², times the prior variance."""
    cdef Cell old = cell[0]
    cdef double variance
    cdef Py_ssize_t k
    for k in range(LANES):
        cell.mean[k] = old.mean[k] + terms.step[k] * (1 - old.certainty[k]) * value
    for k in range(LANES):
        variance = 1 - old.certainty[k]
        cell.certainty[k] = old.certainty[k] + (
            terms.shrink[k] * variance * variance * square - terms.relax[k] * old.certainty[k]
        )


cdef inline void visit(Pass* p) noexcept nogil:
    cdef Py_ssize_t group, i, size = p.features.size
    cdef const double* z = p.features.values
    cdef double* work = p.features.work
    cdef double prior = p.prior if p.updating else 0
    # What all groups need of each value is computed once.
    if p.updating:
        for i in range(size):
            work[i], work[size + i] = prior * z[i], prior * z[i] * z[i]
    else:
        for i in range(size):
            work[i] = z[i] * z[i]
    for group in range(padded(p.classes) // LANES):
        if p.updating:
            update_group(p, group)
        else:
            read_group(p, group)


cdef avx2_void visit_with_avx2(Pass* p) noexcept nogil:
    visit(p)


cdef baseline_void visit_without_avx2(Pass* p) noexcept nogil:
    visit(p)


cdef inline void visit_cells(Pass* p) noexcept nogil:
    if AVX2:
        visit_with_avx2(p)
    else:
        visit_without_avx2(p)
