"""Naive Bayes. Likelihoods are summed as logarithms, so that many features do not underflow."""

cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from _streamcore.core.batch cimport Row
from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport avx2_void, use_avx2
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.dense.algebra cimport LANES, lane_sum, padded, total
from _streamcore.dense.columns cimport column_variance, column_weight, columns_add
from _streamcore.dense.coordinates cimport (
    MAX_DENSE, ORDINARY, Coordinates, check_size, is_large, place_of
)
from _streamcore.dense.learner cimport CoordinateLearner, DenseLearner

import numpy as np

from _streamcore.core.batch import BadRow

cdef enum:
    MAX_COUNTED = 1 << 22
    MAX_CELLS = 1 << 27
    SHORT_ROW = 256

MAX_COUNTS = MAX_CELLS

cdef bint AVX2 = use_avx2()
cdef double[LANES][LANES] IN_LANE = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


cdef void normalise(double* scores, const double* totals, Py_ssize_t classes) noexcept nogil:
    """From log-likelihoods and the classes' weights to probabilities."""
    cdef double top = -INFINITY, whole = 0
    cdef Py_ssize_t c
    for c in range(classes):
        if totals[c] > 0:
            top = max(top, scores[c])
    for c in range(classes):
        if totals[c] > 0:
            scores[c] = totals[c] * (exp(scores[c] - top) if scores[c] < top else 1)
        else:
            scores[c] = 0
        whole += scores[c]
    for c in range(classes):
        scores[c] /= whole


# A sum of logarithms that takes one only when the running product nears the end of its range.
cdef struct LogSum:
    double logs
    double product


cdef inline void add_log(LogSum* self, double factor) noexcept nogil:
    self.product *= factor
    if not 1e-100 < self.product < 1e100:
        self.logs += log(self.product)
        self.product = 1


cdef class GaussianLearner(DenseLearner):
    """Entry 0 of `columns` and `totals` covers all rows, and entry c + 1 covers class c."""

    cdef double smoothing
    cdef double* columns
    cdef double* totals

    def __init__(self, double smoothing):
        super().__init__(Coordinates(MAX_DENSE, keeps_missing=True))
        self.smoothing = smoothing
        self.arrays = {"columns": np.zeros((1, 3, self.coordinates.width)), "totals": np.zeros(1)}
        self.bind()

    cdef int widen(self) except -1:
        return self.pad("columns", (-1, 3, self.coordinates.width))

    cpdef bind(self):
        self.totals = <double*> self.view("totals", np.float64, (-1,))
        entries = len(self.arrays["totals"])
        self.columns = <double*> self.view(
            "columns", np.float64, (entries, 3, self.coordinates.width)
        )
        if not 0 < entries <= MAX_OUTPUTS + 1:
            raise ValueError("the number of classes is out of range")
        self.outputs = entries - 1

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        cdef Py_ssize_t c, i, width = self.coordinates.width
        cdef double spreads[MAX_DENSE]
        cdef double squares, variance, gap
        cdef const double* own
        cdef LogSum variances
        for i in range(self.coordinates.size):
            spreads[i] = column_variance(self.columns, width, self.totals[0], i)
        for c in range(self.outputs):
            own, squares, variances = self.columns + (c + 1) * 3 * width, 0, LogSum(0, 1)
            for i in range(self.coordinates.size):
                if x[i] != x[i] or spreads[i] < 1e-200:  # A constant says nothing about the class.
                    continue
                if column_weight(own, width, self.totals[c + 1], i) > 0:
                    gap = x[i] - own[i]
                    variance = column_variance(own, width, self.totals[c + 1], i)
                else:
                    gap, variance = x[i] - self.columns[i], spreads[i]
                variance += self.smoothing * spreads[i]
                squares += gap * gap / variance
                add_log(&variances, variance / spreads[i])
            out[c] = -(squares + variances.logs + log(variances.product)) / 2
        normalise(out, self.totals + 1, self.outputs)
        return 0

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        cdef Py_ssize_t label = <Py_ssize_t> y
        if out != NULL:
            self.predict_dense(x, offset, out)
        if label >= self.outputs:
            with gil:
                self.resize("columns", label + 2)
                self.resize("totals", label + 2)
                self.bind()
        self.add(0, x, weight)
        self.add(label + 1, x, weight)
        return 0

    cdef void add(self, Py_ssize_t entry, const double* x, double weight) noexcept nogil:
        cdef Py_ssize_t width = self.coordinates.width
        columns_add(self.columns + entry * 3 * width, width, self.totals[entry], x, weight)
        self.totals[entry] += weight


cdef struct Entry:
    Py_ssize_t place
    double value


# A row's known features. Short rows need no allocation.
cdef struct Located:
    Entry* entries
    Py_ssize_t size
    bint notable  # as for `Coordinates.spread`
    Entry room[SHORT_ROW]


