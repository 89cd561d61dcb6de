# The summary of some rows of d columns, as a run of doubles:
#   faded_squares, weight, d means, the lower triangle of the co-moments row by row.
# With one column, all but the first double are a `Welford`. All zeros is the empty record.
# `faded_squares` is Σ weight·fade², which the unbiased variance of faded rows needs.

from libc.string cimport memcpy, memset

from _streamcore.stats.welford cimport Welford, welford_add

cdef enum:
    FADED_SQUARES = 0
    WEIGHT = 1
    MEANS = 2


cdef inline Py_ssize_t record_length(Py_ssize_t d) noexcept nogil:
    return MEANS + d + d * (d + 1) // 2


cdef inline void record_clear(double* record, Py_ssize_t d) noexcept nogil:
    memset(record, 0, record_length(d) * sizeof(double))


cdef inline void record_copy(double* record, const double* source, Py_ssize_t d) noexcept nogil:
    memcpy(record, source, record_length(d) * sizeof(double))


cdef inline void record_add_point(
    double* record, const double* row, double weight, Py_ssize_t d, double* gaps
) noexcept nogil:
    if d == 1:
        welford_add(<Welford*> (record + WEIGHT), row[0], weight)
        return
    cdef double before = record[WEIGHT]
    cdef double share = weight / (before + weight)
    cdef double* products = record + MEANS + d
    cdef double step
    cdef Py_ssize_t i, j
    for i in range(d):
        gaps[i] = row[i] - record[MEANS + i]
        record[MEANS + i] += gaps[i] * share
    for i in range(d):
        step = before * (gaps[i] * share)
        for j in range(i + 1):
            products[j] += step * gaps[j]
        products += i + 1
    record[WEIGHT] = before + weight


cdef inline void record_add(
    double* record, const double* row, double weight, Py_ssize_t d, double* gaps
) noexcept nogil:
    """`gaps` is scratch for d doubles."""
    record[FADED_SQUARES] += weight
    record_add_point(record, row, weight, d, gaps)


cdef inline void record_merge(
    double* record, const double* other, Py_ssize_t d, double* gaps
) noexcept nogil:
    cdef Py_ssize_t i
    if other[WEIGHT] > 0:
        record[FADED_SQUARES] += other[FADED_SQUARES]
        record_add_point(record, other + MEANS, other[WEIGHT], d, gaps)
        for i in range(MEANS + d, record_length(d)):
            record[i] += other[i]


cdef inline void record_fade(double* record, double factor, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t i
    # Once nothing is left, an old mean would only cost the next value its low digits.
    if record[WEIGHT] * factor == 0:
        record_clear(record, d)
        return
    record[FADED_SQUARES] *= factor * factor
    record[WEIGHT] *= factor
    for i in range(MEANS + d, record_length(d)):
        record[i] *= factor
