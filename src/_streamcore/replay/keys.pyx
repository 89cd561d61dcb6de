"""Which row a conversion's key belongs to: a hash table that forgets old keys."""

from _streamcore.core.intrinsics cimport unlikely

import numpy as np


cdef class KeyTable(Stateful):
    def __init__(self):
        self.arrays = {"entries": np.zeros((16, 4), np.uint64), "used": np.zeros(1, np.int64)}
        self.bind()

    cpdef bind(self):
        self.entries = <KeyEntry*> self.view("entries", np.uint64, (-1, 4))
        self.used = <int64_t*> self.view("used", np.int64, (1,))
        keys = self.arrays["entries"][:, 0]
        self.mask = max(len(keys), 1) - 1
        if self.mask & (self.mask + 1) or not np.count_nonzero(keys) == self.used[0] < len(keys):
            raise ValueError("the table of keys is damaged")

    cdef KeyEntry* find(self, uint64_t key, int64_t oldest) except NULL nogil:
        if unlikely(<uint64_t> (3 * self.used[0] + 3) > 2 * self.mask):
            self.rebuild(oldest)
        cdef KeyEntry* entry = probe(self, key or 1)
        if entry.stamp >> 2 < oldest:
            entry.stamp = VACANT
        return entry

    cdef int rebuild(self, int64_t oldest) except -1 with gil:
        old = self.arrays["entries"]
        cdef const KeyEntry* entries = self.entries
        cdef Py_ssize_t i, kept = 0, size = self.mask + 1
        for i in range(size):
            kept += state_of(&entries[i]) != VACANT and entries[i].stamp >> 2 >= oldest
        self.arrays["entries"] = np.zeros((16 << int(kept * 5 // 32).bit_length(), 4), old.dtype)
        self.used[0] = 0
        self.bind()
        for i in range(size):
            if state_of(&entries[i]) != VACANT and entries[i].stamp >> 2 >= oldest:
                probe(self, entries[i].key or 1)[0] = entries[i]
        return 0


cdef inline KeyEntry* probe(KeyTable self, uint64_t key) noexcept nogil:
    cdef uint64_t place = key & self.mask
    while self.entries[place].key and self.entries[place].key != key:
        place = (place + 1) & self.mask
    self.used[0] += not self.entries[place].key
    self.entries[place].key = key
    return &self.entries[place]
