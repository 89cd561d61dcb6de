"""The running mean and unit of numbers, and their standard scores."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from _streamcore.core.intrinsics cimport avx2_void, baseline_void, prefetch, use_avx2

cdef enum:
    VALUES_AHEAD = 2048


# Passed as a variable: compilers turn a choice against a constant into branches.
cdef struct Limits:
    double clip       # a value counts for at most this many units
    double memory     # values
    double unclipped  # the first values are measured whole, as there is no unit yet
    double largest


cdef bint AVX2 = use_avx2()
cdef Limits LIMITS = Limits(clip=12, memory=5000, unclipped=16, largest=1e100)


cdef double clip_limit() noexcept nogil:
    return LIMITS.clip


cdef inline double indicator(bint condition) noexcept nogil:
    return condition


cdef inline Measure measured(Measure m, double x, bint centred, Limits limits) noexcept nogil:
    """Welford's update by an x that is not NaN, in a way that no single value can spoil.

    It only selects and never branches, so that a loop over many numbers vectorises.
    """
    x = clipped(x, limits.largest)
    m.nonzero += indicator(x != 0)
    cdef double size = fabs(x) * m.per_unit
    # Start afresh if the unit came from an outlier.
    cdef double kept = 1 - (
        indicator(m.nonzero < 4 * limits.unclipped) * indicator(size > 0) * indicator(size < 1e-6)
    )
    m.mean, m.variance, m.count = kept * m.mean, kept * m.variance, kept * m.count
    cdef double distance = x - m.mean
    cdef double within = clipped(distance * m.per_unit, limits.clip) / m.per_unit
    distance = within if indicator(m.count >= limits.unclipped) * m.per_unit > 0 else distance
    m.count = min(m.count + 1, limits.memory)
    cdef double share = 1 / m.count
    if centred:
        m.mean += share * distance
        m.variance = (1 - share) * (m.variance + share * distance * distance)
    else:
        m.variance += share * (distance * distance - m.variance)
    cdef double deviation = sqrt(m.variance), unit = deviation if m.variance > 0 else fabs(m.mean)
    cdef double per_unit = 1 / unit
    m.per_unit = per_unit if unit > 1 / limits.largest else 0
    return m


cdef void measure(Measure* m, double x) noexcept nogil:
    if x == x:
        m[0] = measured(m[0], x, False, LIMITS)


cdef void load_columns(Columns* c, const Measure* measures, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    c.width = width
    for i in range(width):
        set_column(c, i, measures[i])


cdef void store_columns(const Columns* c, Measure* measures) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(c.width):
        measures[i] = column(c, i)


cdef void measure_columns(Columns* c, const double* x) noexcept nogil:
    sweep(c, x, 1, NULL)


cdef void score_columns(Columns* c, const double* x, Py_ssize_t rows,
                        double* scores) noexcept nogil:
    sweep(c, x, rows, scores)


cdef inline Measure column(const Columns* c, Py_ssize_t i) noexcept nogil:
    return Measure(c.mean[i], c.per_unit[i], c.variance[i], c.count[i], c.nonzero[i])


cdef inline void set_column(Columns* c, Py_ssize_t i, Measure m) noexcept nogil:
    c.mean[i], c.per_unit[i], c.variance[i] = m.mean, m.per_unit, m.variance
    c.count[i], c.nonzero[i] = m.count, m.nonzero


cdef inline void sweep_rows(Columns* c, const double* x, Py_ssize_t rows,
                            double* scores) noexcept nogil:
    """Write the rows' scores, or without a place for them, measure the one row."""
    cdef Py_ssize_t i, _row, width = c.width
    cdef uint64_t missing = 0
    cdef Limits limits = LIMITS
    if scores != NULL:
        for _row in range(rows):
            for i in range((width + 7) >> 3):
                prefetch(x + VALUES_AHEAD + 8 * i)
            for i in range(width):
                scores[i] = score(x[i], c.mean[i], c.per_unit[i], limits.clip)
            x += width
            scores += width
        return
    for i in range(width):
        missing |= x[i] != x[i]
    if not missing:
        for i in range(width):
            set_column(c, i, measured(column(c, i), x[i], True, limits))
        return
    for i in range(width):
        if x[i] == x[i]:
            set_column(c, i, measured(column(c, i), x[i], True, limits))


cdef avx2_void sweep_with_avx2(Columns* c, const double* x, Py_ssize_t rows,
                               double* scores) noexcept nogil:
    sweep_rows(c, x, rows, scores)


cdef baseline_void sweep_without_avx2(Columns* c, const double* x, Py_ssize_t rows,
                                      double* scores) noexcept nogil:
    sweep_rows(c, x, rows, scores)


cdef inline void sweep(Columns* c, const double* x, Py_ssize_t rows, double* scores) noexcept nogil:
    if AVX2:
        sweep_with_avx2(c, x, rows, scores)
    else:
        sweep_without_avx2(c, x, rows, scores)
