# Vector loops. Sums run in fixed lanes, so the AVX2 and baseline forms give the same bits, and so
# does a vector that has been padded with zeros. A `width` is a multiple of LANES.

from _streamcore.core.intrinsics cimport prefetch

cdef enum:
    LANES = 4
    PANEL = 8  # the columns that `add_products` takes at a time


cdef inline Py_ssize_t padded(Py_ssize_t length) noexcept nogil:
    return (length + LANES - 1) & -LANES


cdef inline double dot(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t _
    for _ in range(width >> 2):
        s0 += a[0] * b[0]
        s1 += a[1] * b[1]
        s2 += a[2] * b[2]
        s3 += a[3] * b[3]
        a += LANES
        b += LANES
    return (s0 + s2) + (s1 + s3)


cdef inline void compare_four(const double* matrix, Py_ssize_t width, const double* x,
                              double* lanes, bint by_distance) noexcept nogil:
    """The LANES sums of each of four `dots` or `distances`, which do not wait for each other."""
    cdef double sums[4][LANES]
    cdef double value
    cdef Py_ssize_t _, row, i
    for row in range(4):
        for i in range(4):
            sums[row][i] = 0
    for _ in range(width >> 2):
        prefetch(matrix + 4 * width)  # Also keeps GCC from vectorising across steps, by shuffles.
        for row in range(4):
            for i in range(4):
                value = matrix[row * width + i]
                sums[row][i] += (value - x[i]) * (value - x[i]) if by_distance else value * x[i]
        matrix += LANES
        x += LANES
    for row in range(4):
        for i in range(4):
            lanes[row * LANES + i] = sums[row][i]


cdef inline double lane_sum(const double* lanes) noexcept nogil:
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline double total(const double* a, Py_ssize_t width) noexcept nogil:
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t _
    for _ in range(width >> 2):
        s0 += a[0]
        s1 += a[1]
        s2 += a[2]
        s3 += a[3]
        a += LANES
    return (s0 + s2) + (s1 + s3)


cdef inline void add_scaled(double* y, double scale, const double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += scale * x[i]


cdef inline Py_ssize_t index_of_least(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    cdef double least = values[0]
    for i in range(1, n):
        best = i if values[i] < least else best
        least = min(least, values[i])
    return best


# out[i] is the product of x with, or its squared distance from, row i of an n × width matrix.
cdef void dots(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
               double* out) noexcept nogil
cdef void distances(const double* matrix, Py_ssize_t n, Py_ssize_t width, const double* x,
                    double* out) noexcept nogil

# Replace each value, which is not negative, by exp(-rate × value), to 14 digits.
cdef void decay(double* values, Py_ssize_t n, double rate) noexcept nogil

# The mean of `width` values and the sum of their squared deviations; width is a multiple of 16.
cdef void mean_and_squares(const double* values, Py_ssize_t width, double* out) noexcept nogil

# Whether all n values are within ±bound, and so not NaN.
cdef bint all_within(const double* values, Py_ssize_t n, double bound) noexcept nogil

# Copy n rows of `size` values to the start of rows of `width`, turning -0 into the 0 that a sparse
# row gives. Returns `all_within` of them.
cdef bint copy_rows(double* out, Py_ssize_t width, const double* values, Py_ssize_t size,
                    Py_ssize_t n, double bound) noexcept nogil

# Write the weighted mean of n rows of d values, and add their weighted products around it to a
# lower triangle. `weights` may be NULL. `scratch` has n × d doubles, with d rounded up to PANEL.
# Returns the total weight.
cdef double add_products(double* triangle, double* mean, const double* rows, const double* weights,
                         Py_ssize_t n, Py_ssize_t d, double* scratch) noexcept nogil
