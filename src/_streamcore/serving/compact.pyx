"""A hashed model that holds only its used cells."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from _streamcore.core.batch cimport Batch, Row, borrow_row
from _streamcore.core.learner cimport Learner
from _streamcore.core.state cimport data_of
from _streamcore.linear.features cimport Features, Hasher, release
from _streamcore.linear.hashed cimport HashedLearner

import numpy as np


cdef struct Entry:
    uint32_t slot
    uint32_t cell  # 0 marks a free entry, and is also the empty cell that unknown slots read


cdef class CompactLearner(Learner):
    """Hashes rows as `original` does, and lets `small` predict from its own, shorter table.

    Slot arrays["slots"][i] of the original is cell i + 1 of `small`. Slots are renumbered after
    those of a row have been merged, so every sum has the original's terms in their order.
    """

    cdef Hasher hasher
    cdef HashedLearner small
    cdef Entry* entries
    cdef int shift
    cdef uint32_t mask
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
        cdef int bits = (2 * int(count) + 1).bit_length()
        self.memory = np.zeros((1LL << bits, 2), np.uint32)
        self.entries = <Entry*> data_of(self.memory)
        self.shift, self.mask, self.outputs = 32 - bits, (1ULL << bits) - 1, self.small.outputs
        for i in range(count):
            entry_of(self, slots[i])[0] = Entry(slots[i], i + 1)

    cpdef meet_field(self, str name, uint32_t field):
        self.hasher.meet_field(name, field)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        cdef Features features
        cdef Py_ssize_t i
        memset(&features, 0, sizeof(Features))
        try:
            self.hasher.expand(row, &features)
            for i in range(features.size):
                features.slots[i] = entry_of(self, features.slots[i]).cell
            self.small.predict_features(&features, row.offset, out)
        finally:
            release(&features)
        return 0


cdef inline Entry* entry_of(CompactLearner self, uint32_t slot) noexcept nogil:
    cdef uint32_t place = <uint32_t> (slot * 0x9E3779B1U) >> self.shift
    while (self.entries[place].cell != 0) & (self.entries[place].slot != slot):
        place = (place + 1) & self.mask
    return &self.entries[place]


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
