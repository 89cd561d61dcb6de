from libc.stdint cimport int64_t

from _streamcore.core.rate cimport Rate
from _streamcore.core.state cimport Stateful
from _streamcore.linear.cells cimport Step
from _streamcore.linear.features cimport Features

cpdef enum Rule:
    OGD
    ADAGRAD
    DECAYING_ADAGRAD
    FTRL


cdef class Weights(Stateful):
    cdef Rule rule
    cdef Rate rate
    cdef Step step
    cdef readonly Py_ssize_t slots, cell_size
    cdef bint has_intercept
    cdef double* cells  # the intercept's comes last
    cdef int64_t* steps
    cdef double* decay  # Step.scale and Step.elapsed

    # The dot product plus the intercept. Leaves the row's cells and weights in `features.work`.
    cdef double margin(self, Features* features) noexcept nogil

    # One step along `slope` × the features. It must directly follow `margin` on these features.
    cdef int descend(self, Features* features, double slope) except -1 nogil
