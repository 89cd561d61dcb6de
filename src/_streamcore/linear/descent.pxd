from _streamcore.core.loss cimport Loss
from _streamcore.linear.hashed cimport HashedLearner
from _streamcore.linear.weights cimport Weights

# How a row's slope is chosen. A virtual method would cost as much as the step on a short row.
cdef enum Method:
    PLAIN
    IMPLICIT
    MISTAKES
    SCALE_FREE


cdef class LinearLearner(HashedLearner):
    cdef Weights weights
    cdef Loss loss
    cdef Method method