cdef inline void release(Located* located) noexcept nogil:
    if located.entries != &located.room[0]:
        free(located.entries)


cdef int merge_repeats(Located* located) except -1 nogil:
    cdef Py_ssize_t i, at, kept = 0, mask = 15
    cdef Entry* entries = located.entries
    while mask < 2 * located.size:
        mask = 2 * mask + 1
    cdef int32_t* firsts = <int32_t*> malloc((mask + 1) * sizeof(int32_t))
    if firsts == NULL:
        raise MemoryError
    memset(firsts, -1, (mask + 1) * sizeof(int32_t))
    for i in range(located.size):
        at = (entries[i].place * 0x9E3779B1LL >> 12) & mask
        while firsts[at] >= 0 and entries[firsts[at]].place != entries[i].place:
            at = (at + 1) & mask
        if firsts[at] >= 0:
            entries[firsts[at]].value += entries[i].value
        else:
            firsts[at], entries[kept] = kept, entries[i]
            kept += 1
    located.size = kept
    free(firsts)
    return 0


# A row that has every feature, on its way into one class's counts.
cdef struct WholeRow:
    const double* x
    Py_ssize_t width
    double weight
    bint binary
    double amount  # The sum of x, or -1 if a count is negative and nothing was added.


cdef inline void count_whole(WholeRow* row, double* counts) noexcept nogil:
    cdef const double* x = row.x
    cdef double weight = row.weight
    cdef uint64_t signs = 0
    cdef Py_ssize_t i
    if row.binary:
        for i in range(row.width):
            counts[i] += weight if x[i] > 0 else 0.0
        return
    for i in range(row.width):
        signs |= bits_of(x[i])
    row.amount = -1 if signs >> 63 else total(x, row.width)
    for i in range(0 if signs >> 63 else row.width):
        counts[i] += weight * x[i]


cdef avx2_void count_whole_avx2(WholeRow* row, double* counts) noexcept nogil:
    count_whole(row, counts)


