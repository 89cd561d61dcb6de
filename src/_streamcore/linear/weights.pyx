"""A weight vector under one optimizer: gather the row's cells, step them as vectors, scatter."""

from libc.string cimport memcpy

from _streamcore.core.intrinsics cimport avx2_void, baseline_void, unlikely, use_avx2
from _streamcore.linear cimport cells
from _streamcore.linear.cells cimport (
    AdaGradCell, AdamCell, Cell, DecayingCell, FTRLCell, OGDCell, RMSPropCell,
)
from _streamcore.linear.features cimport LANES, dot, padded
from _streamcore.linear.hashed cimport refuse_overflow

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
cdef double LARGEST_SQUARED_GRADIENT = 1e280
cdef double SMALLEST_SCALE = 1e-100

cdef enum Action:
    READ
    DESCEND
    REFUSED  # what DESCEND becomes if the gradient is too large


cdef struct Job:
    Action action
    Rule rule
    void* table
    Py_ssize_t intercept  # its index, or -1
    Features* features
    Step step
    const Memory* memory
    double slope, constant
    double result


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
        cdef Job job
        prepare(self, &job, READ, features)
        perform(&job)
        return job.result

    cdef int descend(self, Features* features, double slope, double constant) except -1 nogil:
        cdef Job job
        prepare(self, &job, DESCEND, features)
        job.slope, job.constant = slope, constant
        job.step.rate = next_rate(self)
        if self.rule == OGD and self.step.l2 > 0:
            # A rate above 1/λ would flip the weights; the most that L2 can do is to clear them.
            job.step.scale *= max(1 - job.step.rate * self.step.l2, 0.0)
            if job.step.scale < SMALLEST_SCALE:
                check_gradient(features, slope, constant)
                self.decay[0], job.step.scale = job.step.scale, 1
                self.fold_scale()
                self.margin(features)
        perform(&job)
        if unlikely(job.action == REFUSED):
            refuse_overflow()
        self.steps[0] += 1
        self.decay[0] = job.step.scale
        if self.rule == DECAYING_ADAGRAD:
            self.decay[1] += job.step.rate
        return 0

    cdef double served_margin(self, Features* features, double margin) noexcept nogil:
        return margin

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
        one.slots, one.values, one.work, one.size = &slot, values, work, 0
        weights[self.slots] = self.margin(&one)
        one.size = 1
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

    cdef double* lags
    cdef double* clock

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

    cdef double served_margin(self, Features* features, double margin) noexcept nogil:
        cdef double lag = self.lags[self.slots], steps = max(self.steps[0], 1)
        cdef Py_ssize_t i
        for i in range(features.size):
            lag += self.lags[features.slots[i]] * features.values[i]
        return margin - lag / steps + (self.clock[0] / self.decay[0] / steps - 1) * dot(
            features.work, features.values, features.size
        )

    cdef int descend(self, Features* features, double slope, double constant) except -1 nogil:
        check_gradient(features, slope, constant)
        # Folding early bounds the cancellation in clock × v - lag.
        if self.rule == OGD and self.decay[0] * (1 - next_rate(self) * self.step.l2) < 1e-5:
            self.fold_scale()
            self.margin(features)
        self.add_to_lags(features, -1, self.steps[0])
        Weights.descend(self, features, slope, constant)
        self.margin(features)
        self.add_to_lags(features, 1, self.steps[0] - 1)
        self.clock[0] += self.decay[0]
        return 0

    cdef void add_to_lags(self, Features* features, double sign, double steps) noexcept nogil:
        cdef double factor = sign * self.clock[0] / self.decay[0]
        cdef Features none = features[0]
        cdef Py_ssize_t i
        for i in range(features.size):
            self.lags[features.slots[i]] += factor * features.work[i]
        none.size = 0
        self.lags[self.slots] += sign * steps * self.margin(&none)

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


cdef inline bint overflows(const Features* features, double slope, double constant) noexcept nogil:
    cdef double squares = constant * constant + dot(features.values, features.values, features.size)
    return not slope * slope * squares < LARGEST_SQUARED_GRADIENT


