"""A sliding window that never subtracts, so a value that has left leaves no rounding behind.

It is a queue of two stacks in one ring. A slot of the back holds one row; a slot of the front
holds its row merged with all later rows of the front. The window's summary is therefore the
oldest slot merged with the running summary of the back, at constant amortised cost.
"""

cimport cython

from _streamcore.stats.record cimport (
    record_add, record_clear, record_copy, record_length, record_merge
)

import numpy as np

MAX_BYTES = 2**30


def most_rows(Py_ssize_t d):
    """The longest window over d columns: a power of two, as the ring's capacity is."""
    rows = MAX_BYTES // (8 * (record_length(d) + 1))
    return 1 << (rows.bit_length() - 1)


@cython.final
cdef class Window(Stateful):
    def __init__(self, Py_ssize_t d, double reach):
        self.d, self.reach = d, reach
        self.slot_length = record_length(d) + 1  # The row's time comes first.
        self.arrays["marks"] = np.zeros(3, np.int64)
        self.arrays["slots"] = np.zeros((1, self.slot_length))
        self.arrays["back"] = np.zeros(record_length(d))
        self.bind()

    cpdef bind(self):
        self.marks = <Marks*> self.view("marks", np.int64, (3,))
        self.slots = <double*> self.view("slots", np.float64, (-1, self.slot_length))
        self.back = <double*> self.view("back", np.float64, (record_length(self.d),))
        self.capacity = len(self.arrays["slots"])
        oldest, split, end = self.arrays["marks"].tolist()
        if self.capacity == 0 or self.capacity & (self.capacity - 1):
            raise ValueError("the window's capacity is not a power of two")
        if not 0 <= oldest <= split <= end <= min(oldest + self.capacity, 2**62):
            raise ValueError("the window's marks do not fit its slots")

    cdef double* slot(self, int64_t number) noexcept:
        return self.slots + (number & (self.capacity - 1)) * self.slot_length

    cdef int push(self, const double* row, double weight, double time, double* gaps) except -1:
        cdef Marks* marks = self.marks
        while marks.oldest < marks.end and time - self.slot(marks.oldest)[0] >= self.reach:
            self.drop_oldest(gaps)
        if marks.end - marks.oldest == self.capacity:
            self.grow()
        cdef double* slot = self.slot(self.marks.end)
        slot[0] = time
        record_clear(slot + 1, self.d)
        record_add(slot + 1, row, weight, self.d, gaps)
        record_add(self.back, row, weight, self.d, gaps)
        self.marks.end += 1
        return 0

    cdef void drop_oldest(self, double* gaps) noexcept:
        cdef Marks* marks = self.marks
        cdef int64_t number
        if marks.oldest == marks.split:
            for number in range(marks.end - 2, marks.oldest, -1):
                record_merge(self.slot(number) + 1, self.slot(number + 1) + 1, self.d, gaps)
            record_clear(self.back, self.d)
            marks.split = marks.end
        marks.oldest += 1

    cdef int grow(self) except -1:
        if self.capacity >= most_rows(self.d):
            raise MemoryError(
                f"the window is full at {self.capacity:,} rows; shorten it, or use half_life"
            )
        # Two copies put every row where the next bit of its number looks for it.
        old = self.arrays["slots"]  # Kept alive until the pointers have moved.
        self.arrays["slots"] = np.concatenate([old, old])
        self.bind()
        return 0

    cdef void summarise(self, double* record, double* gaps) noexcept:
        record_copy(record, self.back, self.d)
        if self.marks.oldest < self.marks.split:
            record_merge(record, self.slot(self.marks.oldest) + 1, self.d, gaps)