@cython.final
cdef class CountLearner(CoordinateLearner):
    """Counts by class and feature: of amounts, or if `binary` of rows with a positive value."""

    cdef double alpha
    cdef bint binary
    cdef double* counts
    cdef double* totals   # Each class's weight,
    cdef double* amounts  # and unless binary the sum of its counts.
    cdef double absences[MAX_OUTPUTS]  # If binary: the log-likelihood of an empty row.

    def __init__(self, double alpha, bint binary):
        super().__init__(Coordinates(MAX_COUNTED))
        self.alpha, self.binary = alpha, binary
        self.arrays = {name: np.zeros(0) for name in ("totals", "amounts")}
        self.arrays["counts"] = np.zeros((0, self.coordinates.width))
        self.bind()

    cdef int widen(self) except -1:
        return self.pad("counts", (-1, self.coordinates.width))

    cpdef bind(self):
        self.totals = <double*> self.view("totals", np.float64, (-1,))
        classes = len(self.arrays["totals"])
        self.amounts = <double*> self.view("amounts", np.float64, (classes,))
        self.counts = <double*> self.view("counts", np.float64, (classes, self.coordinates.width))
        if classes > MAX_OUTPUTS:
            raise ValueError("the number of classes is out of range")
        self.outputs = classes
        self.settle()

    cdef void settle(self) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.outputs if self.binary else 0):
            self.settle_class(c)

    cdef void settle_class(self, Py_ssize_t c) noexcept nogil:
        cdef const double* counts = self.counts + c * self.coordinates.width
        cdef double share = 1 / (self.totals[c] + 2 * self.alpha)
        cdef LogSum absent = LogSum(0, 1)
        cdef Py_ssize_t i
        for i in range(self.coordinates.size):
            add_log(&absent, (self.totals[c] - counts[i] + self.alpha) * share)
        self.absences[c] = absent.logs + log(absent.product)

    cdef int locate(self, const Row* row, Located* located) except -1 nogil:
        """Call `release` afterwards, also if this raises."""
        cdef Entry* entries = located.room
        cdef Py_ssize_t i, place, size = 0
        cdef bint ascending = True, notable = False
        cdef double value
        cdef uint64_t last = 0
        if row.size > SHORT_ROW:
            entries = <Entry*> malloc(row.size * sizeof(Entry))
        located.entries = entries
        if entries == NULL:
            raise MemoryError
        for i in range(row.size):
            value = row.values[i]
            if not 0 < value <= ORDINARY:
                if value == 0 or value != value:
                    continue
                notable |= is_large(value)
                if value < 0 and not self.binary:
                    with gil:
                        raise BadRow(f"a count cannot be negative, but is {value:g}")
            place = place_of(self.coordinates, row.keys[i])
            if place < 0:
                notable = True
                continue
            ascending &= size == 0 or last < row.keys[i]
            last = row.keys[i]
            entries[size].place, entries[size].value = place, value
            size += 1
        located.size, located.notable = size, notable
        if self.binary and not ascending:
            merge_repeats(located)
        return 0

    cdef void score(self, const Located* located, double* out) noexcept nogil:
        cdef Py_ssize_t c, i
        cdef const double* counts
        cdef double count, whole, value, odds
        cdef LogSum likelihood
        for c in range(self.outputs):
            counts = self.counts + c * self.coordinates.width
            whole = self.amounts[c] + self.alpha * self.coordinates.size
            likelihood = LogSum(self.absences[c] if self.binary else 0, 1)
            for i in range(located.size):
                count, value = counts[located.entries[i].place], located.entries[i].value
                if self.binary:
                    odds = (count + self.alpha) / (self.totals[c] - count + self.alpha)
                    add_log(&likelihood, odds if value > 0 else 1)
                elif value == 1:
                    add_log(&likelihood, (count + self.alpha) / whole)
                else:
                    likelihood.logs += value * log((count + self.alpha) / whole)
            out[c] = likelihood.logs + log(likelihood.product)
        normalise(out, self.totals, self.outputs)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        cdef Located located
        try:
            self.locate(row, &located)
            self.score(&located, out)
        finally:
            release(&located)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef Located located
        cdef Py_ssize_t label = <Py_ssize_t> y
        check_size(weight, "weight")
        if self.quiet and label < self.outputs and self.add_ordinary(row, label, weight):
            return 0
        try:
            self.locate(row, &located)
            if not self.quiet:
                self.score(&located, out)
            if located.notable or label >= self.outputs:
                self.extend(row, label)
                release(&located)
                self.locate(row, &located)
            self.add(&located, label, weight)
        finally:
            release(&located)
        return 0

    cdef int extend(self, const Row* row, Py_ssize_t label) except -1 nogil:
        cdef Py_ssize_t classes = max(self.outputs, label + 1)
        self.coordinates.vet(row)
        if classes * self.coordinates.size > MAX_CELLS:
            with gil:
                raise BadRow(f"classes times features would pass the limit of {MAX_CELLS}")
        if classes > self.outputs:
            with gil:
                for name in "counts", "totals", "amounts":
                    self.resize(name, classes)
                self.bind()
        if self.admit(row) and not self.quiet:
            self.settle()
        return 0

    cdef bint learn_whole(self, double* x, double offset, double y, double weight) except -1 nogil:
        cdef Py_ssize_t label = <Py_ssize_t> y
        cdef WholeRow row = WholeRow(x, padded(self.coordinates.size), weight, self.binary, 0)
        if label >= self.outputs:
            return False
        if AVX2:
            count_whole_avx2(&row, self.counts + label * self.coordinates.width)
        else:
            count_whole(&row, self.counts + label * self.coordinates.width)
        if row.amount < 0:
            return False
        self.amounts[label] += weight * row.amount
        self.totals[label] += weight
        return True

    cdef bint add_ordinary(self, const Row* row, Py_ssize_t label, double weight) except -1 nogil:
        """A short cut for a few ordinary, positive counts. Returns whether it applied."""
        cdef Located located
        cdef Py_ssize_t i, place, size = row.size
        cdef int64_t faults = 0  # Negative once there is one.
        if size > SHORT_ROW:
            return False
        for i in range(size):  # Positive doubles are ordered like their bits.
            faults |= (bits_of(row.values[i]) - 1) | (bits_of(ORDINARY) - bits_of(row.values[i]))
        for i in range(1, size if self.binary else 0):
            faults |= <int64_t> row.keys[i] - row.keys[i - 1] - 1
        if faults < 0:
            return False
        for i in range(size):
            place = place_of(self.coordinates, row.keys[i])
            located.room[i].place, located.room[i].value = place, row.values[i]
            faults |= place
        if faults < 0:
            self.extend(row, label)
            for i in range(size):
                located.room[i].place = place_of(self.coordinates, row.keys[i])
        located.entries, located.size = located.room, size
        self.add(&located, label, weight)
        return True

    cdef void add(self, const Located* located, Py_ssize_t label, double weight) noexcept nogil:
        cdef double* counts = self.counts + label * self.coordinates.width
        cdef double[LANES] lanes = [0, 0, 0, 0]  # Summed as `total` sums, for the same bits.
        cdef double value
        cdef Py_ssize_t i, place, lane
        if self.binary:
            for i in range(located.size):
                counts[located.entries[i].place] += weight if located.entries[i].value > 0 else 0.0
        else:
            for i in range(located.size):
                place, value = located.entries[i].place, located.entries[i].value
                counts[place] += weight * value
                for lane in range(4):  # An index into `lanes` would put them in memory.
                    lanes[lane] += value * IN_LANE[place & (LANES - 1)][lane]
        self.amounts[label] += weight * lane_sum(lanes)
        self.totals[label] += weight
        if self.binary and not self.quiet:
            self.settle_class(label)
