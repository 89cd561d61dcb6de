# The two halves of a step, reading a row's margin and descending, for any optimizer's cell. They
# are inline so that a learner's loop over rows can be specialised as a whole.
#
# A dense row has the slots 0, 1, 2 and so on, and is worked on where it lies, without padding.
# Any other row's cells are gathered, stepped as vectors and scattered. Both ways round alike.

from libc.math cimport fabs
from libc.stdint cimport uint32_t

from _streamcore.core.intrinsics cimport prefetch, unlikely
from _streamcore.linear cimport cells
from _streamcore.linear.cells cimport (
    AdaGradCell, Cell, DecayingCell, FTRLCell, Memory, OGDCell, Step,
)
from _streamcore.linear.features cimport LANES, MODERATE, Features, dot, dot_unpadded, padded
from _streamcore.linear.weights cimport Weights, next_rate


cdef struct Entries:
    bint dense
    bint moderate  # as in `Features`
    const uint32_t* slots
    const double* values
    Py_ssize_t size
    double* work
    # What `read_margin` found. The margin is their sum.
    double product
    double intercept
    const uint32_t* later  # as in `Features`
    Py_ssize_t later_size


cdef inline Entries entries_of(const Features* features) noexcept nogil:
    return Entries(
        False, features.moderate, features.slots, features.values, features.size, features.work,
        0, 0, features.later, features.later_size,
    )


cdef inline Py_ssize_t slot_of(const Entries* x, Py_ssize_t i) noexcept nogil:
    return i if x.dense else x.slots[i]


cdef inline double sum_of_squares(const Entries* x) noexcept nogil:
    if x.dense:
        return dot_unpadded(x.values, x.values, x.size)
    return dot(x.values, x.values, x.size)


cdef inline double dot_with_table(const double* table, const Entries* x) noexcept nogil:
    if x.dense:
        return dot_unpadded(table, x.values, x.size)
    cdef double sums[LANES]
    cdef Py_ssize_t i, block, lane, blocks = <size_t> x.size // LANES
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(blocks):
        for lane in range(LANES):
            i = block * LANES + lane
            sums[lane] += table[x.slots[i]] * x.values[i]
    for lane in range(LANES - 1):
        i = blocks * LANES + lane
        if i < x.size:
            sums[lane] += table[x.slots[i]] * x.values[i]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline Step current_step(Weights self) noexcept nogil:
    return Step(
        self.step.rate, self.step.beta, self.step.l1, self.step.l2, self.decay[0], self.decay[1]
    )


cdef inline Step unpenalised(const Step* step) noexcept nogil:
    return Step(step.rate, step.beta, 0, 0, 1, step.elapsed)


