from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.state cimport Stateful


# A row that waits for its label. After it stand `notes` doubles (the served prediction, then the
# memo: the learner's, and any tags of slices), the values that are not 1, their places, the keys,
# and the fields if kept.
cdef struct Pending:
    double time
    double label
    double weight
    double offset
    uint32_t successor  # words from here to the next row of its stratum; 0 if there is none yet
    uint32_t size
    uint32_t unusual    # how many values are not 1
    uint16_t outputs
    uint8_t memo_size
    uint8_t flags


cdef enum:
    HAS_FIELDS = 1
    SETTLED = 2
    TAUGHT = 4


# Positions count words since the first row ever, so they outlive any moving of the memory.
cdef struct Extent:
    int64_t base  # of the array's first word
    int64_t head  # of the oldest row
    int64_t tail


cdef class PendingRows(Stateful):
    cdef Extent* extent
    cdef uint64_t* words
    cdef Py_ssize_t usable
    cdef public int64_t most_bytes
    cdef double* values  # scratch for `borrow`
    cdef double* ones
    cdef Py_ssize_t value_capacity
    cdef object scratch

    # Add a row at the tail, with the header's other fields zero. Moves the other rows.
    cdef Pending* append(self, const Row* row, bint with_fields, Py_ssize_t outputs,
                         Py_ssize_t memo_size) except NULL nogil
    # Valid until the next call.
    cdef int borrow(self, const Pending* pending, Row* row) except -1 nogil
    cdef int make_room(self, Py_ssize_t words) except -1 with gil
    cdef int widen(self, Py_ssize_t size) except -1 with gil


cdef inline double* notes_of(const Pending* pending) noexcept nogil:
    return <double*> (pending + 1)


cdef inline uint32_t* keys_of(const Pending* p) noexcept nogil:
    return <uint32_t*> (notes_of(p) + p.outputs + p.memo_size + p.unusual) + p.unusual


cdef inline int64_t words_of(const Pending* p) noexcept nogil:
    cdef int64_t halves = <int64_t> p.unusual + (<int64_t> p.size << (p.flags & HAS_FIELDS))
    return sizeof(Pending) // 8 + p.outputs + p.memo_size + <int64_t> p.unusual + (halves + 1) // 2


cdef int refuse_damage() except -1 with gil


cdef inline Pending* pending_at(PendingRows rows, int64_t position) except NULL nogil:
    """Checked, since positions may come from a file."""
    cdef Pending* pending
    if rows.extent.head <= position <= rows.extent.tail - <int64_t> sizeof(Pending) // 8:
        pending = <Pending*> (rows.words + (position - rows.extent.base))
        if position + words_of(pending) <= rows.extent.tail:
            return pending
    refuse_damage()
