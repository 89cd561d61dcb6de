from libc.math cimport exp


cdef class Loss:
    # 2 for two classes, where y is 0 or 1; 1 for regression.
    cdef readonly Py_ssize_t outputs

    # Turn a margin into a prediction of `outputs` numbers.
    cdef void link(self, double margin, double* out) noexcept nogil

    # The derivative by the margin. `out` is what `link` wrote, so that nothing is computed twice.
    cdef double slope(self, double margin, double y, const double* out) noexcept nogil


cdef class LogLoss(Loss):
    pass


cdef class SquaredLoss(Loss):
    pass


cdef inline double sigmoid(double margin) noexcept nogil:
    return 1 / (1 + exp(-margin))
