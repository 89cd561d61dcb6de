from libc.stdint cimport uint32_t

from _streamcore.linear.features cimport Features, Hasher


cdef struct Span:
    uint32_t first_slot
    uint32_t first_odd
    bint moderate


# A value other than 1. The crosses of categories have none.
cdef struct Odd:
    Py_ssize_t place
    double value


# What a hasher makes of a batch's first rows. `Batch.expanded` says how many.
cdef class Expansion:
    cdef Hasher hasher
    cdef Span* spans  # one for each row, and one more
    cdef uint32_t* slots
    cdef Odd* odds
    cdef Py_ssize_t span_room, slot_room, odd_room

    # Make `features` what `expand` would, and have `expand` leave them so until `is_given` is off.
    cdef int give(self, Py_ssize_t row, Features* features) except -1 nogil
