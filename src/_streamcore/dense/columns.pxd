# Welford's update for every coordinate at once, as three runs of `width` numbers: the means, the
# sums of squared deviations, and the weight of the rows in which each value was missing. Counting
# what is missing lets a feature that appears late start from zeros, as its earlier values were.

# `total` is the weight of the rows so far.
cdef void columns_add(double* columns, Py_ssize_t width, double total, const double* x,
                      double weight) noexcept nogil
# Standard scores within ±clip; 0 for a missing value and for a column that has not varied.
cdef void columns_score(const double* columns, Py_ssize_t width, double total, const double* x,
                        double clip, double* out) noexcept nogil


cdef inline double column_weight(const double* columns, Py_ssize_t width, double total,
                                 Py_ssize_t i) noexcept nogil:
    return total - columns[2 * width + i]


cdef inline double column_variance(const double* columns, Py_ssize_t width, double total,
                                   Py_ssize_t i) noexcept nogil:
    cdef double weight = column_weight(columns, width, total, i)
    cdef double variance = columns[width + i] / weight  # Outside the condition, it vectorises.
    return variance if weight > 0 else 0
