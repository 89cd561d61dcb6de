"""A hashed model that holds only its used cells."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from _streamcore.core.batch cimport Batch, Row, borrow_row
from _streamcore.core.learner cimport Learner
from _streamcore.core.state cimport data_of
from _streamcore.linear.features cimport Features, Hasher, release, warm
from _streamcore.linear.hashed cimport HashedLearner

import numpy as np

from _streamcore.serving.pages import paged_zeros


# Of 32 neighbouring slots: which have a cell, and the first one's. Cell 0 stays empty.
cdef struct Group:
    uint32_t used
    uint32_t first_cell


cdef class CompactLearner(Learner):
    """Hashes rows as `original` does, and lets `small` predict from its own, shorter table.

    Slot arrays["slots"][i] of the original is cell i + 1 of `small`. Slots are renumbered after
    those of a row have been merged, so every sum has the original's terms in their order.
    """

    cdef Hasher hasher
    cdef HashedLearner small
    cdef Group* groups
    cdef object memory

    def __init__(self, HashedLearner original not None, HashedLearner small not None):
        self.hasher = original.hasher
        self.hasher.table, self.hasher.bytes_per_slot = NULL, 0
        self.small = self.children["small"] = small
        self.reads_fields, self.reads_names = original.reads_fields, original.reads_names
        self.arrays = {"slots": np.zeros(0, np.uint32)}
        self.bind()

    cpdef bind(self):
        cdef const uint32_t* slots = <uint32_t*> self.view("slots", np.uint32, (-1,))
        cdef Py_ssize_t i, count = len(self.arrays["slots"])
        if count > self.small.hasher.mask:
            raise ValueError("there are more slots than the table has cells")
        self.memory = paged_zeros((self.hasher.mask // 32 + 1, 2), np.uint32)
        self.groups, self.outputs = <Group*> data_of(self.memory), self.small.outputs
        cdef Group* group
        for i in range(count):
            if slots[i] > self.hasher.mask or (i and slots[i] <= slots[i - 1]):
                raise ValueError("the slots are out of order or out of range")
            group = &self.groups[slots[i] >> 5]
            group.first_cell = group.first_cell or i + 1
            group.used |= 1U << (slots[i] & 31)

    cpdef meet_field(self, str name, uint32_t field):
        self.hasher.meet_field(name, field)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        cdef Features features
        cdef Py_ssize_t i
        memset(&features, 0, sizeof(Features))
        try:
            self.hasher.expand(row, &features)
            for i in range(features.size):
                features.slots[i] = cell_of(self.groups, features.slots[i])
            warm(self.small.hasher, features.slots, features.size)
            self.small.predict_features(&features, row.offset, out)
        finally:
            release(&features)
        return 0


cdef inline uint32_t cell_of(const Group* groups, uint32_t slot) noexcept nogil:
    """Without a branch, as no pattern tells which of a row's values are known."""
    cdef Group group = groups[slot >> 5]
    cdef uint32_t earlier = count_bits(group.used & ((1U << (slot & 31)) - 1U))
    return (group.first_cell + earlier) * (group.used >> (slot & 31) & 1U)


cdef inline uint32_t count_bits(uint32_t word) noexcept nogil:
    word -= word >> 1 & 0x55555555U
    word = (word & 0x33333333U) + (word >> 2 & 0x33333333U)
    return <uint32_t> (((word + (word >> 4)) & 0x0F0F0F0FU) * 0x01010101U) >> 24


def slot_squares(HashedLearner learner not None, Batch batch not None):
    """For each slot of the learner's table, the sum of its squared values in these rows."""
    cdef double[::1] sums = np.zeros(learner.hasher.mask + 1LL)
    cdef Features features
    cdef Row row
    cdef Py_ssize_t i, j
    memset(&features, 0, sizeof(Features))
    try:
        for i in range(batch.size):
            borrow_row(batch, i, &row)
            learner.hasher.expand(&row, &features)
            for j in range(features.size):
                sums[features.slots[j]] += features.values[j] * features.values[j]
    finally:
        release(&features)
    return np.asarray(sums)