cdef int check_gradient(const Features* features, double slope, double constant) except -1 nogil:
    if overflows(features, slope, constant):
        refuse_overflow()
    return 0


cdef inline void prepare(Weights self, Job* job, Action action, Features* features) noexcept nogil:
    job.action, job.rule, job.table, job.features = action, self.rule, self.cells, features
    job.intercept = self.slots if self.has_intercept else -1
    job.step, job.memory = self.step, &self.memory
    job.step.scale, job.step.elapsed = self.decay[0], self.decay[1]


cdef inline void work_on(Cell* table, Job* job) noexcept nogil:
    cdef Features features = job.features[0]
    cdef Py_ssize_t i, size = features.size, whole = padded(size)
    cdef double* weights = features.work
    cdef Cell* gathered = <Cell*> (features.work + whole)
    cdef Step step = job.step
    cdef Step unpenalised = Step(step.rate, step.beta, 0, 0, 1, step.elapsed)
    cdef bint contiguous = size >= 32 and counts_from_zero(features.slots, size)
    cdef Memory memory = job.memory[0]
    cdef double slope = job.slope, intercept = 0
    if job.intercept >= 0:
        intercept = cells.weight_of(&table[job.intercept], &unpenalised)

    if Cell is OGDCell and not contiguous:
        # Too little arithmetic to repay gathering, and in place a slot may even repeat.
        if job.action == READ:
            for i in range(whole):
                weights[i] = cells.weight_of(&table[features.slots[min(i, size - 1)]], &step)
        else:
            for i in range(size):
                cells.descend(&table[features.slots[i]], 0, slope * features.values[i], &step,
                              memory)
    elif job.action == READ:
        if contiguous:
            memcpy(gathered, table, size * sizeof(Cell))
        else:
            for i in range(size // 2):  # In pairs, which halves the loop's own cost.
                gathered[2 * i] = table[features.slots[2 * i]]
                gathered[2 * i + 1] = table[features.slots[2 * i + 1]]
        for i in range(size & -2, whole):  # Padding has the value 0, and is never scattered.
            gathered[i] = table[features.slots[size - 1]]
        for i in range(whole):
            weights[i] = cells.weight_of(&gathered[i], &step)
    else:
        for i in range(whole):
            cells.descend(&gathered[i], weights[i], slope * features.values[i], &step, memory)
        if contiguous:
            memcpy(table, gathered, size * sizeof(Cell))
        else:
            for i in range(size // 2):
                table[features.slots[2 * i]] = gathered[2 * i]
                table[features.slots[2 * i + 1]] = gathered[2 * i + 1]
        if size % 2:
            table[features.slots[size - 1]] = gathered[size - 1]

    if job.action == READ:
        job.result = dot(weights, features.values, size) + intercept
    elif job.intercept >= 0:
        cells.descend(&table[job.intercept], intercept, slope * job.constant, &unpenalised, memory)


cdef inline void work(Job* job) noexcept nogil:
    if job.action == DESCEND and unlikely(overflows(job.features, job.slope, job.constant)):
        job.action = REFUSED
    elif job.rule == OGD:
        work_on(<OGDCell*> job.table, job)
    elif job.rule == ADAGRAD:
        work_on(<AdaGradCell*> job.table, job)
    elif job.rule == DECAYING_ADAGRAD:
        work_on(<DecayingCell*> job.table, job)
    elif job.rule == FTRL:
        work_on(<FTRLCell*> job.table, job)
    elif job.rule == RMSPROP:
        work_on(<RMSPropCell*> job.table, job)
    else:
        work_on(<AdamCell*> job.table, job)


cdef avx2_void work_with_avx2(Job* job) noexcept nogil:
    work(job)


cdef baseline_void work_without_avx2(Job* job) noexcept nogil:
    work(job)


cdef inline void perform(Job* job) noexcept nogil:
    if AVX2:
        work_with_avx2(job)
    else:
        work_without_avx2(job)
