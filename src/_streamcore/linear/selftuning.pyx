"""The linear model that needs no learning rate.

Three Bayesian filters share each cell of the table. Each keeps a mean and a variance per weight
(a diagonal extended Kalman filter), so a weight's step is its variance: large while the feature is
new, small once it is well known. They differ in the prior variance and in how fast they forget. A
small full-covariance filter learns how to blend their margins, which is what picks the rate.
"""

from libc.math cimport M_PI, copysign, fabs, isfinite, log, sqrt
from libc.stdint cimport uint32_t

from _streamcore.core.batch cimport Row
from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport avx2_void, baseline_void, likely, prefetch, use_avx2
from _streamcore.core.loss cimport sigmoid
from _streamcore.linear.features cimport Features, Hasher, all_ones, warm
from _streamcore.linear.hashed cimport HashedLearner, refuse_overflow

import numpy as np

from _streamcore.core.state import aligned_zeros

cdef enum:
    FILTERS = 3
    # Loops run over four lanes so that they vectorise. The last lane has no filter; its gains are
    # zero, and its two places in a cell hold the feature's unit and how often that was measured.
    LANES = 4
    UNIT = 3
    # In the blend, the last lane is a constant, which keeps the level calibrated under drift.
    LEVEL = 3

cdef bint AVX2 = use_avx2()
cdef double CLIP = 32            # a value counts for at most this many units
cdef double UNIT_MEMORY = 1000   # the unit is the mean magnitude of about this many values
cdef double UNIT_SETTLED = 32
cdef double LABEL_CLIP = 8       # a label is at most this many times further out than any before
cdef double EARLY_CLIP = 100     # the same while only a few labels have been seen


cdef struct Cell:
    double mean[LANES]
    double certainty[LANES]  # the share of the prior variance that is gone


cdef struct Tuning:
    double prior[FILTERS]        # the variance of a whole row's margin before any data
    double forgetting[FILTERS]   # the share of certainty that one unit of information undoes
    double first_blend[FILTERS]
    double blend_drift


# A cautious filter, an ordinary one, and a fast one for strong signals and drift. Variances are in
# squared log-odds, or in units of the noise.
TUNINGS = {
    True: dict(prior=[1, 10, 400], forgetting=[2e-5, 1e-6, 5e-4], first_blend=[0.35, 0.55, 0.1],
               blend_drift=3e-6),
    False: dict(prior=[0.3, 30, 3000], forgetting=[1e-4, 1e-7, 1e-3], first_blend=[0.4, 0.5, 0.1],
                blend_drift=1e-4),
}
cdef double INTERCEPT_SHARE = 0.05  # of a filter's prior; the running mean label does the rest
cdef double BLEND_PRIOR[LANES]
BLEND_PRIOR[:] = [0.1, 0.1, 0.1, 0.005]


cdef struct Summary:
    double weight       # of the rows so far
    double label_sum
    double offset_sum   # of what the offsets alone predict, less what a margin of 0 does
    double feature_sum  # weighted sum of the rows' squared lengths, in units
    double label_reach  # regression: the largest distance of a label from the mean
    double noise        # regression: the fading mean of squared errors, over label_reach²
    double blend[LANES]
    double blend_covariance[LANES][LANES]


# One row on its way through the filters.
cdef struct Pass:
    Cell* table
    Cell* intercept
    Features* features
    bint updating
    bint has_numbers           # and not only indicators
    double offset
    double base                # the offset, moved so that the mean label comes out right
    double length              # Σ z², where z is a value in its feature's unit
    double prior[LANES]        # per feature
    double margins[LANES]      # beyond `base`
    double variances[LANES]
    double sureness[LANES]     # how far an uncertain margin is pulled to 0 (MacKay 1992)
    double opinions[LANES]     # what the blend sees: the pulled margins, beyond `base`
    double gain[LANES]
    double shrink[LANES]
    double relax[LANES]
    double margin


