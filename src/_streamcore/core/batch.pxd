from libc.stdint cimport int64_t, uint32_t, uint64_t

from _streamcore.core.intrinsics cimport prefetch

cdef enum:
    ENTRIES_AHEAD = 96


# One row, borrowed from a batch. Entry i is a number if keys[i] == fields[i] (a position, or the
# key of a column's name); otherwise it is a token of the column or namespace fields[i], such as a
# category with the value 1. Keys may repeat, and then their values add up. A value of 0 means the
# same as no entry, NaN means missing, and no value is infinite.
cdef struct Row:
    const uint32_t* keys
    const uint32_t* fields
    const double* values
    Py_ssize_t size
    double offset  # added to the margin by learners that have one
    # `size` keys of rows that come soon, or simply `keys`: worth prefetching while on this row.
    const uint32_t* upcoming


# What a log says about a row besides its features. NaN stands for "not given".
cdef struct RowInfo:
    double label       # a number, or the index of a class
    double weight      # negative if the row was rejected
    double offset
    double time        # microseconds
    double label_time
    uint64_t join_key
    int64_t line       # counted from `Batch.first_line`


cdef class Batch:
    cdef readonly Py_ssize_t size
    # Where the rows came from, for messages: "line" or "row" number `first_line + info.line`.
    cdef public object source
    cdef public Py_ssize_t first_line, lines
    cdef public dict rejections   # row -> BadRow
    cdef public dict field_names  # name -> field, for those that this reader had not met before

    cdef int64_t* starts  # NULL for a dense batch, whose rows all have `width` entries
    cdef Py_ssize_t width
    # Whether all rows have the first one's fields and values. Then only those need be written,
    # and they stay in the cache.
    cdef bint uniform
    cdef uint32_t* keys
    cdef uint32_t* fields
    cdef double* values
    cdef RowInfo* infos
    # For each row, the hash of its value in each column that metrics are sliced by.
    cdef uint64_t* segments
    cdef Py_ssize_t segment_count
    cdef Py_ssize_t row_capacity, entry_capacity
    cdef dict buffers
    # The work of a learner's `preparer` on the first `expanded` rows. Its memory outlives them.
    cdef object expansion
    cdef readonly Py_ssize_t expanded

    cdef int point(self) except -1
    cdef int grow(self, Py_ssize_t rows, Py_ssize_t entries) except -1 with gil
    cpdef clear(self)
    cpdef segment_keys(self, Py_ssize_t count)


cdef inline int reserve(Batch batch, Py_ssize_t entries) except -1 nogil:
    """Make room for one more row, and for this many entries in all."""
    if batch.size >= batch.row_capacity or entries > batch.entry_capacity:
        batch.grow(batch.size + 1, entries)
    return 0


cdef inline void borrow_row(Batch batch, Py_ssize_t i, Row* row) noexcept nogil:
    cdef Py_ssize_t start = 0, shared = 0, ahead = 0
    if batch.starts == NULL:
        row.values, row.size = batch.values + i * batch.width, batch.width
    else:
        start = batch.starts[i]
        row.size = batch.starts[i + 1] - start
        shared = 0 if batch.uniform else start
        row.values = batch.values + shared
        ahead = min(start + ENTRIES_AHEAD, batch.starts[batch.size] - row.size)
    row.keys, row.upcoming = batch.keys + start, batch.keys + ahead
    row.fields = batch.fields + shared
    row.offset = 0 if batch.infos == NULL else batch.infos[i].offset


cdef inline void fetch_later_rows(Batch batch, const Row* row) noexcept nogil:
    """The CPU's own prefetcher stops at every page, and is too late for another core's writes."""
    cdef Py_ssize_t line
    for line in range(3):
        prefetch(row.upcoming + 192 + 16 * line)
    if not batch.uniform:
        for line in range(5):
            prefetch(row.values + 256 + 8 * line)
