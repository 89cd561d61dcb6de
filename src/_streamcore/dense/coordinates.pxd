cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from _streamcore.core.batch cimport Row
from _streamcore.core.state cimport Stateful

cdef enum:
    MAX_DENSE = 8192  # the most features of a dense vector, which lives on the stack
    ORDINARY = 1000000  # a value beyond this is large


cdef struct Slot:
    uint32_t key
    int32_t place  # -1 if the slot is vacant


@cython.final
cdef class Coordinates(Stateful):
    # Features are numbered as they first show a value other than 0, and within a row by key, so
    # neither zeros nor the order of a dict matter.
    cdef readonly Py_ssize_t size, limit
    # The room that arrays keep for them: a multiple of LANES that depends on `size` and `limit`.
    cdef readonly Py_ssize_t width
    # Whether categories are passed over, and whether `spread` keeps NaN rather than writing 0.
    cdef bint numbers_only, keeps_missing
    cdef uint32_t* keys
    cdef double* largest
    cdef int64_t* stored_size
    cdef Slot* slots  # Rebuilt by `bind`, so not part of the state.
    cdef object slot_memory
    cdef int shift

    # Whether the row has every feature, in order.
    cdef bint is_in_order(self, const Row* row) noexcept nogil
    # Write the row's known features to x, which has `width` numbers. Returns whether the row is
    # notable: it has a new feature or a large value, and `vet` and `admit` must see it.
    cdef int spread(self, const Row* row, double* x) except -1 nogil
    # Raise BadRow if the row cannot be admitted. Changes nothing.
    cdef int vet(self, const Row* row) except -1 nogil
    # Number the new features of a vetted row, and note its large values. Returns how many are new.
    cdef Py_ssize_t admit(self, const Row* row) except -1 nogil


cdef inline Slot* slot_of(Coordinates self, uint32_t key) noexcept nogil:
    cdef uint32_t at = <uint32_t> (key * 0x9E3779B1U) >> self.shift
    while self.slots[at].key != key and self.slots[at].place >= 0:
        at = (at + 1) & (0xFFFFFFFFU >> self.shift)
    return &self.slots[at]


cdef inline Py_ssize_t place_of(Coordinates self, uint32_t key) noexcept nogil:
    """The key's coordinate, or -1."""
    return slot_of(self, key).place


# Whether a value is so large that its row is notable. Raises BadRow if it is beyond all use.
cdef int is_large(double value) except -1 nogil
cdef int check_size(double value, const char* what) except -1 nogil
