from libc.stdint cimport int64_t

from _streamcore.core.rate cimport Rate, rate_at
from _streamcore.core.state cimport Stateful
from _streamcore.linear.cells cimport Memory, Step
from _streamcore.linear.features cimport Features

cpdef enum Rule:
    OGD
    ADAGRAD
    DECAYING_ADAGRAD
    FTRL
    RMSPROP
    ADAM


cdef class Weights(Stateful):
    # Whether OGD's steps are meant as proximal ones. The caller then passes the implicit slope.
    cdef readonly bint implicit
    cdef bint averaged  # whether `served_margin` differs from `margin`
    cdef Rule rule
    cdef Rate rate
    cdef Step step
    cdef Memory memory
    cdef readonly Py_ssize_t slots, cell_size
    cdef bint has_intercept
    cdef double* cells  # the intercept's comes last
    cdef int64_t* steps
    cdef double* decay  # Step.scale and Step.elapsed
    cdef double* lags   # this and the clock are `AveragedWeights`' alone
    cdef double* clock

    # The dot product plus the intercept. Leaves the row's cells and weights in `features.work`.
    cdef double margin(self, Features* features) noexcept nogil

    # One step along `slope` × the features, among which the intercept has the value `constant`.
    # It must directly follow `margin` on these features.
    cdef int descend(self, Features* features, double slope, double constant) except -1 nogil

    # The margin to predict with, given `margin`, which the same features have just had.
    cdef double served_margin(self, Features* features, double margin) noexcept nogil

    # Move OGD's shared scale into the cells, which leaves every weight as it is.
    cdef void fold_scale(self) noexcept nogil


cdef inline double next_rate(Weights weights) noexcept nogil:
    cdef double rate = rate_at(&weights.rate, weights.steps[0] + 1)
    # The proximal step on the penalty as well is a plain step at this lower rate.
    if weights.step.l2 > 0 and weights.implicit:
        return rate / (1 + rate * weights.step.l2)
    return rate
