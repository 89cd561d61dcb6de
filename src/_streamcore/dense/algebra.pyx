"""Vector loops, each in an AVX2 and a baseline form. algebra.pxd documents them."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport avx2_void, prefetch, use_avx2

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


cdef avx2_void four_avx2(const double* matrix, Py_ssize_t width, const double* x, double* lanes,
                         bint by_distance) noexcept nogil:
    """A function of its own: within an outer loop, GCC leaves it scalar."""
    if by_distance:  # As a constant, it leaves the loop.
        compare_four(matrix, width, x, lanes, True)
    else:
        compare_four(matrix, width, x, lanes, False)


cdef inline void compare(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
                         double* out, bint by_distance) noexcept nogil:
    cdef double lanes[64 * LANES]
    cdef Py_ssize_t i, count
    while AVX2 and n >= 4:
        count = min(n & -4, 64)
        for i in range(count >> 2):
            four_avx2(matrix, width, x, lanes + 4 * i * LANES, by_distance)
            matrix += 4 * width
        for i in range(count):
            out[i] = lane_sum(lanes + i * LANES)
        out, n = out + count, n - count
    for i in range(n):
        out[i] = distance(matrix, x, width) if by_distance else dot(matrix, x, width)
        matrix += width


cdef void dots(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
               double* out) noexcept nogil:
    compare(matrix, n, width, x, out, False)


cdef void distances(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
                    double* out) noexcept nogil:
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
    return lane_sum(lanes)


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


cdef inline void copy_each(double* out, Py_ssize_t width, const double* values, Py_ssize_t size,
                           Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t row, i
    for row in range(n):
        for i in range(size):
            out[row * width + i] = values[row * size + i] + 0.0


cdef avx2_void copy_avx2(double* out, Py_ssize_t width, const double* values, Py_ssize_t size,
                         Py_ssize_t n) noexcept nogil:
    copy_each(out, width, values, size, n)


cdef bint copy_rows(double* out, Py_ssize_t width, const double* values, Py_ssize_t size,
                    Py_ssize_t n, double bound) noexcept nogil:
    if AVX2:
        copy_avx2(out, width, values, size, n)
    else:
        copy_each(out, width, values, size, n)
    return all_within(values, n * size, bound)


# Rows on their way into a triangle of products.
cdef struct Scatter:
    double* triangle
    double* mean
    const double* rows
    const double* weights
    Py_ssize_t n, d
    double weight
    double* panels  # Panel p holds columns [p·PANEL, (p + 1)·PANEL) of every centred row.


cdef inline void centre_panel(const Scatter* s, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Measured from the first row, the mean of a constant is exact."""
    cdef double origin[PANEL]
    cdef double shift[PANEL]
    cdef double gaps[PANEL]
    cdef double* panel = s.panels + first * s.n
    cdef const double* values = s.rows + first
    cdef double scale
    cdef Py_ssize_t row, i
    for i in range(PANEL):
        origin[i], shift[i] = values[i] if i < count else 0, 0
    for row in range(s.n):
        prefetch(values + PANEL)  # As in `compare_four`, it keeps each row in whole vectors.
        scale = s.weights[row] if s.weights else 1
        for i in range(PANEL):
            gaps[i] = values[i] - origin[i] if i < count else 0
        for i in range(PANEL):
            panel[row * PANEL + i] = gaps[i]
            shift[i] += scale * gaps[i]
        values += s.d
    for i in range(PANEL):
        shift[i] /= s.weight
    for row in range(s.n):
        for i in range(PANEL):
            panel[row * PANEL + i] -= shift[i]
    for row in range(s.n if s.weights else 0):
        scale = sqrt(s.weights[row])
        for i in range(PANEL):
            panel[row * PANEL + i] *= scale
    for i in range(count):
        s.mean[first + i] = origin[i] + shift[i]


cdef inline void add_tile(const Scatter* s, Py_ssize_t top, Py_ssize_t left) noexcept nogil:
    """Four rows of the triangle by one panel, summed in registers."""
    cdef double sums[4][PANEL]
    cdef const double* a = s.panels + (top & -PANEL) * s.n + top % PANEL
    cdef const double* b = s.panels + left * s.n
    cdef double* out
    cdef Py_ssize_t _, i, j
    for i in range(4):
        for j in range(PANEL):
            sums[i][j] = 0
    for _ in range(s.n):
        prefetch(b + 16 * PANEL)
        for i in range(4):
            for j in range(PANEL):
                sums[i][j] += a[i] * b[j]
        a += PANEL
        b += PANEL
    for i in range(min(4, s.d - top)):
        out = s.triangle + (top + i) * (top + i + 1) // 2 + left
        if left + PANEL <= top:
            for j in range(PANEL):
                out[j] += sums[i][j]
        else:
            for j in range(top + i + 1 - left):
                out[j] += sums[i][j]


cdef inline void scatter(Scatter s) noexcept nogil:
    cdef Py_ssize_t panel, group, whole = s.d // PANEL
    for panel in range(whole):
        centre_panel(&s, panel * PANEL, PANEL)
    if s.d % PANEL:
        centre_panel(&s, whole * PANEL, s.d % PANEL)
    for group in range(padded(s.d) // 4):
        for panel in range(4 * group // PANEL + 1):
            add_tile(&s, 4 * group, panel * PANEL)


cdef avx2_void scatter_avx2(Scatter s) noexcept nogil:
    scatter(s)


cdef double add_products(double* triangle, double* mean, const double* rows, const double* weights,
                         Py_ssize_t n, Py_ssize_t d, double* scratch) noexcept nogil:
    cdef Scatter s = Scatter(triangle, mean, rows, NULL, n, d, n, scratch)
    cdef Py_ssize_t row
    for row in range(n if weights else 0):
        if weights[row] != 1:
            s.weights, s.weight = weights, 0
            break
    for row in range(n if s.weights else 0):
        s.weight += weights[row]
    if AVX2:
        scatter_avx2(s)
    else:
        scatter(s)
    return s.weight
