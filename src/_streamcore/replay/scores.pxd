from libc.math cimport log
from libc.stdint cimport int64_t

from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.core.state cimport Stateful


# All that the metrics need of one row.
cdef struct Outcome:
    double y
    double weight
    double score    # the predicted number, or the probability of class 1
    double p        # the probability of the label
    double correct


# Weighted sums. The loss is log loss or squared error, and of classes only class 1 is summed.
cdef struct Progress:
    double weight
    double loss
    double baseline_loss
    double labels
    double predicted
    double absolute_error  # of a number


cdef class Scores(Stateful):
    cdef int64_t* rows

    # A hint that this prediction is scored soon.
    cdef void prefetch(self, const double* out, Py_ssize_t outputs) noexcept nogil

    # Score one prediction of `outputs` numbers. y is finite, and the weight is positive.
    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil

    cdef Progress progress(self) noexcept nogil


cdef inline Outcome class_outcome(const double* out, Py_ssize_t outputs, double y,
                                  double weight) noexcept nogil:
    cdef Py_ssize_t k, likeliest = 0, label = <Py_ssize_t> y & (MAX_OUTPUTS - 1)
    cdef double p = out[label] if label < outputs else 0
    for k in range(1, outputs):
        likeliest += (k - likeliest) * (out[k] > out[likeliest])
    return Outcome(y, weight, out[1] if outputs > 1 else 0, p, (likeliest == label) & (p > 0))


cdef inline double surprise(double p) noexcept nogil:
    return -log(max(p, 1e-15))
