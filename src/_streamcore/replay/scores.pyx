"""Running totals behind the metrics, in constant memory."""

from libc.math cimport fabs, log

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport prefetch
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

cdef double LEAST_PROBABILITY = 1e-15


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

    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil:
        pass

    cdef void prefetch(self, const double* out, Py_ssize_t outputs) noexcept nogil:
        pass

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
        cdef ClassTotals* t = self.totals
        cdef Py_ssize_t k, likeliest = 0, label = <Py_ssize_t> y & (MAX_OUTPUTS - 1)
        cdef double p = out[label] if label < outputs else 0
        cdef double score = out[1] if outputs > 1 else 0
        cdef double base_rate = (self.class_weights[label] + 0.5) / (t.weight + max(t.classes, 2) / 2)
        for k in range(1, outputs):
            likeliest += (k - likeliest) * (out[k] > out[likeliest])
        t.log_loss -= weight * log(max(p, LEAST_PROBABILITY))
        t.baseline_log_loss -= weight * log(base_rate)
        t.correct += weight * ((likeliest == label) & (p > 0))
        t.repeats += weight * (t.last_label == y + 1)
        t.predicted += weight * score
        t.weight += weight
        t.last_label, t.classes = y + 1, max(t.classes, y + 1)
        self.class_weights[label] += weight

        self.bins[2 * bin_of(score) + (label == 1)] += weight
        if <size_t> self.rows[0] < EXACT_ROWS:
            self.first_rows[3 * self.rows[0]] = score
            self.first_rows[3 * self.rows[0] + 1 + (label == 1)] = weight
        self.rows[0] += 1

    cdef void prefetch(self, const double* out, Py_ssize_t outputs) noexcept nogil:
        if outputs > 1:
            prefetch(&self.bins[2 * bin_of(out[1])])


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
