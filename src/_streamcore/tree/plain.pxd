from libc.stdint cimport int32_t

from _streamcore.tree.classifier cimport ClassTree
from _streamcore.tree.features cimport Example


cdef class PlainTree(ClassTree):
    # Predict into `out` and learn, at the leaf that the row reaches without taking an alternate.
    # A subclass that frees nodes on that way must count it in `replacements`.
    cdef int learn_at(self, int32_t leaf, const Example* example, Py_ssize_t label, double weight,
                      double* out) except -1 nogil