cdef inline double read_margin(Weights self, Cell* table, Entries* x) noexcept nogil:
    """Leaves in `x.work` the weights, and after them the gathered cells. OGD needs neither."""
    cdef Py_ssize_t i, size = x.size, whole = padded(size)
    cdef double* weights = x.work
    cdef Cell* gathered = <Cell*> (x.work + whole)
    cdef Step step = current_step(self), free = unpenalised(&step)
    x.intercept = cells.weight_of(&table[self.slots], &free) if self.has_intercept else 0
    if Cell is OGDCell:
        x.product = step.scale * dot_with_table(<double*> table, x)
    elif x.dense:
        for i in range(size):
            weights[i] = cells.weight_of(&table[i], &step)
        x.product = dot_unpadded(weights, x.values, size)
    else:
        for i in range(size // 2):  # In pairs, which halves the loop's own cost.
            gathered[2 * i] = table[x.slots[2 * i]]
            gathered[2 * i + 1] = table[x.slots[2 * i + 1]]
        for i in range(size & -2, whole):  # Padding has the value 0, and is never scattered.
            gathered[i] = table[x.slots[size - 1]]
        for i in range(whole):
            weights[i] = cells.weight_of(&gathered[i], &step)
        x.product = dot(weights, x.values, size)
    return x.product + x.intercept


cdef inline double mean_margin(Weights self, const Entries* x) noexcept nogil:
    """The margin of `AveragedWeights`' mean iterate, after `read_margin`."""
    cdef double lag = self.lags[self.slots] + dot_with_table(self.lags, x)
    cdef double steps = max(self.steps[0], 1)
    return x.intercept - lag / steps + self.clock[0] / self.decay[0] / steps * x.product


cdef inline bint overflows(const Entries* x, double slope, double constant) noexcept nogil:
    if x.moderate and fabs(slope) < MODERATE and fabs(constant) < MODERATE:
        return False
    return not slope * slope * (constant * constant + sum_of_squares(x)) < 1e280


cdef inline bint take_step(Weights self, Cell* table, const Entries* x, double slope,
                           double constant) noexcept nogil:
    """`Weights.descend`, after `read_margin`. If it would overflow, do nothing and return False."""
    cdef bint moves = True
    if Cell is OGDCell or Cell is AdaGradCell or Cell is FTRLCell:
        moves = slope != 0
    if moves and unlikely(overflows(x, slope, constant)):
        return False
    cdef double rate = next_rate(self)
    if Cell is OGDCell and self.step.l2 > 0:
        # A rate above 1/λ would flip the weights; the most that L2 can do is to clear them.
        self.decay[0] *= max(1 - rate * self.step.l2, 0.0)
        # Folding early bounds the cancellation in an average's clock × v - lag.
        if unlikely(self.decay[0] < (1e-5 if self.averaged else 1e-100)):
            self.fold_scale()
    cdef Step step = current_step(self)
    step.rate = rate
    if moves:
        move_cells(self, table, x, slope, step)
        if self.has_intercept:
            move_intercept(self, table, x.intercept, slope * constant, unpenalised(&step))
    self.steps[0] += 1
    if Cell is DecayingCell:
        self.decay[1] += rate
    if unlikely(self.averaged):
        self.clock[0] += step.scale
    return True


cdef inline void move_cells(Weights self, Cell* table, const Entries* x, double slope,
                            Step step) noexcept nogil:
    cdef Py_ssize_t i, size = x.size, whole = padded(size)
    cdef const double* weights = x.work
    cdef Cell* gathered = <Cell*> (x.work + whole)
    cdef Cell* cell
    cdef Memory memory = self.memory
    cdef Step unscaled = step
    cdef double clock, before
    cdef Py_ssize_t first, block
    cdef double* lags = self.lags
    if unlikely(self.averaged):
        clock, unscaled.scale = self.clock[0], 1
        for i in range(size):
            cell = &table[slot_of(x, i)]
            before = cells.weight_of(cell, &unscaled)
            cells.descend(cell, before, slope * x.values[i], &step, memory)
            lags[slot_of(x, i)] += clock * (cells.weight_of(cell, &unscaled) - before)
    elif Cell is OGDCell or x.dense:
        # OGD has too little arithmetic to repay gathering, and in place a slot may even repeat.
        for i in range(size):
            cells.descend(&table[slot_of(x, i)], weights[i], slope * x.values[i], &step, memory)
    else:
        first = min(whole, x.later_size) & -8
        for block in range(first >> 3):  # The divisions leave the memory idle.
            for i in range(8):
                prefetch(&table[x.later[8 * block + i]])
            for i in range(8 * block, 8 * block + 8):
                cells.descend(&gathered[i], weights[i], slope * x.values[i], &step, memory)
        for i in range(first, x.later_size):
            prefetch(&table[x.later[i]])
        for i in range(first, whole):
            cells.descend(&gathered[i], weights[i], slope * x.values[i], &step, memory)
        for i in range(size // 2):
            table[x.slots[2 * i]] = gathered[2 * i]
            table[x.slots[2 * i + 1]] = gathered[2 * i + 1]
        if size % 2:
            table[x.slots[size - 1]] = gathered[size - 1]


cdef inline void move_intercept(Weights self, Cell* table, double before, double gradient,
                                Step step) noexcept nogil:
    cdef Cell* cell = &table[self.slots]
    cells.descend(cell, before, gradient, &step, self.memory)
    if unlikely(self.averaged):
        self.lags[self.slots] += self.steps[0] * (cells.weight_of(cell, &step) - before)
