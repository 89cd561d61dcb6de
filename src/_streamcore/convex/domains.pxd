# A set of points. It holds nothing that changes, so players and threads may share one.
cdef class DomainKernel:
    cdef readonly Py_ssize_t dimension

    # Move x to the nearest point of the set.
    cdef int project(self, double* x) except -1 nogil

    # Write a point that minimises cost · x. On an error, `out` is untouched.
    cdef int minimize(self, const double* cost, double* out) except -1 nogil


# `values` as a new float64 vector of this length, or an error that starts with `what`.
cdef object checked_vector(object values, Py_ssize_t length, str what)

# A new NumPy array with these values, which Python code may keep or change.
cdef object copied_vector(const double* values, Py_ssize_t length)
