# The drift monitor's histogram of one column, beside its reference from earlier windows.

from libc.math cimport NAN, isnan
from libc.stdint cimport uint32_t, uint64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.random cimport scramble

cdef enum:
    # A number's bin lies between two edges or on one, so that repeated values get their own.
    EDGES = 15
    FIRST_TOKEN = 2 * EDGES + 1
    TOKEN_BITS = 6
    MISSING = FIRST_TOKEN + (1 << TOKEN_BITS)
    ABSENT = MISSING + 1
    BINS = ABSENT + 1
    SAMPLE = 128
    SALTS = 32
    REFERENCE_WINDOWS = 20  # The reference then stands still, so that slow shifts add up.


# Of one row, or summed over rows. Labels are brought to a bounded number first.
cdef struct Losses:
    double rows
    double loss
    double label


cdef struct Column:
    double field
    double distance        # Above 0 if the column has shifted in the open episode.
    double sampled         # Above SAMPLE once the bins are fitted to the sample.
    double salt
    double reference_rows
    double[EDGES + 1] edges
    double[BINS] counts
    double[BINS] reference
    Losses[BINS] losses    # Of this window, or of both windows of an episode. ABSENT is not kept.
    Losses[BINS] reference_losses
    double[SAMPLE] numbers  # NaN where the sample has a token.
    double[SAMPLE] tokens


cpdef double chi_squared_bound(double freedom, double strictness) noexcept nogil
cdef double shift_of(Column* column, double rows, double strictness) noexcept nogil
cdef void move_on(Column* column, double rows) noexcept nogil
cdef void fade(double* reference, double* latest, Py_ssize_t size) noexcept nogil
cdef void forget_column_losses(Column* column) noexcept nogil


cdef inline void add_losses(Losses* sums, Losses row) noexcept nogil:
    sums.rows += row.rows
    sums.loss += row.loss
    sums.label += row.label


cdef inline int token_bin(uint32_t key, uint32_t salt) noexcept nogil:
    return scramble((<uint64_t> salt << 32) + key) >> (64 - TOKEN_BITS)


cdef inline int number_bin(const double* edges, double value) noexcept nogil:
    cdef int below = 8 * (edges[7] < value)
    below += 4 * (edges[below + 3] < value)
    below += 2 * (edges[below + 1] < value)
    below += edges[below] < value
    return 2 * below + ((below < EDGES) & (edges[below] == value))


cdef inline void tally(Column* column, const Row* row, Py_ssize_t j,
                       const Losses* losses) noexcept nogil:
    cdef bint is_number = row.keys[j] == row.fields[j]
    cdef int place = MISSING
    if not isnan(row.values[j]):
        if is_number:
            place = number_bin(column.edges, row.values[j])
        else:
            place = FIRST_TOKEN + token_bin(row.keys[j], <uint32_t> column.salt)
        if column.sampled < SAMPLE:
            column.numbers[<int> column.sampled] = row.values[j] if is_number else NAN
            column.tokens[<int> column.sampled] = row.keys[j]
            column.sampled += 1
    column.counts[place] += 1
    if losses.rows:
        add_losses(&column.losses[place], losses[0])
