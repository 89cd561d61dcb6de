from libc.stdint cimport int32_t, int64_t, uint64_t

from _streamcore.core.batch cimport Batch
from _streamcore.core.state cimport Stateful

cdef enum:
    MAX_COLUMNS = 8
    # A row's tags say which slices it belongs to, and wait with it for its label: where the
    # slices started, the row's number or time, and its segment in each column.
    MAX_TAGS = 2 + MAX_COLUMNS


cdef struct Sums:
    double rows
    double positives  # rows, not weight
    double weight
    double labels
    double predicted
    double loss       # log loss, or squared error
    double hits       # right answers, or absolute error


# Sums and a histogram of scores for each key, in the order in which the keys came.
cdef class Tallies(Stateful):
    cdef Py_ssize_t most, bin_count, capacity
    cdef int64_t* count
    cdef uint64_t* keys
    cdef Sums* sums
    cdef double* bins
    cdef int32_t* index  # open addressing; a key's place plus 1
    cdef object index_memory

    cdef Py_ssize_t find(self, uint64_t key) noexcept nogil
    cpdef Py_ssize_t admit(self, uint64_t key) except -1


cdef class Slices(Stateful):
    cdef readonly Py_ssize_t tag_count
    cdef dict spellings  # key -> text, as the readers report them. Not part of the state.
    cdef Py_ssize_t columns
    cdef int classes
    cdef bint by_time
    cdef Tallies windows
    cdef tuple segments
    cdef double* clock  # the rows shown at the start and by now, and the length of a window

    # Write `tag_count` tags for the next row to be shown, which is row i of the batch.
    cdef int tag(self, Batch batch, Py_ssize_t i, double* tags) except -1 nogil
    cdef int add(self, const double* tags, const double* out, Py_ssize_t outputs, double y,
                 double weight) except -1 nogil


cdef inline void count_shown(Slices slices) noexcept nogil:
    slices.clock[1] += 1
