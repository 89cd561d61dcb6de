"""A weight vector under one optimizer: gather the row's cells, step them as vectors, scatter."""

from _streamcore.core.intrinsics cimport avx2_void, baseline_void, unlikely, use_avx2
from _streamcore.core.rate cimport rate_at
from _streamcore.linear cimport cells
from _streamcore.linear.cells cimport AdaGradCell, Cell, DecayingCell, FTRLCell, OGDCell
from _streamcore.linear.features cimport LANES, dot, padded
from _streamcore.linear.hashed cimport refuse_overflow

import numpy as np

from _streamcore.core.state import aligned_zeros

CELL_BYTES = {
    OGD: sizeof(OGDCell),
    ADAGRAD: sizeof(AdaGradCell),
    DECAYING_ADAGRAD: sizeof(DecayingCell),
    FTRL: sizeof(FTRLCell),
}

cdef bint AVX2 = use_avx2()
cdef double LARGEST_SQUARED_GRADIENT = 1e280
cdef double SMALLEST_SCALE = 1e-100

cdef enum Action:
    READ
    DESCEND


cdef struct Job:
    Action action
    Rule rule
    void* table
    Py_ssize_t intercept  # its index, or -1
    Features* features
    Step before, after    # around this row's L2 decay
    double slope
    double result


cdef class Weights(Stateful):
    def __init__(self, Rule rule, Py_ssize_t slots, Rate rate, bint intercept=True,
                 double beta=0, double l1=0, double l2=0):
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

    cdef double margin(self, Features* features) noexcept nogil:
        cdef Job job
        prepare(self, &job, READ, features)
        perform(&job)
        return job.result

    cdef int descend(self, Features* features, double slope) except -1 nogil:
        cdef double squares = 1 + dot(features.values, features.values, features.size)
        if unlikely(not slope * slope * squares < LARGEST_SQUARED_GRADIENT):
            refuse_overflow()
        cdef Job job
        cdef Py_ssize_t i
        prepare(self, &job, DESCEND, features)
        self.steps[0] += 1
        job.slope = slope
        job.after.rate = rate_at(&self.rate, self.steps[0])
        if self.rule == DECAYING_ADAGRAD:
            self.decay[1] += job.after.rate
        elif self.rule == OGD and self.step.l2 > 0:
            # A rate above 1/λ would flip the weights; the most that L2 can do is to clear them.
            job.after.scale *= max(1 - job.after.rate * self.step.l2, 0.0)
            if job.after.scale < SMALLEST_SCALE:
                for i in range(self.slots):
                    if self.cells[i] != 0:  # Untouched pages stay unmapped.
                        self.cells[i] *= job.after.scale
                job.after.scale = 1
                job.action = READ
                perform(&job)
                job.action = DESCEND
            self.decay[0] = job.after.scale
        perform(&job)
        return 0

    def to_array(self):
        """Every slot's weight, then the intercept."""
        cdef double[::1] weights = np.zeros(self.slots + 1)
        cdef double work[LANES * 8]
        cdef double values[LANES]
        cdef unsigned int slot
        cdef Features one
        values[:] = [1, 0, 0, 0]
        one.slots, one.values, one.work, one.size = &slot, values, work, 0
        weights[self.slots] = self.margin(&one)
        one.size = 1
        for slot in range(self.slots):
            self.margin(&one)
            weights[slot] = work[0] + 0.0
        return np.asarray(weights)


cdef inline void prepare(Weights self, Job* job, Action action, Features* features) noexcept nogil:
    job.action, job.rule, job.table, job.features = action, self.rule, self.cells, features
    job.intercept = self.slots if self.has_intercept else -1
    job.before = self.step
    job.before.scale, job.before.elapsed = self.decay[0], self.decay[1]
    job.after = job.before


cdef inline void work_on(Cell* table, Job* job) noexcept nogil:
    cdef Features features = job.features[0]
    cdef Py_ssize_t i, size = features.size, whole = padded(size)
    cdef double* weights = features.work
    cdef Cell* gathered = <Cell*> (features.work + whole)
    cdef Step step = job.before if job.action == READ else job.after
    cdef Step unpenalised = Step(step.rate, step.beta, 0, 0, 1, step.elapsed)
    cdef double slope = job.slope, intercept = 0
    if job.intercept >= 0:
        intercept = cells.weight_of(&table[job.intercept], &unpenalised)

    if job.action == READ:
        for i in range(size):
            gathered[i] = table[features.slots[i]]
        for i in range(size, whole):
            gathered[i] = gathered[0]  # Its value is 0, and it is never scattered.
        for i in range(whole):
            weights[i] = cells.weight_of(&gathered[i], &step)
        job.result = dot(weights, features.values, size) + intercept
    else:
        for i in range(whole):
            cells.descend(&gathered[i], weights[i], slope * features.values[i], &step)
        for i in range(size):
            table[features.slots[i]] = gathered[i]
        if job.intercept >= 0:
            cells.descend(&table[job.intercept], intercept, slope, &unpenalised)


cdef inline void work(Job* job) noexcept nogil:
    if job.rule == OGD:
        work_on(<OGDCell*> job.table, job)
    elif job.rule == ADAGRAD:
        work_on(<AdaGradCell*> job.table, job)
    elif job.rule == DECAYING_ADAGRAD:
        work_on(<DecayingCell*> job.table, job)
    else:
        work_on(<FTRLCell*> job.table, job)


cdef avx2_void work_with_avx2(Job* job) noexcept nogil:
    work(job)


cdef baseline_void work_without_avx2(Job* job) noexcept nogil:
    work(job)


cdef inline void perform(Job* job) noexcept nogil:
    if AVX2:
        work_with_avx2(job)
    else:
        work_without_avx2(job)
