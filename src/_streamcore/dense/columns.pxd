# Welford's update for every coordinate at once, as three runs of `width` numbers: the means, the
# sums of squared deviations, and the weight of the rows in which each value was missing. Counting
# what is missing lets a feature that appears late start from zeros, as its earlier values were.

cdef inline void columns_add(double* columns, Py_ssize_t width, double total, const double* x,
                             double weight) noexcept nogil:
    """`total` is the weight of the rows so far."""
    cdef double* squares = columns + width
    cdef double* missing = columns + 2 * width
    cdef double before, gap, step
    cdef Py_ssize_t i
    for i in range(width):
        before = max(total - missing[i], 0.0)
        gap = x[i] - columns[i] if x[i] == x[i] else 0.0
        missing[i] += 0.0 if x[i] == x[i] else weight
        step = gap * (weight / (before + weight))
        squares[i] += before * step * gap
        columns[i] += step


cdef inline double column_weight(const double* columns, Py_ssize_t width, double total,
                                 Py_ssize_t i) noexcept nogil:
    return total - columns[2 * width + i]


cdef inline double column_variance(const double* columns, Py_ssize_t width, double total,
                                   Py_ssize_t i) noexcept nogil:
    cdef double weight = column_weight(columns, width, total, i)
    return columns[width + i] / weight if weight > 0 else 0
