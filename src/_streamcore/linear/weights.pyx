"""A weight vector under one optimizer. Its arithmetic is in stepping.pxd."""

from _streamcore.core.intrinsics cimport avx2_void, baseline_void, unlikely, use_avx2
from _streamcore.linear cimport cells
from _streamcore.linear.cells cimport (
    AdaGradCell, AdamCell, Cell, DecayingCell, FTRLCell, OGDCell, RMSPropCell,
)
from _streamcore.linear.features cimport LANES, padded
from _streamcore.linear.hashed cimport refuse_overflow
from _streamcore.linear.stepping cimport (
    Entries, current_step, entries_of, mean_margin, read_margin, take_step,
)

import numpy as np

from _streamcore.core.state import aligned_zeros

CELL_BYTES = {
    OGD: sizeof(OGDCell),
    ADAGRAD: sizeof(AdaGradCell),
    DECAYING_ADAGRAD: sizeof(DecayingCell),
    FTRL: sizeof(FTRLCell),
    RMSPROP: sizeof(RMSPropCell),
    ADAM: sizeof(AdamCell),
}

cdef bint AVX2 = use_avx2()


cdef struct Job:
    bint descends  # cleared if the gradient is too large
    Entries entries
    double slope, constant


cdef class Weights(Stateful):
    def __init__(self, Rule rule, Py_ssize_t slots, Rate rate, bint intercept=True,
                 double beta=0, double l1=0, double l2=0, memory=(0, 0), bint implicit=False):
        self.memory, self.implicit = Memory(memory[0], memory[1]), implicit
        self.rule, self.slots, self.rate, self.has_intercept = rule, slots, rate, intercept
        self.step = Step(rate.scale, beta, l1, l2, 1, 0)
        self.cell_size = CELL_BYTES[rule] // sizeof(double)
        self.arrays = {
            "cells": aligned_zeros((slots + 1, self.cell_size)),
            "steps": np.zeros(1, np.int64),
            "decay": np.array([1.0, 0.0]),
        }
        self.bind()

    cpdef bind(self):
        self.cells = <double*> self.view("cells", np.float64, (self.slots + 1, self.cell_size))
        self.steps = <int64_t*> self.view("steps", np.int64, (1,))
        self.decay = <double*> self.view("decay", np.float64, (2,))
        if not 0 <= self.steps[0] < 2**62:
            raise ValueError("the count of steps is out of range")

    cdef double margin(self, Features* features) noexcept nogil:
        cdef Job job = Job(False, entries_of(features), 0, 0)
        perform(self, &job)
        return job.entries.product + job.entries.intercept

    cdef double served_margin(self, Features* features, double margin) noexcept nogil:
        if not self.averaged:
            return margin
        cdef Job job = Job(False, entries_of(features), 0, 0)
        perform(self, &job)
        return mean_margin(self, &job.entries)

    cdef int descend(self, Features* features, double slope, double constant) except -1 nogil:
        cdef Job job = Job(True, entries_of(features), slope, constant)
        job.entries.moderate, job.entries.intercept = False, intercept_of(self)
        perform(self, &job)
        if unlikely(not job.descends):
            refuse_overflow()
        return 0

    cdef void fold_scale(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.slots):
            if self.cells[i] != 0:  # Untouched pages stay unmapped.
                self.cells[i] *= self.decay[0]
        self.decay[0] = 1

    def to_array(self):
        """Every slot's weight, then the intercept."""
        cdef double[::1] weights = np.zeros(self.slots + 1)
        cdef double work[LANES * 8]
        cdef double values[LANES]
        cdef unsigned int slot
        cdef Features one
        values[:] = [1, 0, 0, 0]
        one.slots, one.values, one.work, one.size, one.moderate = &slot, values, work, 1, True
        one.later, one.later_size = NULL, 0
        weights[self.slots] = intercept_of(self)
        for slot in range(self.slots):
            self.margin(&one)
            weights[slot] = work[0] + 0.0
        return np.asarray(weights)


cdef class AveragedWeights(Weights):
    """Serves the mean of the iterates of `plain`, whose place it takes (Polyak and Juditsky 1992).

    A weight is scale × v, where the scale is 1 except under OGD's L2. With `clock` the sum of the
    scales so far, the sum of a weight's iterates is clock × v - lag. The lag changes only when v
    does, so a step costs nothing for the features that its row lacks.
    """

    def __init__(self, Weights plain not None):
        if plain.rule == DECAYING_ADAGRAD:
            raise ValueError("average does not go with AdaGrad's l2; use OGD or FTRL for both")
        self.rule, self.rate, self.step = plain.rule, plain.rate, plain.step
        self.slots, self.cell_size, self.memory = plain.slots, plain.cell_size, plain.memory
        self.has_intercept, self.implicit, self.averaged = plain.has_intercept, plain.implicit, True
        self.arrays = plain.arrays | {"lags": np.zeros(self.slots + 1), "clock": np.zeros(1)}
        self.bind()

    cpdef bind(self):
        Weights.bind(self)
        self.lags = <double*> self.view("lags", np.float64, (self.slots + 1,))
        self.clock = <double*> self.view("clock", np.float64, (1,))

    cdef void fold_scale(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.slots):
            if self.cells[i] != 0:
                self.lags[i] -= self.clock[0] * self.cells[i]
        self.clock[0] = 0
        Weights.fold_scale(self)

    def to_array(self):
        last, steps = Weights.to_array(self), max(self.steps[0], 1)
        last[:self.slots] *= self.clock[0] / self.decay[0] / steps
        return last - self.arrays["lags"] / steps


cdef double intercept_of(Weights self) noexcept nogil:
    cdef Job job = Job(False, Entries(False, True, NULL, NULL, 0, NULL, 0, 0, NULL, 0), 0, 0)
    perform(self, &job)
    return job.entries.intercept


cdef inline void work_on(Weights self, Cell* table, Job* job) noexcept nogil:
    cdef Entries x = job.entries
    cdef Step step = current_step(self)
    cdef Py_ssize_t i
    x.dense = False
    if job.descends:
        job.descends = take_step(self, table, &x, job.slope, job.constant)
        return
    read_margin(self, table, &x)
    job.entries = x
    if Cell is OGDCell:
        for i in range(padded(x.size)):
            x.work[i] = cells.weight_of(&table[x.slots[min(i, x.size - 1)]], &step)


cdef inline void work(Weights self, Job* job) noexcept nogil:
    if self.rule == OGD:
        work_on(self, <OGDCell*> self.cells, job)
    elif self.rule == ADAGRAD:
        work_on(self, <AdaGradCell*> self.cells, job)
    elif self.rule == DECAYING_ADAGRAD:
        work_on(self, <DecayingCell*> self.cells, job)
    elif self.rule == FTRL:
        work_on(self, <FTRLCell*> self.cells, job)
    elif self.rule == RMSPROP:
        work_on(self, <RMSPropCell*> self.cells, job)
    else:
        work_on(self, <AdamCell*> self.cells, job)


cdef avx2_void work_with_avx2(Weights self, Job* job) noexcept nogil:
    work(self, job)


cdef baseline_void work_without_avx2(Weights self, Job* job) noexcept nogil:
    work(self, job)


cdef inline void perform(Weights self, Job* job) noexcept nogil:
    if AVX2:
        work_with_avx2(self, job)
    else:
        work_without_avx2(self, job)
