from _streamcore.core.loss cimport Loss
from _streamcore.dense.learner cimport DenseLearner

cdef enum:
    MAX_FEATURES = 2048


# The intercept comes before the features, so its row of U and its part of D stand apart.
cdef struct Factors:
    double* columns    # U above the diagonal; column j is padded to a multiple of LANES
    double* top        # the intercept's row of U
    double* diagonal   # D
    double* intercept  # its part of D
    Py_ssize_t size


cdef class NewtonLearner(DenseLearner):
    cdef Loss loss
    cdef double prior, intercept_prior, forgetting, curvature, bound
    cdef Factors factors
    cdef double* weights
    cdef double* intercept

    cdef double margin(self, const double* x, double offset) except? -1 nogil
    cdef void forget(self) noexcept nogil


cdef inline Py_ssize_t triangle(Py_ssize_t width) noexcept nogil:
    """The sum of padded(j) for j below a width."""
    return width * (width + 2) // 2
