from libc.math cimport exp


cdef class Loss:
    # 2 for two classes, where y is 0 or 1; 1 for regression.
    cdef readonly Py_ssize_t outputs
    # A learner must refuse labels below this, which `check_label` does.
    cdef readonly double lowest_label
    # Whether the slopes read `out`. If not, a learner whose prediction is unwanted may skip `link`.
    cdef bint slope_reads_link

    # Turn a margin into a prediction of `outputs` numbers.
    cdef void link(self, double margin, double* out) noexcept nogil

    # The derivative by the margin. `out` is what `link` wrote, so that nothing is computed twice.
    cdef double slope(self, double margin, double y, const double* out) noexcept nogil

    # The slope g at the end of an implicit step, which is the slope at margin - reach × g.
    cdef double implicit_slope(self, double margin, double y, double reach) noexcept nogil

    # For learners that must suit labels of any scale, where `spread` is a typical distance between
    # label and prediction: a margin that predicts about y, the size of a large change of margin,
    # and the slope in units in which it is about 1.
    cdef double margin_of(self, double y) noexcept nogil
    cdef double margin_unit(self, double spread) noexcept nogil
    cdef double relative_slope(self, double margin, double y, const double* out,
                               double spread) noexcept nogil


cdef class LogLoss(Loss):
    pass


cdef class SquaredLoss(Loss):
    pass


cdef int check_label(Loss loss, double y) except -1 nogil


cdef inline double sigmoid(double margin) noexcept nogil:
    return 1 / (1 + exp(-margin))
