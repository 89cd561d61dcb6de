"""Fitting a column's bins, and comparing a window with its reference."""

from libc.math cimport fabs, log, sqrt
from libc.stdlib cimport qsort
from libc.string cimport memset

import numpy as np

cdef double LOSS_FADING = 0.8  # Per window. An improving model's early losses must not linger.

OUTER_BINS = [0, 2 * EDGES]
COLUMN = np.dtype([
    *[(name, "f8") for name in ("field", "distance", "sampled", "salt", "reference_rows")],
    ("edges", "f8", EDGES + 1), ("counts", "f8", BINS), ("reference", "f8", BINS),
    ("losses", "f8", (BINS, 3)), ("reference_losses", "f8", (BINS, 3)),
    ("numbers", "f8", SAMPLE), ("tokens", "f8", SAMPLE),
])


cpdef double chi_squared_bound(double freedom, double strictness) noexcept nogil:
    """Exceeded with probability below exp(-strictness) (Laurent and Massart 2000)."""
    return freedom + 2 * sqrt(freedom * strictness) + 2 * strictness


cdef double shift_of(Column* column, double rows, double strictness) noexcept nogil:
    """The two-sample G statistic beyond chance, per row; 0 unless it is significant."""
    cdef double old, new, g = 0, freedom = -1, old_rows = column.reference_rows
    cdef int place
    column.counts[ABSENT] = rows
    for place in range(ABSENT):
        column.counts[ABSENT] -= column.counts[place]
    if old_rows == 0:
        return 0
    for place in range(BINS):
        old, new = column.reference[place], column.counts[place]
        freedom += old + new > 0
        if old > 0:
            g += 2 * old * log(old * (old_rows + rows) / ((old + new) * old_rows))
        if new > 0:
            g += 2 * new * log(new * (old_rows + rows) / ((old + new) * rows))
    if g <= chi_squared_bound(freedom, strictness):
        return 0
    return (g - freedom) * (1 / rows + 1 / old_rows)


cdef void move_on(Column* column, double rows) noexcept nogil:
    """Fold the window into the reference, or begin a new reference if the bins change."""
    cdef int place
    if column.distance > 0 or column.sampled == SAMPLE:
        if column.distance > 0:
            column.distance = column.sampled = 0
        else:
            fit_bins(column)
        column.reference_rows = 0
        memset(column.reference, 0, BINS * sizeof(double))
        forget_column_losses(column)
    elif column.reference_rows < REFERENCE_WINDOWS * rows:
        column.reference_rows += rows
        for place in range(BINS):
            column.reference[place] += column.counts[place]
    fade(<double*> column.reference_losses, <double*> column.losses, 3 * BINS)


cdef void fade(double* reference, double* latest, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        # Without the cut-off, a bin that is never hit again would end as a slow subnormal.
        reference[k] = LOSS_FADING * reference[k] * (fabs(reference[k]) > 1e-30) + latest[k]
        latest[k] = 0


cdef void forget_column_losses(Column* column) noexcept nogil:
    memset(column.losses, 0, BINS * sizeof(Losses))
    memset(column.reference_losses, 0, BINS * sizeof(Losses))


cdef int ascending(const void* left, const void* right) noexcept nogil:
    cdef double a = (<const double*> left)[0], b = (<const double*> right)[0]
    return (a > b) - (a < b)


cdef void fit_bins(Column* column) noexcept nogil:
    """Put the edges at the sample's quantiles, and pick the salt that best parts its tokens."""
    cdef double numbers[SAMPLE]
    cdef uint64_t taken, bit
    cdef int k, salt, parts, count = 0, most_parts = 0
    for salt in range(SALTS):
        taken = parts = 0
        for k in range(SAMPLE):
            if isnan(column.numbers[k]):
                bit = 1ULL << token_bin(<uint32_t> column.tokens[k], salt)
                parts += not taken & bit
                taken |= bit
        if parts > most_parts:
            column.salt, most_parts = salt, parts
    for k in range(SAMPLE):
        numbers[count] = column.numbers[k]
        count += not isnan(column.numbers[k])
    qsort(numbers, count, sizeof(double), ascending)
    for k in range(EDGES if count else 0):
        column.edges[k] = numbers[(k + 1) * count // (EDGES + 1)]
    column.sampled = SAMPLE + 1
