from _streamcore.convex.geometry cimport Region


# A set of points. It holds nothing that changes, so players and threads may share one.
cdef class DomainKernel:
    cdef readonly Py_ssize_t dimension
    cdef Region region


# `values` as a new float64 vector of this length, or an error that starts with `what`.
cdef object checked_vector(object values, Py_ssize_t length, str what)

# A new NumPy array with these values, which Python code may keep or change.
cdef object copied_vector(const double* values, Py_ssize_t length)