cdef class SelfTuningLearner(HashedLearner):
    cdef Cell* cells  # the intercept's comes last
    cdef Summary* summary
    cdef Tuning tuning
    cdef bint logistic, has_intercept

    def __init__(self, Hasher hasher not None, bint logistic, bint intercept):
        super().__init__(hasher)
        self.logistic = self.can_amend = logistic
        self.has_intercept, self.tuning = intercept, TUNINGS[logistic]
        self.outputs, self.memo_size, self.paces_prefetch = 1 + logistic, FILTERS, True
        self.arrays = {
            "cells": aligned_zeros((hasher.mask + 2LL, 2 * LANES)),
            "summary": np.zeros(sizeof(Summary) // sizeof(double)),
        }
        self.bind()
        for k in range(FILTERS):
            self.summary.blend[k] = self.tuning.first_blend[k]
        for k in range(LANES):
            self.summary.blend_covariance[k][k] = BLEND_PRIOR[k]

    cpdef bind(self):
        self.cells = <Cell*> self.view("cells", np.float64, (self.hasher.mask + 2LL, 2 * LANES))
        self.summary = <Summary*> self.view(
            "summary", np.float64, (sizeof(Summary) // sizeof(double),)
        )
        self.hasher.table, self.hasher.bytes_per_slot = <const char*> self.cells, sizeof(Cell)

    def to_array(self):
        """Every slot's blended weight, then the intercept."""
        weights = self.arrays["cells"][:, :FILTERS] @ np.array(self.summary.blend)[:FILTERS]
        weights[len(weights) - 1] += base_margin(self) + self.summary.blend[LEVEL]
        return weights

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        cdef Pass p
        return forward(self, features, offset, &p, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        return learn_row(self, row, y, 1, weight, NULL, out)

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        cdef Pass p
        cdef int k
        self.hasher.expand(row, &self.features)
        forward(self, &self.features, row.offset, &p, out)
        warm(self.hasher, row.upcoming, row.size)
        for k in range(FILTERS):
            memo[k] = p.opinions[k]
        return 0

    cdef int learn_served(self, const Row* row, double y, double weight,
                          const double* memo) except -1 nogil:
        cdef double out[2]
        return learn_row(self, row, y, 1, weight, memo, out)

    cdef int amend(self, const Row* row, double weight, const double* memo) except -1 nogil:
        cdef double out[2]
        return learn_row(self, row, 1, 0, weight, memo, out)


cdef inline double base_margin(SelfTuningLearner self) noexcept nogil:
    cdef Summary* s = self.summary
    if not self.has_intercept or s.weight == 0:
        return 0
    if not self.logistic:
        return (s.label_sum - s.offset_sum) / s.weight
    cdef double odds = (s.label_sum + 0.5) / (max(s.weight - s.label_sum, 0.0) + 0.5)
    if s.offset_sum:
        odds *= (s.weight / 2 - s.offset_sum + 0.5) / (s.weight / 2 + s.offset_sum + 0.5)
    return log(odds)


cdef inline int forward(SelfTuningLearner self, Features* features, double offset, Pass* p,
                        double* out) except -1 nogil:
    cdef Summary* s = self.summary
    cdef int k
    p.table, p.intercept = self.cells, &self.cells[self.hasher.mask + 1LL]
    p.features, p.updating, p.offset = features, False, offset
    visit_cells(p)
    # The prior is spread over the features of a typical row.
    cdef double share = (s.weight + 1) / max(s.feature_sum + p.length, s.weight + 1)
    p.margin = p.base = offset + base_margin(self)
    for k in range(FILTERS):
        p.prior[k] = self.tuning.prior[k] * share
        p.variances[k] *= p.prior[k]
        if self.has_intercept:
            p.margins[k] += p.intercept.mean[k]
            p.variances[k] += intercept_variance(self, p, k)
        p.opinions[k] = p.margins[k]
        if self.logistic:
            p.sureness[k] = 1 / sqrt(1 + M_PI / 8 * p.variances[k])
            p.opinions[k] = (p.base + p.margins[k]) * p.sureness[k] - p.base
        p.margin += s.blend[k] * p.opinions[k]
    p.opinions[LEVEL] = self.logistic and self.has_intercept
    p.margin += s.blend[LEVEL]
    if not isfinite(p.margin):
        refuse_overflow()
    if self.logistic:
        out[1] = sigmoid(p.margin)
        out[0] = 1 - out[1]
    else:
        out[0] = p.margin
    return 0


cdef inline double intercept_variance(SelfTuningLearner self, const Pass* p, int k) noexcept nogil:
    return INTERCEPT_SHARE * self.tuning.prior[k] * (1 - p.intercept.certainty[k])


cdef inline void learn_class(SelfTuningLearner self, Pass* p, double y, double weight,
                             double presumed) noexcept nogil:
    """The gradient is presumed × probability - y, so `presumed` = 0 gives `amend`'s part."""
    cdef double q, slope, curvature
    cdef int k
    for k in range(FILTERS):
        q = sigmoid((p.base + p.margins[k]) * p.sureness[k])
        slope, curvature = weight * (presumed * q - y), weight * q * (1 - q)
        set_gains(self, p, k, slope, curvature, presumed * curvature)
    update_filters(self, p, y * weight, presumed * weight)


cdef int learn_row(SelfTuningLearner self, const Row* row, double y, double presumed,
                   double weight, const double* served, double* out) except -1 nogil:
    """`served` are the filters' opinions when the row was shown, or NULL if that is now."""
    cdef Pass p
    cdef double margin
    cdef int k
    self.hasher.expand(row, &self.features)
    forward(self, &self.features, row.offset, &p, out)
    warm(self.hasher, row.upcoming, row.size)
    if not weight * (1 + fabs(y)) < 1e300:
        refuse_overflow()
    # The blend is judged by what was served: today's margins have seen the rows since.
    margin = p.margin
    if served != NULL:
        for k in range(FILTERS):
            margin += self.summary.blend[k] * (served[k] - p.opinions[k])
            p.opinions[k] = served[k]
    if not self.logistic:
        learn_number(self, &p, y, weight)
        return 0
    learn_class(self, &p, y, weight, presumed)
    cdef double q = out[1] if margin == p.margin else sigmoid(margin)
    update_blend(self, p.opinions, weight * (presumed * q - y), weight * q * (1 - q), presumed > 0)
    return 0


cdef inline void learn_number(SelfTuningLearner self, Pass* p, double y,
                              double weight) noexcept nogil:
    """Variances are in units of the noise, so the scale of the labels does not matter."""
    cdef Summary* s = self.summary
    cdef double scaled[LANES]
    cdef double error, precision
    cdef int k
    y = within_reach(s, y, p.base)
    if s.label_reach > 0:
        error, scaled[LEVEL] = (p.base - y) / s.label_reach, 0
        for k in range(FILTERS):
            scaled[k] = p.opinions[k] / s.label_reach
            error += s.blend[k] * scaled[k]
        s.noise += (error * error - s.noise) * max(weight / (s.weight + weight), 0.01)
        precision = weight / (s.noise + 1e-12)
        update_blend(self, scaled, precision * error, precision, True)
    # The first label only sets the mean.
    cdef double evidence = weight if s.weight > 0 or not self.has_intercept else 0
    for k in range(FILTERS):
        set_gains(self, p, k, evidence * (p.base + p.margins[k] - y), evidence, evidence)
    update_filters(self, p, y * weight, weight)


cdef inline void set_gains(SelfTuningLearner self, Pass* p, int k, double slope, double curvature,
                           double information) noexcept nogil:
    cdef double damping = 1 / (1 + curvature * p.variances[k])
    p.gain[k], p.shrink[k] = -slope * damping, information * damping
    p.relax[k] = min(information * self.tuning.forgetting[k], 0.5)


cdef inline double within_reach(Summary* s, double y, double base) noexcept nogil:
    """Pull in a label that is wildly unlike all before it. The reach grows eightfold each time."""
    cdef double distance = fabs(y - base)
    cdef double limit = s.label_reach * (LABEL_CLIP if s.weight >= UNIT_SETTLED else EARLY_CLIP)
    if distance > limit > 0:
        distance = limit
        y = base + copysign(distance, y - base)
    if distance > s.label_reach:
        s.noise *= (s.label_reach / distance) ** 2
        s.label_reach = distance
    return y


cdef inline void update_filters(SelfTuningLearner self, Pass* p, double label_weight,
                                double weight) noexcept nogil:
    cdef double variance, certainty
    cdef int k
    for k in range(FILTERS):
        if self.has_intercept:
            variance, certainty = intercept_variance(self, p, k), p.intercept.certainty[k]
            p.intercept.mean[k] += p.gain[k] * variance
            p.intercept.certainty[k] += (
                p.shrink[k] * variance * (1 - certainty) - p.relax[k] * certainty
            )
        p.gain[k] *= p.prior[k]
        p.shrink[k] *= p.prior[k]
    p.gain[UNIT] = p.shrink[UNIT] = p.relax[UNIT] = 0
    p.updating = True
    visit_cells(p)
    self.summary.weight += weight
    self.summary.label_sum += label_weight
    if p.offset:
        self.summary.offset_sum += weight * (sigmoid(p.offset) - 0.5 if self.logistic else p.offset)
    self.summary.feature_sum += weight * p.length


cdef inline void update_blend(SelfTuningLearner self, const double* margins, double slope,
                              double curvature, bint informative) noexcept nogil:
    cdef Summary* s = self.summary
    cdef double direction[LANES]
    cdef double variance = 0
    cdef int j, k
    for j in range(LANES):
        direction[j] = 0
        for k in range(LANES):
            direction[j] += s.blend_covariance[j][k] * margins[k]
        variance += direction[j] * margins[j]
    cdef double damping = 1 / (1 + max(curvature, fabs(slope) * self.logistic) * max(variance, 0.0))
    for j in range(LANES):
        s.blend[j] -= slope * damping * direction[j]
        if informative:
            for k in range(LANES):
                s.blend_covariance[j][k] -= curvature * damping * (direction[j] * direction[k])
                s.blend_covariance[j][k] += self.tuning.blend_drift * (
                    BLEND_PRIOR[k] * (j == k) - s.blend_covariance[j][k]
                )


cdef inline bint is_indicator(const Cell* cell, double x) noexcept nogil:
    """Categories only ever have the value 1, and need no unit."""
    return (bits_of(x) ^ bits_of(1)) | bits_of(cell.mean[UNIT]) == 0


cdef inline double unit_of(const Cell* cell, double x) noexcept nogil:
    if cell.mean[UNIT] != 0:
        return cell.mean[UNIT]
    return 1 if cell.certainty[0] != 0 else min(max(fabs(x), 1e-150), 1e150)


cdef inline void measure_unit(Cell* cell, double x, double unit) noexcept nogil:
    """The mean magnitude, in a way that no single value can spoil, even the first."""
    cdef double count = min(cell.certainty[UNIT] + 1, UNIT_MEMORY)
    cdef double size = max(min(fabs(x), CLIP * unit), 1e-150)
    cdef bint first_was_wild = count == 2 and size < unit / CLIP
    cdef double measured = size if first_was_wild else unit + (size - unit) / count
    cdef int k
    if count < UNIT_SETTLED and measured > unit:
        # Weights that were learned from misleadingly small values are too large.
        for k in range(FILTERS):
            cell.mean[k] *= unit / measured
    cell.mean[UNIT], cell.certainty[UNIT] = measured, count


cdef inline void measure(const Cell* cell, double x, double* terms) noexcept nogil:
    """The clipped value as the margin, the variance and the step take it, and then its unit."""
    cdef double unit = unit_of(cell, x)
    cdef double z = max(min(x / unit, CLIP), -CLIP)
    terms[0], terms[1], terms[2], terms[3] = z * unit, z * z, z / unit, unit


cdef inline void read_cells(Pass* p) noexcept nogil:
    """Leaves each feature's four terms in the scratch memory, for `update_cells`."""
    cdef const uint32_t* slots = p.features.slots
    cdef const double* values = p.features.values
    cdef double* terms = p.features.work
    cdef const Cell* table = p.table
    cdef double margins[LANES]
    cdef double variances[LANES]
    cdef double length = 0
    cdef Py_ssize_t i, size = p.features.size, indicators = 0
    cdef int k
    for i in range(size):
        if likely(is_indicator(&table[slots[i]], values[i])):
            terms[4 * i] = terms[4 * i + 1] = terms[4 * i + 2] = terms[4 * i + 3] = 1
            indicators += 1
        else:
            measure(&table[slots[i]], values[i], &terms[4 * i])
            length += terms[4 * i + 1]
    for k in range(LANES):
        margins[k] = variances[k] = 0
    for i in range(size):
        for k in range(LANES):
            margins[k] += table[slots[i]].mean[k] * terms[4 * i]
        for k in range(LANES):
            variances[k] += (1 - table[slots[i]].certainty[k]) * terms[4 * i + 1]
    for k in range(LANES):
        p.margins[k], p.variances[k] = margins[k], variances[k]
    p.length = length + indicators


cdef inline void update_cells(Pass* p, bint has_numbers) noexcept nogil:
    cdef Pass gains = p[0]  # A copy, which writes to the table cannot alias.
    cdef const uint32_t* slots = p.features.slots
    cdef const double* values = p.features.values
    cdef const double* terms = p.features.work
    cdef Cell* cell
    cdef const uint32_t* later = p.features.later
    cdef Py_ssize_t later_size = p.features.later_size
    cdef double variance, unit, squared = 1, per_unit = 1
    cdef Py_ssize_t i, size = p.features.size
    cdef int k
    for i in range(size):
        cell = &gains.table[slots[i]]
        if i < later_size:
            prefetch(&gains.table[later[i]])
        if has_numbers:
            squared, per_unit = terms[4 * i + 1], terms[4 * i + 2]
        for k in range(LANES):
            variance = 1 - cell.certainty[k]
            cell.mean[k] += gains.gain[k] * variance * per_unit
            cell.certainty[k] += (
                gains.shrink[k] * variance * variance * squared - gains.relax[k] * cell.certainty[k]
            )
    for i in range(size if has_numbers else 0):
        cell, unit = &gains.table[slots[i]], terms[4 * i + 3]
        # Two categories of one row that share a slot must not make it a number for good.
        if not is_indicator(cell, 1 if values[i] == 2 and unit == 1 else values[i]):
            measure_unit(cell, values[i], unit)


cdef inline void visit(Pass* p) noexcept nogil:
    # Spelt as constants, so that each case gets its own loop.
    if p.updating and p.has_numbers:
        update_cells(p, True)
    elif p.updating:
        update_cells(p, False)
    else:
        read_cells(p)


cdef inline void read_indicators(Pass* p) noexcept nogil:
    """`read_cells` for cells without a unit, unless a value other than 1 sets `has_numbers`."""
    cdef const uint32_t* slots = p.features.slots
    cdef Py_ssize_t i, size = p.features.size
    cdef double means[LANES]
    cdef double certainties[LANES]
    cdef int k
    p.length, p.has_numbers = size, not all_ones(p.features.values, size)
    if p.has_numbers:
        return
    for k in range(LANES):
        means[k] = certainties[k] = 0
    for i in range(size):
        for k in range(LANES):
            means[k] += p.table[slots[i]].mean[k]
            certainties[k] += p.table[slots[i]].certainty[k]
    for k in range(LANES):  # GCC would keep the means in memory for the sake of a plain copy.
        p.margins[k], p.variances[k] = means[k] + 0.0, size - certainties[k]


cdef avx2_void read_indicators_with_avx2(Pass* p) noexcept nogil:
    read_indicators(p)


cdef avx2_void visit_with_avx2(Pass* p) noexcept nogil:
    visit(p)


cdef baseline_void visit_without_avx2(Pass* p) noexcept nogil:
    visit(p)


cdef inline void visit_cells(Pass* p) noexcept nogil:
    if not p.updating:
        if AVX2:
            read_indicators_with_avx2(p)
        else:
            read_indicators(p)
        # Units are never negative, so only zeros add up to 0.
        p.has_numbers = p.has_numbers or p.margins[UNIT] != 0
        if not p.has_numbers:
            return
    if AVX2:
        visit_with_avx2(p)
    else:
        visit_without_avx2(p)
