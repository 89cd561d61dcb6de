"""Running totals behind the metrics, in constant memory."""

from libc.math cimport exp2, fabs, log

from _streamcore.core.bounds cimport tamed
from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport prefetch as prefetch_line
from _streamcore.core.learner cimport MAX_OUTPUTS

import numpy as np

cdef enum:
    # Scores are binned by the leading bits of their odds, so bins are as fine at a click rate of
    # 0.1% as at 50%: each is 0.02% wide. Odds beyond 2^±32 share the end bins.
    BIN_BITS = 12
    OCTAVES = 32
    BINS = 2 * OCTAVES << BIN_BITS
    # Chance ties within a bin only average out over many rows, so the first are kept as they are.
    EXACT_ROWS = 1 << 14

cdef double LARGEST_UNIT = 2.0 ** 300  # AUC multiplies two weights, which must not overflow.


cdef struct ClassTotals:
    double weight
    double log_loss
    double baseline_log_loss
    double correct
    double repeats    # rows with the label of the row before
    double last_label  # plus one
    double predicted  # the probabilities of class 1
    double classes


cdef struct NumberTotals:
    double weight
    double squared_error
    double absolute_error
    double baseline_squared_error
    double label_mean
    double predicted


cdef class Scores(Stateful):
    def __init__(self):
        self.arrays["rows"] = np.zeros(1, np.int64)
        self.bind()

    cpdef bind(self):
        self.rows = <int64_t*> self.view("rows", np.int64, (1,))
        if not 0 <= self.rows[0] < 2**62:
            raise ValueError("the count of rows is out of range")

    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil:
        pass

    cdef void prefetch(self, const double* out, Py_ssize_t outputs) noexcept nogil:
        pass

    cdef Progress progress(self) noexcept nogil:
        return Progress(0, 0, 0, 0, 0, 0)

    def _add_rows(self, const double[:, ::1] out, const double[:] labels, const double[:] weights,
                  Py_ssize_t start, Py_ssize_t stop):
        """Score those of rows [start, stop) that have a label and a positive weight."""
        cdef Py_ssize_t i
        if not 0 <= start <= stop <= min(out.shape[0], labels.shape[0], weights.shape[0]):
            raise IndexError(stop)
        with nogil:
            for i in range(start, stop):
                self.prefetch(&out[min(i + 16, stop - 1), 0], out.shape[1])
                if labels[i] == labels[i] and weights[i] > 0:
                    self.add(&out[i, 0], out.shape[1], labels[i], weights[i])


