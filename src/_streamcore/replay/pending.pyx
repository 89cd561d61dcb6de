"""The rows that wait for their labels, oldest first, packed in one array."""

from libc.string cimport memcpy, memmove

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport unlikely
from _streamcore.core.state cimport data_of

import numpy as np

from _streamcore.core.batch import BadRow


cdef class PendingRows(Stateful):
    def __init__(self, int64_t most_bytes):
        self.most_bytes = most_bytes
        self.arrays = {"extent": np.zeros(3, np.int64), "words": np.zeros(64, np.uint64)}
        self.bind()
        self.widen(64)

    cpdef bind(self):
        self.extent = <Extent*> self.view("extent", np.int64, (3,))
        self.words = <uint64_t*> self.view("words", np.uint64, (-1,))
        self.usable = 0
        base, head, tail = self.arrays["extent"].tolist()
        if not 0 <= base <= head <= tail <= min(base + len(self.arrays["words"]), 2**62):
            raise ValueError("the pending rows lie outside their array")

    cdef Pending* append(self, const Row* row, bint with_fields, Py_ssize_t outputs,
                         Py_ssize_t memo_size) except NULL nogil:
        cdef Pending header = Pending(0, 0, 0, row.offset, 0, row.size, 0, outputs, memo_size, 0)
        cdef Py_ssize_t i, n = 0
        cdef uint64_t differing = 0
        header.flags = HAS_FIELDS if with_fields else 0
        for i in range(row.size):  # On the bits, so that it vectorises everywhere.
            differing |= bits_of(row.values[i]) ^ bits_of(1)
        if differing:
            for i in range(row.size):
                header.unusual += row.values[i] != 1
        cdef int64_t words = words_of(&header)
        if unlikely(self.extent.tail + words - self.extent.base > self.usable
                    or 8 * (self.extent.tail + words - self.extent.head) > self.most_bytes):
            self.make_room(words)
        cdef Pending* pending = <Pending*> (self.words + (self.extent.tail - self.extent.base))
        pending[0] = header
        cdef uint32_t* keys = keys_of(pending)
        cdef uint32_t* places = keys - header.unusual
        cdef double* values = <double*> places - header.unusual
        if differing:
            for i in range(row.size):
                if row.values[i] != 1:
                    places[n], values[n] = i, row.values[i]
                    n += 1
        memcpy(keys, row.keys, row.size * sizeof(uint32_t))
        if with_fields:
            memcpy(keys + row.size, row.fields, row.size * sizeof(uint32_t))
        self.extent.tail += words
        return pending

    cdef int borrow(self, const Pending* pending, Row* row) except -1 nogil:
        cdef const uint32_t* places = keys_of(pending) - pending.unusual
        cdef const double* unusual = <const double*> places - pending.unusual
        cdef Py_ssize_t i
        if unlikely(pending.size > self.value_capacity):
            self.widen(pending.size)
        row.keys, row.size, row.offset = keys_of(pending), pending.size, pending.offset
        row.fields = row.keys + pending.size * (pending.flags & HAS_FIELDS)
        row.values, row.upcoming = self.ones, row.keys
        if pending.unusual:
            row.values = <double*> memcpy(self.values, self.ones, pending.size * sizeof(double))
            for i in range(pending.unusual):
                self.values[min(places[i], pending.size)] = unusual[i]
        return 0

    cdef int make_room(self, Py_ssize_t words) except -1 with gil:
        cdef Extent extent = self.extent[0]
        cdef Py_ssize_t live = extent.tail - extent.head, dead = extent.head - extent.base
        if 8 * (live + words) > self.most_bytes:
            cause = f"the pending rows need more than {self.most_bytes:,} bytes"
            raise BadRow(f"{cause}; shorten the window, or raise --max-pending", None, False)
        # Fresh pages are dear, so only this much of the array is used, however long it is.
        cdef Py_ssize_t usable = 3 * (live + words) // 2 + 4096
        old = self.arrays["words"]
        if usable > len(old):
            self.arrays["words"] = np.zeros(4 * usable, np.uint64)
            self.arrays["words"][:live] = old[dead:dead + live]
        elif dead:
            memmove(self.words, self.words + dead, 8 * live)
            old[live:live + dead] = 0  # Zeros take no room in a saved file.
        self.extent.base = extent.head
        self.bind()
        self.usable = usable
        return 0

    cdef int widen(self, Py_ssize_t size) except -1 with gil:
        self.scratch, self.value_capacity = np.ones(4 * size + 1), 2 * size
        self.ones = <double*> data_of(self.scratch)
        self.values = self.ones + 2 * size
        return 0


cdef int refuse_damage() except -1 with gil:
    raise ValueError("the saved pending rows are damaged")
