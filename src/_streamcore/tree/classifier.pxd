from libc.stdint cimport int32_t, int64_t

from _streamcore.tree.features cimport Example
from _streamcore.tree.hoeffding cimport Tree


cdef class ClassTree(Tree):
    # Predict into `out`, then learn and maybe split. Returns whether the prediction was wrong.
    cdef bint leaf_learn(self, int32_t leaf, const Example* example, Py_ssize_t label,
                         double weight, double* out) except -1 nogil
    cdef void record(self, int32_t block, const Example* example, Py_ssize_t label,
                     double weight) noexcept nogil
    # Take back what `record` did for row number `row`.
    cdef void erase(self, int32_t block, const Example* example, Py_ssize_t label, double weight,
                    int64_t row) noexcept nogil


cdef inline Py_ssize_t likeliest(const double* shares, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t c, best = 0
    for c in range(1, count):
        best = c if shares[c] > shares[best] else best
    return best
