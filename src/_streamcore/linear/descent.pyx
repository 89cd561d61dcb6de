"""A linear model: any loss under any optimizer, row by row."""

from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport uint32_t, uint64_t

from _streamcore.core.batch cimport Batch, Row, borrow_row, fetch_later_rows
from _streamcore.core.intrinsics cimport avx2_void, baseline_void, prefetch, unlikely, use_avx2
from _streamcore.core.learner cimport Targets
from _streamcore.core.loss cimport LogLoss, check_label
from _streamcore.linear.cells cimport (
    AdaGradCell, AdamCell, Cell, DecayingCell, FTRLCell, OGDCell, RMSPropCell,
)
from _streamcore.linear.features cimport (
    MAX_FEATURES, Features, Hasher, reserve, unusual_bit, warm, warm_table,
)
from _streamcore.linear.hashed cimport is_lesson, refuse_overflow
from _streamcore.linear.stepping cimport (
    Entries, entries_of, mean_margin, read_margin, sum_of_squares, take_step,
)
from _streamcore.linear.weights cimport (
    ADAGRAD, DECAYING_ADAGRAD, FTRL, OGD, RMSPROP, Rule, next_rate,
)

import numpy as np

cdef enum:
    BLOCK_VALUES = 1024  # a dense batch is checked and learned in blocks that stay in the L1 cache

cdef bint AVX2 = use_avx2()
cdef double SPREAD_MEMORY = 100  # rows
cdef double ERROR_CLIP = 4       # an error counts for at most this many spreads
cdef double SLOPE_CLIP = 1000


# Dense rows that lie one after another from `row` on, or else one row that has been expanded.
cdef struct Job:
    bint dense
    const Row* row
    Py_ssize_t count
    Targets targets
    double* out
    Py_ssize_t stride  # 0 if the predictions are not wanted
    Py_ssize_t done    # the work stops at a row that it cannot learn, and leaves no trace of it


