"""A linear model that learns in mini-batches."""

from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint32_t

from _streamcore.core.batch cimport Batch, Row
from _streamcore.core.learner cimport Learner, Targets
from _streamcore.core.loss cimport Loss, check_label
from _streamcore.linear.descent cimport LinearLearner
from _streamcore.linear.features cimport MAX_FEATURES, Features, Hasher, dot, warm
from _streamcore.linear.hashed cimport refuse_overflow
from _streamcore.linear.weights cimport Weights

import numpy as np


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
        self.paces_prefetch = False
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
        cdef Features* features = &self.features
        cdef double last[2]
        check_label(self.loss, y)
        self.hasher.expand(row, features)
        cdef double margin = self.weights.margin(features)
        cdef double served = self.weights.served_margin(features, margin) + row.offset
        if not isfinite(served):
            refuse_overflow()
        self.loss.link(served, out)
        warm(self.hasher, row.upcoming, row.size)
        margin += row.offset
        if self.weights.averaged:
            self.loss.link(margin, last)
            out = last
        cdef double slope = weight * self.loss.slope(margin, y, out)
        # Stricter than a step's own check, so that the step on the sum is never refused.
        if not slope * slope * (2 + dot(features.values, features.values, features.size)) < 1e200:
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

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        return Learner.run(self, batch, start, stop, targets, out, stride, done)

    cdef int finish_batch(self) except -1 nogil:
        cdef Row total = Row(self.slots, self.slots, self.gradients, self.entries[0], 0, self.slots)
        self.adder.expand(&total, &self.features)
        self.weights.margin(&self.features)
        self.weights.descend(&self.features, 1 / self.tally.rows, self.tally.intercept_gradient)
        self.entries[0], self.tally[0] = 0, Tally(0, 0)
        return 0
