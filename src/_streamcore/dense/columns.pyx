"""Running moments of each coordinate. columns.pxd documents them."""

from libc.math cimport sqrt

from _streamcore.core.intrinsics cimport avx2_void, use_avx2

cdef bint AVX2 = use_avx2()


cdef inline void add_each(double* columns, Py_ssize_t width, double total, const double* x,
                          double weight) noexcept nogil:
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


cdef avx2_void add_avx2(double* columns, Py_ssize_t width, double total, const double* x,
                        double weight) noexcept nogil:
    add_each(columns, width, total, x, weight)


cdef void columns_add(double* columns, Py_ssize_t width, double total, const double* x,
                      double weight) noexcept nogil:
    if AVX2:
        add_avx2(columns, width, total, x, weight)
    else:
        add_each(columns, width, total, x, weight)


cdef inline void score_each(const double* columns, Py_ssize_t width, double total, const double* x,
                            double clip, double* out) noexcept nogil:
    cdef double score, variance
    cdef Py_ssize_t i
    for i in range(width):
        variance = column_variance(columns, width, total, i)
        score = min(max((x[i] - columns[i]) / sqrt(variance), -clip), clip)
        out[i] = score if (variance > 0) & (x[i] == x[i]) else 0


cdef avx2_void score_avx2(const double* columns, Py_ssize_t width, double total, const double* x,
                          double clip, double* out) noexcept nogil:
    score_each(columns, width, total, x, clip, out)


cdef void columns_score(const double* columns, Py_ssize_t width, double total, const double* x,
                        double clip, double* out) noexcept nogil:
    if AVX2:
        score_avx2(columns, width, total, x, clip, out)
    else:
        score_each(columns, width, total, x, clip, out)
