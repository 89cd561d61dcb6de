from libc.stdint cimport uint32_t, uint64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport prefetch

cdef enum:
    MAX_FEATURES = 1 << 22  # in one row, after crossing
    MAX_ORDER = 8
    WORK_PER_FEATURE = 6    # doubles in `Features.work`
    LANES = 4

cdef extern from *:
    const double MODERATE "1e60"  # values and slopes up to this size cannot make a step overflow


# A row as a vector over the table's slots: crossed, without zeros and missing values, and with
# the values of entries that share a slot added up. `values` is padded with zeros to whole LANES.
cdef struct Features:
    uint32_t* slots
    double* values
    Py_ssize_t size
    double* work  # scratch for the caller
    bint moderate  # if set, no entry was larger than MODERATE
    bint is_given  # if set, these are the next row's already, and `expand` does nothing
    # The slots of the row after, if they are known and the learner `paces_prefetch`.
    const uint32_t* later
    Py_ssize_t later_size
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
    cdef list distinct, patterns
    # Which patterns a field matches, one bit each: an open-addressing table, and those of "*".
    cdef uint32_t* known_fields
    cdef uint64_t* field_matches
    cdef uint64_t match_all
    cdef char may_match[1024]  # by a field's low bits: spares most entries the search
    cdef Py_ssize_t field_count
    cdef tuple buffers

    # `features` starts as zero bytes, may be reused from row to row, and ends in `release`.
    cdef int expand(self, const Row* row, Features* features) except -1 nogil
    cdef int add_crosses(self, const Row* row, Features* features) except -1 nogil
    cdef Py_ssize_t place_of(self, uint32_t field) noexcept nogil
    cpdef meet_field(self, str name, uint32_t field)


# Make room for a row of this size.
cdef int reserve(Features* features, Py_ssize_t size) except -1 nogil
cdef int enlarge(void** memory, size_t size) except -1 nogil
cdef void release(Features* features) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return (size + LANES - 1) & -LANES


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    """Over `padded(size)` terms."""
    return dot_unpadded(a, b, padded(size))


cdef inline double dot_unpadded(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    """In fixed lanes, so that every instruction set rounds alike."""
    cdef double sums[LANES]
    cdef Py_ssize_t block, lane, blocks = <size_t> size // LANES
    for lane in range(LANES):
        sums[lane] = 0
    for block in range(blocks):
        for lane in range(LANES):
            sums[lane] += a[block * LANES + lane] * b[block * LANES + lane]
    for lane in range(LANES - 1):
        if lane < size & (LANES - 1):
            sums[lane] += a[blocks * LANES + lane] * b[blocks * LANES + lane]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline uint64_t unusual_bit(double value) noexcept nogil:
    """A word whose top bit is set if the value is 0, NaN or larger than MODERATE."""
    cdef uint64_t magnitude = bits_of(value) << 1 >> 1
    return (magnitude - 1) | (bits_of(MODERATE) - magnitude)


cdef inline bint all_ones(const double* values, Py_ssize_t size) noexcept nogil:
    cdef uint64_t differences = 0
    cdef Py_ssize_t i
    for i in range(size):
        differences |= bits_of(values[i]) ^ bits_of(1)
    return differences == 0


cdef inline void warm(Hasher hasher, const uint32_t* keys, Py_ssize_t count) noexcept nogil:
    """Prefetch these keys' cells."""
    warm_table(hasher.table, hasher.bytes_per_slot, hasher.mask, keys, count)


cdef inline void warm_table(const char* table, Py_ssize_t stride, uint32_t mask,
                            const uint32_t* keys, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t block, i
    for block in range(count >> 2):  # In fours, or the loop costs as much as its work.
        for i in range(4):
            prefetch(table + (keys[4 * block + i] & mask) * stride)
    for i in range(count & -4, count):
        prefetch(table + (keys[i] & mask) * stride)
