from libc.stdint cimport uint32_t, uint64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.intrinsics cimport prefetch

cdef enum:
    MAX_FEATURES = 1 << 22  # in one row, after crossing
    MAX_ORDER = 8
    WORK_PER_FEATURE = 6    # doubles in `Features.work`
    LANES = 4


# A row as a vector over the table's slots: crossed, without zeros and missing values, and with
# the values of entries that share a slot added up. `values` is padded with zeros to whole LANES.
cdef struct Features:
    uint32_t* slots
    double* values
    Py_ssize_t size
    double* work  # scratch for the caller
    # The rest is the hasher's own.
    Py_ssize_t capacity
    uint32_t* seen  # open addressing; holds base + the index in `slots`
    uint32_t seen_mask, base


cdef struct Cross:
    int order
    int patterns[MAX_ORDER]  # sorted, so that equal patterns stand together


cdef class Hasher:
    cdef readonly uint32_t mask
    cdef readonly Py_ssize_t cross_count
    # The table that the slots index, for prefetching. Its owner sets both in `bind`.
    cdef const char* table
    cdef Py_ssize_t bytes_per_slot
    # Off for an owner whose step is linear in the values, to which a repeated slot is no matter.
    cdef bint merges
    cdef Cross* crosses
    cdef list patterns
    # Which patterns a field matches, one bit each: an open-addressing table, and those of "*".
    cdef uint32_t* known_fields
    cdef uint64_t* field_matches
    cdef uint64_t match_all
    cdef Py_ssize_t field_count
    cdef tuple buffers

    # `features` starts as zero bytes, may be reused from row to row, and ends in `release`.
    cdef int expand(self, const Row* row, Features* features) except -1 nogil
    cdef int add_crosses(self, const Row* row, Features* features) except -1 nogil
    cdef Py_ssize_t place_of(self, uint32_t field) noexcept nogil
    cpdef meet_field(self, str name, uint32_t field)


cdef void release(Features* features) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return (size + LANES - 1) & -LANES


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    """Over `padded(size)` terms, in fixed lanes, so that every instruction set rounds alike."""
    cdef double sums[LANES]
    cdef Py_ssize_t block, lane
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(padded(size) // LANES):
        for lane in range(LANES):
            sums[lane] += a[block * LANES + lane] * b[block * LANES + lane]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline void warm(Hasher hasher, const uint32_t* keys, Py_ssize_t count) noexcept nogil:
    """Prefetch these keys' cells."""
    cdef const char* table = hasher.table
    cdef Py_ssize_t i, stride = hasher.bytes_per_slot
    cdef uint32_t mask = hasher.mask
    for i in range(count):
        prefetch(table + (keys[i] & mask) * stride)
