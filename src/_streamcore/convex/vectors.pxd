from libc.math cimport fabs


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += a[i] * b[i]
    return total


cdef inline double sum_of_magnitudes(const double* a, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += fabs(a[i])
    return total


cdef inline double largest_magnitude(const double* a, Py_ssize_t n) noexcept nogil:
    cdef double largest = 0
    cdef Py_ssize_t i
    for i in range(n):
        largest = max(largest, fabs(a[i]))
    return largest


cdef inline double largest_of(const double* a, Py_ssize_t n) noexcept nogil:
    cdef double largest = a[0]
    cdef Py_ssize_t i
    for i in range(1, n):
        largest = max(largest, a[i])
    return largest


cdef inline bint within_limit(const double* a, Py_ssize_t n) noexcept nogil:
    """Whether all are finite, and so small that no sum, step or square of them overflows."""
    cdef bint within = True
    cdef Py_ssize_t i
    for i in range(n):
        within &= fabs(a[i]) <= 1e50
    return within
