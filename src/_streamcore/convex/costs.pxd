from _streamcore.convex.domains cimport DomainKernel


# The costs of one run. Rounds are evaluated once each, in order.
cdef class CostKernel:
    cdef DomainKernel domain
    cdef readonly Py_ssize_t rounds
    cdef Py_ssize_t n
    cdef double curvature
    cdef double[::1] total, best

    # Write the value and the gradient of round t's cost at x.
    cdef int evaluate(
        self, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil

    # Count round t in, and write the least total cost of a fixed point so far. Kernels that have
    # no closed form for it write 0.
    cdef int hindsight(self, Py_ssize_t t, const double* gradient, double* least) except -1 nogil
