"""A linear model: any loss under any optimizer, row by row or in mini-batches."""

from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from _streamcore.core.batch cimport Row
from _streamcore.core.intrinsics cimport unlikely
from _streamcore.core.loss cimport LogLoss, Loss, check_label
from _streamcore.linear.features cimport LANES, MAX_FEATURES, Features, Hasher, dot, warm
from _streamcore.linear.hashed cimport HashedLearner, refuse_overflow
from _streamcore.linear.weights cimport OGD, Weights, counts_from_zero, next_rate

import numpy as np

cdef double SPREAD_MEMORY = 100  # rows
cdef double ERROR_CLIP = 4       # an error counts for at most this many spreads
cdef double SLOPE_CLIP = 1000


cdef class LinearLearner(HashedLearner):
    cdef Weights weights
    cdef Loss loss

    def __init__(self, Hasher hasher not None, Loss loss not None, Weights weights not None):
        super().__init__(hasher)
        if weights.slots <= hasher.mask:
            raise ValueError("the table is smaller than the hasher's range")
        self.loss, self.outputs = loss, loss.outputs
        self.can_amend = isinstance(loss, LogLoss)
        hasher.merges = type(self) is not LinearLearner or weights.rule != OGD or weights.averaged
        self.weights = self.children["weights"] = weights
        self.bind()

    cpdef bind(self):
        self.hasher.table = <const char*> self.weights.cells
        self.hasher.bytes_per_slot = self.weights.cell_size * sizeof(double)

    def to_array(self):
        return self.weights.to_array()

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        cdef double margin = self.weights.served_margin(features, self.weights.margin(features))
        return link(self, margin + offset, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double margin
        begin_step(self, row, y, &margin, out)
        return self.weights.descend(&self.features, weight * slope_at(self, margin, y, out), 1)

    cdef int amend(self, const Row* row, double weight, const double* memo) except -1 nogil:
        self.hasher.expand(row, &self.features)
        self.weights.margin(&self.features)
        warm(self.hasher, row.upcoming, row.size)
        return self.weights.descend(&self.features, -weight, 1)


cdef class ImplicitLearner(LinearLearner):
    """Each step uses the gradient at its own end, so that no rate can overshoot."""

    def __init__(self, Hasher hasher, Loss loss, Weights weights):
        super().__init__(hasher, loss, weights)
        self.can_amend = False

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double margin, rate = next_rate(self.weights)
        begin_step(self, row, y, &margin, out)
        cdef double reach = weight * rate * squared_length(self)
        if not isfinite(reach):
            refuse_overflow()
        if self.weights.step.l2 > 0:
            margin -= rate * self.weights.step.l2 * dot(
                self.features.work, self.features.values, self.features.size
            )
        return self.weights.descend(
            &self.features, weight * self.loss.implicit_slope(margin, y, reach), 1
        )


cdef class MistakeLearner(LinearLearner):
    """Does no work on rows without loss. With `normalise`, all other steps have one length."""

    cdef bint normalise

    def __init__(self, Hasher hasher, Loss loss, Weights weights, bint normalise):
        super().__init__(hasher, loss, weights)
        self.normalise, self.can_amend = normalise, False

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double margin
        begin_step(self, row, y, &margin, out)
        cdef double slope = weight * slope_at(self, margin, y, out)
        if slope == 0:
            return 0
        if self.normalise:
            slope /= sqrt(max(squared_length(self), 1e-300))
        return self.weights.descend(&self.features, slope, 1)


cdef struct Scales:
    double rows
    double length  # the mean of the rows' squared lengths
    double spread  # the recent mean of the absolute errors
    double reach   # the same, had the model never moved from its base
    double base    # the margin of the first labels' median
    double first_labels[3]


cdef class ScaleFreeLearner(LinearLearner):
    """Scales the rate to the rows' length and the errors' size. Expects numbers of unit size."""

    cdef Scales* scales
    cdef double rate

    def __init__(self, Hasher hasher, Loss loss, Weights weights not None):
        self.arrays = {"scales": np.zeros(sizeof(Scales) // sizeof(double))}
        super().__init__(hasher, loss, weights)
        self.rate, self.can_amend = weights.rate.scale, False

    cpdef bind(self):
        LinearLearner.bind(self)
        self.scales = <Scales*> self.view("scales", np.float64, (sizeof(Scales) // sizeof(double),))

    def to_array(self):
        weights = LinearLearner.to_array(self)
        weights[self.weights.slots] += self.scales.base
        return weights

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        return LinearLearner.predict_features(self, features, offset + self.scales.base, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef Scales s = self.scales[0]  # A copy, so that a refused row leaves no trace.
        cdef Row based = row[0]
        based.offset += s.base
        cdef double margin, slope = 0
        begin_step(self, &based, y, &margin, out)
        cdef double unmoved[2]
        s.rows += 1
        s.length += (squared_length(self) - s.length) / s.rows
        if s.rows <= 3 and self.weights.has_intercept and self.outputs == 1 and row.offset == 0:
            s.base = self.loss.margin_of(median_so_far(&s, y))
        else:
            self.loss.link(based.offset, unmoved)
            track(&s.spread, out[0] - y, s.rows)
            track(&s.reach, unmoved[0] - y, s.rows)
            if s.spread > 0:
                slope = self.loss.relative_slope(margin, y, out, s.spread)
        # Without the cap, errors that large steps cause would make the steps larger still.
        cdef double unit = self.loss.margin_unit(min(s.spread, s.reach))
        self.weights.rate.scale = self.rate * unit / sqrt(s.length or 1)
        self.weights.descend(&self.features, weight * max(min(slope, SLOPE_CLIP), -SLOPE_CLIP), 1)
        self.scales[0] = s
        return 0


cdef inline void track(double* spread, double error, double rows) noexcept nogil:
    cdef double size = min(fabs(error), 1e100), old = spread[0] or size
    spread[0] = old + (min(size, ERROR_CLIP * old) - old) / min(rows, SPREAD_MEMORY)


cdef inline double median_so_far(Scales* s, double y) noexcept nogil:
    cdef double* first = s.first_labels
    first[0], first[1], first[2] = y, first[0], first[1]
    if s.rows < 3:
        return y
    return max(min(first[0], first[1]), min(max(first[0], first[1]), first[2]))


cdef struct Tally:
    double rows
    double intercept_gradient


cdef class MiniBatchLearner(LinearLearner):
    """One step along the mean gradient of every `size` rows."""

    cdef Py_ssize_t size, capacity
    cdef Hasher adder  # has no crosses, and only adds up the entries that share a slot
    cdef Tally* tally
    cdef int64_t* entries
    cdef uint32_t* slots
    cdef double* gradients

    def __init__(self, Hasher hasher not None, Loss loss, Weights weights, Py_ssize_t size):
        self.size, self.adder = size, Hasher(int(hasher.mask).bit_length())
        self.arrays = {
            "tally": np.zeros(2),
            "entries": np.zeros(1, np.int64),
            "slots": np.zeros(64, np.uint32),
            "gradients": np.zeros(64),
        }
        super().__init__(hasher, loss, weights)
        self.can_amend = False

    cpdef bind(self):
        LinearLearner.bind(self)
        self.tally = <Tally*> self.view("tally", np.float64, (2,))
        self.entries = <int64_t*> self.view("entries", np.int64, (1,))
        self.slots = <uint32_t*> self.view("slots", np.uint32, (-1,))
        self.capacity = len(self.arrays["slots"])
        self.gradients = <double*> self.view("gradients", np.float64, (self.capacity,))
        if not 0 <= self.entries[0] <= min(self.capacity, <Py_ssize_t> MAX_FEATURES):
            raise ValueError("the mini-batch has more entries than it has room for")

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double margin
        begin_step(self, row, y, &margin, out)
        cdef double slope = weight * slope_at(self, margin, y, out)
        # Stricter than a step's own check, so that the step on the sum is never refused.
        if not slope * slope * (1 + squared_length(self)) < 1e200:
            refuse_overflow()
        if self.entries[0] + self.features.size > MAX_FEATURES:
            self.finish_batch()
            self.hasher.expand(row, &self.features)
        cdef Py_ssize_t i, start = self.entries[0], stop = start + self.features.size
        if stop > self.capacity:
            with gil:
                self.resize("slots", 2 * stop)
                self.resize("gradients", 2 * stop)
                self.bind()
        for i in range(self.features.size):
            self.slots[start + i] = self.features.slots[i]
            self.gradients[start + i] = slope * self.features.values[i]
        self.entries[0] = stop
        self.tally.rows += 1
        self.tally.intercept_gradient += slope
        return self.finish_batch() if self.tally.rows >= self.size else 0

    cdef int finish_batch(self) except -1 nogil:
        cdef Row total = Row(self.slots, self.slots, self.gradients, self.entries[0], 0, self.slots)
        self.adder.expand(&total, &self.features)
        self.weights.margin(&self.features)
        self.weights.descend(&self.features, 1 / self.tally.rows, self.tally.intercept_gradient)
        self.entries[0], self.tally[0] = 0, Tally(0, 0)
        return 0


cdef inline double squared_length(LinearLearner self) noexcept nogil:
    cdef Features* features = &self.features
    return self.weights.has_intercept + dot(features.values, features.values, features.size)


cdef inline bint copy_dense_row(LinearLearner self, const Row* row) noexcept nogil:
    """Do what `expand` would, if the row is dense and full, and so needs no hashing."""
    cdef Features* features = &self.features
    cdef const double* source = row.values
    cdef double* values = features.values
    cdef Py_ssize_t i, size = row.size
    cdef double gap = 0
    if (
        not counts_from_zero(row.keys, size)
        or self.hasher.cross_count
        or size >= features.capacity
        or size - 1 > self.hasher.mask
    ):
        return False
    for i in range(size):
        values[i] = source[i]
        gap = gap if fabs(source[i]) > 0 else 1
    memset(values + size, 0, LANES * sizeof(double))
    memcpy(features.slots, row.keys, size * sizeof(uint32_t))
    features.size = size
    return gap == 0


cdef inline int begin_step(LinearLearner self, const Row* row, double y, double* margin,
                           double* out) except -1 nogil:
    """Expand the row, and write its margin at the last weights and its prediction."""
    if unlikely(y < self.loss.lowest_label):
        check_label(self.loss, y)
    cdef bint dense = copy_dense_row(self, row)
    if not dense:
        self.hasher.expand(row, &self.features)
    cdef double served = self.weights.margin(&self.features)
    margin[0] = served + row.offset
    if unlikely(self.weights.averaged):
        served = self.weights.served_margin(&self.features, served)
    link(self, served + row.offset, out)
    if not dense:  # Here the prefetches overlap the wait for the loss.
        warm(self.hasher, row.upcoming, row.size)
    return 0


cdef inline double slope_at(LinearLearner self, double margin, double y,
                            const double* out) noexcept nogil:
    """With averaging, `out` is not the prediction of this margin."""
    cdef double last[2]
    if unlikely(self.weights.averaged):
        self.loss.link(margin, last)
        out = last
    return self.loss.slope(margin, y, out)


cdef inline int link(LinearLearner self, double margin, double* out) except -1 nogil:
    if unlikely(not isfinite(margin)):
        refuse_overflow()
    self.loss.link(margin, out)
    return 0