cdef class LinearLearner(HashedLearner):
    def __init__(self, Hasher hasher not None, Loss loss not None, Weights weights not None):
        super().__init__(hasher)
        if weights.slots <= hasher.mask:
            raise ValueError("the table is smaller than the hasher's range")
        self.loss, self.outputs = loss, loss.outputs
        self.can_amend = isinstance(loss, LogLoss)
        hasher.merges = type(self) is not LinearLearner or weights.rule != OGD
        self.paces_prefetch = weights.rule != OGD and not weights.averaged
        self.weights = self.children["weights"] = weights
        self.bind()

    cpdef bind(self):
        self.hasher.table = <const char*> self.weights.cells
        self.hasher.bytes_per_slot = self.weights.cell_size * sizeof(double)

    def to_array(self):
        return self.weights.to_array()

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        cdef double margin = self.weights.served_margin(features, self.weights.margin(features))
        if not isfinite(margin + offset):
            refuse_overflow()
        self.loss.link(margin + offset, out)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        return learn_row(self, row, y, weight, out, True)

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        if batch.infos != NULL:  # A reader's batch, whose rows need fetching from another core.
            return HashedLearner.run(self, batch, start, stop, targets, out, stride, done)
        cdef Row row
        cdef Job job = Job(True, &row, 1, targets[0], out, stride, 0)
        cdef Py_ssize_t i = start, block_end = start
        cdef bint dense = batch.starts == NULL and fits_in_place(self, batch.width)
        dense = dense and counts_from_zero(batch.keys, batch.width)
        while i < stop:
            borrow_row(batch, i, &row)
            job.targets.labels = targets.labels + i * targets.label_stride
            job.targets.weights = targets.weights + i * targets.weight_stride
            job.done = 0
            if not is_lesson(job.targets.labels[0], job.targets.weights[0]):
                if job.targets.weights[0] >= 0:
                    self.predict(&row, job.out)
            elif dense and i >= block_end:
                job.count = min(stop - i, BLOCK_VALUES // row.size + 1)
                block_end = i + job.count
                reserve(&self.features, row.size)
                perform(self, &job)
                if job.done == 0:
                    continue
            else:
                fetch_later_rows(batch, &row)
                learn_row(
                    self, &row, job.targets.labels[0], job.targets.weights[0], job.out, stride != 0
                )
            job.done = max(job.done, 1)
            i += job.done
            done[0] += job.done
            job.out += job.done * stride
        return 0

    cdef int amend(self, const Row* row, double weight, const double* memo) except -1 nogil:
        self.hasher.expand(row, &self.features)
        self.weights.margin(&self.features)
        warm(self.hasher, row.upcoming, row.size)
        return self.weights.descend(&self.features, -weight, 1)


cdef int use_method(LinearLearner self, Method method, Rule rule) except -1:
    if self.weights.rule != rule:
        raise ValueError(f"{type(self).__name__} does not go with this optimizer")
    self.method = method
    return 0


cdef class ImplicitLearner(LinearLearner):
    """Each step uses the gradient at its own end, so that no rate can overshoot."""

    def __init__(self, Hasher hasher, Loss loss, Weights weights):
        super().__init__(hasher, loss, weights)
        self.can_amend = False
        use_method(self, IMPLICIT, OGD)


cdef class MistakeLearner(LinearLearner):
    """Does no work on rows without loss. With `normalise`, all other steps have one length."""

    cdef bint normalise

    def __init__(self, Hasher hasher, Loss loss, Weights weights, bint normalise):
        super().__init__(hasher, loss, weights)
        self.normalise, self.can_amend = normalise, False
        use_method(self, MISTAKES, OGD)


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
        use_method(self, SCALE_FREE, ADAGRAD)

    cpdef bind(self):
        LinearLearner.bind(self)
        self.scales = <Scales*> self.view("scales", np.float64, (sizeof(Scales) // sizeof(double),))

    def to_array(self):
        weights = LinearLearner.to_array(self)
        weights[self.weights.slots] += self.scales.base
        return weights

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        return LinearLearner.predict_features(self, features, offset + self.scales.base, out)


cdef inline double scale_free_slope(ScaleFreeLearner self, Scales* s, double length, double margin,
                                    double offset, double y, const double* out) noexcept nogil:
    """Also sets the rate of the step, and moves the scales `s`."""
    cdef double slope = 0
    cdef double unmoved[2]
    s.rows += 1
    s.length += (length - s.length) / s.rows
    if self.outputs == 2:  # Classes have no scale.
        slope = self.loss.slope(margin, y, out)
    elif s.rows <= 3 and self.weights.has_intercept and offset == 0:
        s.base = self.loss.margin_of(median_so_far(s, y))
    else:
        self.loss.link(offset + s.base, unmoved)
        track(&s.spread, out[0] - y, s.rows)
        track(&s.reach, unmoved[0] - y, s.rows)
        if s.spread > 0:
            slope = self.loss.relative_slope(margin, y, out, s.spread)
    # Without the cap, errors that large steps cause would make the steps larger still.
    cdef double unit = self.loss.margin_unit(min(s.spread, s.reach))
    self.weights.rate.scale = self.rate * unit / sqrt(s.length or 1)
    return max(min(slope, SLOPE_CLIP), -SLOPE_CLIP)


cdef inline void track(double* spread, double error, double rows) noexcept nogil:
    cdef double size = min(fabs(error), 1e100), old = spread[0] or size
    spread[0] = old + (min(size, ERROR_CLIP * old) - old) / min(rows, SPREAD_MEMORY)


cdef inline double median_so_far(Scales* s, double y) noexcept nogil:
    cdef double* first = s.first_labels
    first[0], first[1], first[2] = y, first[0], first[1]
    if s.rows < 3:
        return y
    return max(min(first[0], first[1]), min(max(first[0], first[1]), first[2]))


cdef inline double squared_length(LinearLearner self, const Entries* x) noexcept nogil:
    return self.weights.has_intercept + sum_of_squares(x)


cdef inline bint learn_entries(LinearLearner self, Method method, Cell* table, Entries* x,
                               const Row* row, double y, double weight, double* out,
                               bint wanted) noexcept nogil:
    """If the arithmetic overflows, change nothing and return False."""
    cdef double offset = row.offset, length = 0, slope, served, rate
    cdef double last[2]
    cdef Scales scales  # A copy, so that a refused row leaves no trace.
    if method == SCALE_FREE:
        scales = (<ScaleFreeLearner> self).scales[0]
        offset += scales.base
    if method == SCALE_FREE or method == IMPLICIT:
        length = squared_length(self, x)
    cdef double margin = read_margin(self.weights, table, x) + offset
    if unlikely(not isfinite(margin)):
        return False
    if wanted and unlikely(self.weights.averaged):
        served = mean_margin(self.weights, x) + offset
        if not isfinite(served):
            return False
        self.loss.link(served, out)
        out, wanted = last, False
    if wanted or self.loss.slope_reads_link or method == SCALE_FREE and self.outputs == 1:
        self.loss.link(margin, out)
    if not x.dense:  # Here the prefetches overlap the wait for the loss.
        warm_table(<char*> table, sizeof(Cell), self.hasher.mask, row.upcoming, row.size)
        if unlikely(self.weights.averaged):
            warm_table(<char*> self.weights.lags, 8, self.hasher.mask, row.upcoming, row.size)

    if method == IMPLICIT:
        rate = next_rate(self.weights)
        if unlikely(not isfinite(weight * rate * length)):
            return False
        if self.weights.step.l2 > 0:
            margin -= rate * self.weights.step.l2 * x.product
        slope = weight * self.loss.implicit_slope(margin, y, weight * rate * length)
    elif method == SCALE_FREE:
        slope = weight * scale_free_slope(
            <ScaleFreeLearner> self, &scales, length, margin, row.offset, y, out
        )
    else:
        slope = weight * self.loss.slope(margin, y, out)
    if method == MISTAKES:
        if slope == 0:
            return True
        if (<MistakeLearner> self).normalise:
            length = squared_length(self, x)
            if unlikely(not isfinite(length)):
                return False
            slope /= sqrt(max(length, 1e-300))
    if unlikely(not take_step(self.weights, table, x, slope, 1)):
        return False
    if method == SCALE_FREE:
        (<ScaleFreeLearner> self).scales[0] = scales
    return True


cdef inline void work_on(LinearLearner self, Method method, Cell* table, Job* job) noexcept nogil:
    cdef Entries x = entries_of(&self.features)
    cdef const double* y = job.targets.labels
    cdef const double* weight = job.targets.weights
    cdef double* out = job.out
    cdef Py_ssize_t i, line
    if not job.dense:
        job.done = learn_entries(self, method, table, &x, job.row, y[0], weight[0], out, job.stride)
        return
    x.dense, x.moderate, x.values, x.size = True, True, job.row.values, job.row.size
    for i in range(job.count):
        for line in range((x.size + 7) >> 3):
            prefetch(x.values + 2 * BLOCK_VALUES + 8 * line)
        if unlikely(not (y[0] >= self.loss.lowest_label and weight[0] > 0)) or unlikely(
            not learn_entries(self, method, table, &x, job.row, y[0], weight[0], out, job.stride)
        ):
            job.done = i
            return
        x.values += x.size
        y += job.targets.label_stride
        weight += job.targets.weight_stride
        out += job.stride
    job.done = job.count


cdef inline void work(LinearLearner self, Job* job) noexcept nogil:
    """Each method gets a loop of its own, for the one optimizer that it goes with."""
    cdef void* table = self.weights.cells
    cdef uint64_t unusual = 0
    cdef Py_ssize_t i
    if job.dense:
        for i in range(job.count * job.row.size):
            unusual |= unusual_bit(job.row.values[i])
        if unusual >> 63:
            return
    if self.method == IMPLICIT:
        work_on(self, IMPLICIT, <OGDCell*> table, job)
    elif self.method == MISTAKES:
        work_on(self, MISTAKES, <OGDCell*> table, job)
    elif self.method == SCALE_FREE:
        work_on(self, SCALE_FREE, <AdaGradCell*> table, job)
    elif self.weights.rule == OGD:
        work_on(self, PLAIN, <OGDCell*> table, job)
    elif self.weights.rule == ADAGRAD:
        work_on(self, PLAIN, <AdaGradCell*> table, job)
    elif self.weights.rule == DECAYING_ADAGRAD:
        work_on(self, PLAIN, <DecayingCell*> table, job)
    elif self.weights.rule == FTRL:
        work_on(self, PLAIN, <FTRLCell*> table, job)
    elif self.weights.rule == RMSPROP:
        work_on(self, PLAIN, <RMSPropCell*> table, job)
    else:
        work_on(self, PLAIN, <AdamCell*> table, job)


cdef avx2_void work_with_avx2(LinearLearner self, Job* job) noexcept nogil:
    work(self, job)


cdef baseline_void work_without_avx2(LinearLearner self, Job* job) noexcept nogil:
    work(self, job)


cdef inline void perform(LinearLearner self, Job* job) noexcept nogil:
    if AVX2:
        work_with_avx2(self, job)
    else:
        work_without_avx2(self, job)


cdef inline int learn_row(LinearLearner self, const Row* row, double y, double weight, double* out,
                          bint wanted) except -1 nogil:
    cdef Job job = Job(True, row, 1, Targets(&y, &weight, 0, 0), out, wanted, 0)
    if unlikely(y < self.loss.lowest_label):
        check_label(self.loss, y)
    if counts_from_zero(row.keys, row.size) and fits_in_place(self, row.size):
        reserve(&self.features, row.size)
        perform(self, &job)
    if not job.done:
        job.dense = False
        self.hasher.expand(row, &self.features)
        perform(self, &job)
    if unlikely(not job.done):
        refuse_overflow()
    return 0


cdef inline bint fits_in_place(LinearLearner self, Py_ssize_t width) noexcept nogil:
    return not self.hasher.cross_count and 0 < width <= min(self.hasher.mask + 1LL, MAX_FEATURES)


cdef inline bint counts_from_zero(const uint32_t* keys, Py_ssize_t size) noexcept nogil:
    cdef uint32_t i, differences = 0
    if size == 0 or keys[size - 1] != size - 1:
        return False
    for i in range(<uint32_t> size):
        differences |= keys[i] ^ i
    return differences == 0
