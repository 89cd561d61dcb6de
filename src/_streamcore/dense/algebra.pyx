"""Vector loops, each in an AVX2 and a baseline form. algebra.pxd documents them."""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport avx2_void, use_avx2

cdef bint AVX2 = use_avx2()


cdef inline double distance(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t _
    for _ in range(width >> 2):
        s0 += (a[0] - b[0]) * (a[0] - b[0])
        s1 += (a[1] - b[1]) * (a[1] - b[1])
        s2 += (a[2] - b[2]) * (a[2] - b[2])
        s3 += (a[3] - b[3]) * (a[3] - b[3])
        a += LANES
        b += LANES
    return (s0 + s2) + (s1 + s3)


cdef inline void compare(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
                         double* out, bint by_distance) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = distance(matrix, x, width) if by_distance else dot(matrix, x, width)
        matrix += width


cdef avx2_void compare_avx2(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
                            double* out, bint by_distance) noexcept nogil:
    if by_distance:  # As a constant, it leaves the loops.
        compare(matrix, n, width, x, out, True)
    else:
        compare(matrix, n, width, x, out, False)


cdef void dots(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
               double* out) noexcept nogil:
    if AVX2:
        compare_avx2(matrix, n, width, x, out, False)
    else:
        compare(matrix, n, width, x, out, False)


cdef void distances(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
                    double* out) noexcept nogil:
    if AVX2:
        compare_avx2(matrix, n, width, x, out, True)
    else:
        compare(matrix, n, width, x, out, True)


cdef inline void decay_each(double* values, Py_ssize_t n, double rate) noexcept nogil:
    """exp(z) = 2^k·exp(r) with |r| ≤ ln(2)/2, where 12 terms of the series are enough."""
    cdef double rounder = 6755399441055744.0  # Adding 1.5·2⁵² leaves an integer in the low bits.
    cdef double z, k, r, r2, r4, low, middle, high, power
    cdef uint64_t exponent
    cdef Py_ssize_t i
    for i in range(n):
        z = max(-rate * values[i], -300.0)  # Far from subnormal numbers, even when squared.
        k = z * 1.4426950408889634 + rounder
        exponent = (bits_of(k) + 1023) << 52
        memcpy(&power, &exponent, 8)
        k -= rounder
        r = (z - k * 0.6931471803691238) - k * 1.9082149292705877e-10
        r2 = r * r
        r4 = r2 * r2
        low = (1 + r) + r2 * (1.0 / 2 + r * (1.0 / 6))
        middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040))
        high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800))
        values[i] = power * (low + r4 * (middle + r4 * high))


cdef avx2_void decay_avx2(double* values, Py_ssize_t n, double rate) noexcept nogil:
    decay_each(values, n, rate)


cdef void decay(double* values, Py_ssize_t n, double rate) noexcept nogil:
    if AVX2:
        decay_avx2(values, n, rate)
    else:
        decay_each(values, n, rate)


cdef inline double deviations(const double* values, Py_ssize_t width, double centre,
                              bint squared) noexcept nogil:
    cdef double lanes[16]
    cdef double gap
    cdef Py_ssize_t _, i
    for i in range(16):
        lanes[i] = 0
    for _ in range(width >> 4):
        for i in range(16):
            gap = values[i] - centre
            lanes[i] += gap * gap if squared else gap
        values += 16
    for i in range(4):
        lanes[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12])
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline void two_passes(const double* values, Py_ssize_t width, double* out) noexcept nogil:
    # Measured from the first value, the mean of a constant is exact.
    out[0] = values[0] + deviations(values, width, values[0], False) / width
    out[1] = deviations(values, width, out[0], True)


cdef avx2_void two_passes_avx2(const double* values, Py_ssize_t width, double* out) noexcept nogil:
    two_passes(values, width, out)


cdef void mean_and_squares(const double* values, Py_ssize_t width, double* out) noexcept nogil:
    if AVX2:
        two_passes_avx2(values, width, out)
    else:
        two_passes(values, width, out)


cdef inline int64_t headroom(const double* values, Py_ssize_t n, double bound) noexcept nogil:
    """Negative if any value is out of bounds: magnitudes are ordered like their bits."""
    cdef int64_t signs = 0
    cdef Py_ssize_t i
    for i in range(n):
        signs |= <int64_t> (bits_of(bound) - bits_of(fabs(values[i])))
    return signs


cdef avx2_void headroom_avx2(const double* values, Py_ssize_t n, double bound,
                             int64_t* signs) noexcept nogil:
    signs[0] = headroom(values, n, bound)


cdef bint all_within(const double* values, Py_ssize_t n, double bound) noexcept nogil:
    cdef int64_t signs
    if AVX2:
        headroom_avx2(values, n, bound, &signs)
    else:
        signs = headroom(values, n, bound)
    return signs >= 0