cdef class ClassScores(Scores):
    cdef ClassTotals* totals
    cdef double* class_weights
    cdef double* bins        # the weight of negatives and of positives in each
    cdef double* first_rows  # score, weight as a negative, weight as a positive

    def __init__(self):
        self.arrays = {
            "totals": np.zeros(sizeof(ClassTotals) // 8),
            "class weights": np.zeros(MAX_OUTPUTS),
            "bins": np.zeros((BINS, 2)),
            "first rows": np.zeros((EXACT_ROWS, 3)),
        }
        super().__init__()

    cpdef bind(self):
        Scores.bind(self)
        self.totals = <ClassTotals*> self.view("totals", np.float64, (sizeof(ClassTotals) // 8,))
        self.class_weights = <double*> self.view("class weights", np.float64, (MAX_OUTPUTS,))
        self.bins = <double*> self.view("bins", np.float64, (BINS, 2))
        self.first_rows = <double*> self.view("first rows", np.float64, (EXACT_ROWS, 3))

    def _totals(self):
        return self.totals[0]

    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil:
        tally(self, class_outcome(out, outputs, y, weight), 1)

    cdef Progress progress(self) noexcept nogil:
        cdef ClassTotals* t = self.totals
        return Progress(
            t.weight, t.log_loss, t.baseline_log_loss, self.class_weights[1], t.predicted, 0
        )

    def _bin_scores(self, places):
        """The score in the middle of each of these bins."""
        leading = np.asarray(places, np.uint64) + np.uint64((1023 - OCTAVES) << BIN_BITS)
        odds = ((2 * leading + 1) << np.uint64(51 - BIN_BITS)).view(np.float64)
        return odds / (1 + odds)

    cdef void prefetch(self, const double* out, Py_ssize_t outputs) noexcept nogil:
        if outputs > 1:
            prefetch_line(&self.bins[2 * bin_of(out[1])])


cdef inline void tally(ClassScores self, Outcome row, double unit) noexcept nogil:
    """`unit` is what a weight of 1 counts for in the totals."""
    cdef ClassTotals* t = self.totals
    cdef Py_ssize_t label = <Py_ssize_t> row.y & (MAX_OUTPUTS - 1)
    cdef double weight = row.weight * unit
    cdef double base_rate = (
        (self.class_weights[label] + 0.5 * unit) / (t.weight + max(t.classes, 2) / 2 * unit)
    )
    t.log_loss += weight * surprise(row.p)
    t.baseline_log_loss -= weight * log(base_rate)
    t.correct += weight * row.correct
    t.repeats += weight * (t.last_label == row.y + 1)
    t.predicted += weight * row.score
    t.weight += weight
    t.last_label, t.classes = row.y + 1, max(t.classes, row.y + 1)
    self.class_weights[label] += weight

    self.bins[2 * bin_of(row.score) + (label == 1)] += weight
    if <size_t> self.rows[0] < EXACT_ROWS:
        self.first_rows[3 * self.rows[0]] = row.score
        self.first_rows[3 * self.rows[0] + 1 + (label == 1)] = weight
    self.rows[0] += 1


cdef inline int64_t bin_of(double score) noexcept nogil:
    cdef int64_t place = <int64_t> (bits_of(score / (1 - score)) >> (52 - BIN_BITS))
    return min(max(place - ((1023 - OCTAVES) << BIN_BITS), 0), BINS - 1)


cdef class NumberScores(Scores):
    cdef NumberTotals* totals

    def __init__(self):
        self.arrays = {"totals": np.zeros(sizeof(NumberTotals) // 8)}
        super().__init__()

    cpdef bind(self):
        Scores.bind(self)
        self.totals = <NumberTotals*> self.view("totals", np.float64, (sizeof(NumberTotals) // 8,))

    def _totals(self):
        return self.totals[0]

    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil:
        cdef NumberTotals* t = self.totals
        t.weight += weight
        t.squared_error += weight * (out[0] - y) * (out[0] - y)
        t.absolute_error += weight * fabs(out[0] - y)
        t.baseline_squared_error += weight * (t.label_mean - y) * (t.label_mean - y)
        t.label_mean += (y - t.label_mean) * (weight / t.weight)
        t.predicted += weight * out[0]
        self.rows[0] += 1

    cdef Progress progress(self) noexcept nogil:
        cdef NumberTotals* t = self.totals
        return Progress(
            t.weight, t.squared_error, t.baseline_squared_error, t.label_mean * t.weight,
            t.predicted, t.absolute_error,
        )


cdef class FadingClassScores(ClassScores):
    """Shrinking every bin on each row would be slow, so new rows count for ever more instead."""

    cdef double* unit
    cdef double growth

    def __init__(self, double half_life):
        self.growth = exp2(1 / half_life)
        super().__init__()

    cpdef bind(self):
        ClassScores.bind(self)
        self.arrays.setdefault("unit", np.ones(1))
        self.unit = <double*> self.view("unit", np.float64, (1,))
        if not 1 <= self.unit[0] <= LARGEST_UNIT:
            raise ValueError("the unit of weight is out of range")

    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil:
        cdef ClassTotals* t = self.totals
        self.unit[0] *= self.growth
        if self.unit[0] > LARGEST_UNIT:
            shrink(self.unit, 1, 1)
            shrink(&t.weight, &t.last_label - &t.weight, 1)
            shrink(&t.predicted, 1, 1)
            shrink(self.class_weights, MAX_OUTPUTS, 1)
            shrink(self.bins, 2 * BINS, 1)
            if self.rows[0] < EXACT_ROWS:
                shrink(self.first_rows + 1, 3 * EXACT_ROWS - 1, 3)
                shrink(self.first_rows + 2, 3 * EXACT_ROWS - 2, 3)
        tally(self, class_outcome(out, outputs, y, weight), self.unit[0])


cdef void shrink(double* weights, Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < size:
        if weights[i] != 0:  # Writing zeros would claim the pages of bins that were never hit.
            weights[i] /= LARGEST_UNIT
        i += step


cdef class FadingNumberScores(NumberScores):
    cdef double factor

    def __init__(self, double half_life):
        self.factor = exp2(-1 / half_life)
        super().__init__()

    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil:
        cdef NumberTotals* t = self.totals
        cdef double prediction = tamed(out[0])  # An infinite total would never fade.
        t.weight *= self.factor
        t.squared_error *= self.factor
        t.absolute_error *= self.factor
        t.baseline_squared_error *= self.factor
        t.predicted *= self.factor
        NumberScores.add(self, &prediction, 1, tamed(y), weight)


cdef class RecentScores(Scores):
    """Keeps the latest rows, not their totals: subtracting an outlier would leave its rounding."""

    cdef Outcome* ring
    cdef Py_ssize_t size
    cdef bint classifies

    def __init__(self, Py_ssize_t size, bint classifies):
        self.size, self.classifies = max(size, 1), classifies
        self.arrays = {"ring": np.zeros((self.size, sizeof(Outcome) // 8))}
        super().__init__()

    cpdef bind(self):
        Scores.bind(self)
        self.ring = <Outcome*> self.view("ring", np.float64, (self.size, sizeof(Outcome) // 8))

    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil:
        cdef Outcome* place = &self.ring[self.rows[0] % self.size]
        if self.classifies:
            place[0] = class_outcome(out, outputs, y, weight)
        else:
            place[0] = Outcome(y, weight, out[0], 0, 0)
        self.rows[0] += 1

    def _add_to(self, Scores plain not None):
        """Score the kept rows, oldest first."""
        cdef ClassScores by_class = plain if self.classifies else None
        cdef Outcome* row
        cdef int64_t i
        for i in range(max(self.rows[0] - self.size, 0), self.rows[0]):
            row = &self.ring[i % self.size]
            if self.classifies:
                tally(by_class, row[0], 1)
            else:
                plain.add(&row.score, 1, row.y, row.weight)
