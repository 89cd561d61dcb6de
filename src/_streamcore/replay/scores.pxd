from libc.stdint cimport int64_t

from _streamcore.core.state cimport Stateful


cdef class Scores(Stateful):
    cdef int64_t* rows

    # A hint that this prediction is scored soon.
    cdef void prefetch(self, const double* out, Py_ssize_t outputs) noexcept nogil

    # Score one prediction of `outputs` numbers. y is finite, and the weight is positive.
    cdef void add(self, const double* out, Py_ssize_t outputs, double y,
                  double weight) noexcept nogil
