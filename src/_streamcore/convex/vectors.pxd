from libc.math cimport fabs


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """Two running sums halve the wait for additions, which is most of a small round."""
    cdef double even = a[0] * b[0], odd = a[1] * b[1] if n > 1 else 0
    cdef Py_ssize_t i
    for i in range(1, n // 2):
        even += a[2 * i] * b[2 * i]
        odd += a[2 * i + 1] * b[2 * i + 1]
    if n > 1 and n % 2:
        even += a[n - 1] * b[n - 1]
    return even + odd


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
