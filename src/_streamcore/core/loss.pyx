"""Losses as functions of the margin."""


cdef class Loss:
    def __cinit__(self):
        self.outputs = 1

    cdef void link(self, double margin, double* out) noexcept nogil:
        out[0] = margin

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return 0


cdef class LogLoss(Loss):
    def __cinit__(self):
        self.outputs = 2

    cdef void link(self, double margin, double* out) noexcept nogil:
        out[1] = sigmoid(margin)
        out[0] = 1 - out[1]

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return out[1] - y


cdef class SquaredLoss(Loss):
    """(margin - y)² / 2."""

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return margin - y
