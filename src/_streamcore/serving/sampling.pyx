"""A uniform sample of labelled rows, and copies of rows with some entries changed."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from _streamcore.core.batch cimport Batch, Row, RowInfo, borrow_row, reserve
from _streamcore.core.learner cimport MAX_OUTPUTS, Learner
from _streamcore.core.random cimport random_uniform
from _streamcore.core.state cimport data_of

import numpy as np

cdef Py_ssize_t MOST_NAMES = 1000000


cdef struct Kept:
    Row row  # its arrays are one allocation, which starts with the values
    double label
    double weight
    int64_t number


@cython.no_gc_clear  # `__dealloc__` reads the memory.
cdef class Sampler(Learner):
    """Keeps a reservoir of the rows that it is taught, and teaches `pupil` all the others.

    The pupil, which may be None, so never sees a row of the final sample.
    """

    cdef Learner pupil
    cdef Kept* kept
    cdef Py_ssize_t size, most_rows, entries, most_entries
    cdef uint64_t random
    cdef object memory
    cdef readonly int64_t rows
    cdef readonly dict names  # by field

    def __init__(self, Learner pupil, Py_ssize_t outputs, Py_ssize_t most_rows,
                 Py_ssize_t most_entries):
        self.pupil, self.outputs, self.reads_names, self.names = pupil, outputs, True, {}
        self.most_rows, self.most_entries = most_rows, most_entries
        self.memory = np.zeros((most_rows + 1) * sizeof(Kept), np.uint8)
        self.kept = <Kept*> data_of(self.memory)

    def __dealloc__(self):
        for i in range(self.size):
            free(<void*> self.kept[i].row.values)

    cpdef meet_field(self, str name, uint32_t field):
        if len(self.names) < MOST_NAMES:
            self.names.setdefault(field, name)
        if self.pupil is not None and self.pupil.reads_names:
            self.pupil.meet_field(name, field)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(self.outputs):
            out[k] = 1.0 / self.outputs
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        self.predict(row, out)
        self.rows += 1
        if random_uniform(&self.random) * self.rows >= self.most_rows:
            return teach(self, row, y, weight)
        if self.size == self.most_rows:
            evict(self)
        keep(self, row, y, weight)
        while self.entries > self.most_entries and self.size > 1:
            self.most_rows = self.size - 1
            evict(self)
        return 0

    def sample(self):
        """The rows kept, in the order in which they came."""
        cdef Batch batch = Batch()
        cdef Kept* kept
        cdef Py_ssize_t i, j, end = 0
        batch.grow(self.size // 2 + 1, self.entries * 2 // 3 + 2)  # It adds its own margins.
        for i in np.argsort([self.kept[j].number for j in range(self.size)]):
            kept = &self.kept[i]
            reserve(batch, end + kept.row.size)
            for j in range(kept.row.size):
                end = copy_entry(&kept.row, j, batch, end)
            close_copy(
                batch, end, RowInfo(kept.label, kept.weight, kept.row.offset, NAN, NAN, 0, 0)
            )
        return batch


cdef inline int teach(Sampler self, const Row* row, double y, double weight) except -1 nogil:
    cdef double out[MAX_OUTPUTS]
    return 0 if self.pupil is None else self.pupil.learn(row, y, weight, out)


cdef int keep(Sampler self, const Row* row, double y, double weight) except -1 nogil:
    cdef Py_ssize_t size = row.size
    cdef double* values = <double*> malloc(size * (sizeof(double) + 2 * sizeof(uint32_t)) + 1)
    if values == NULL:
        raise MemoryError
    cdef uint32_t* keys = <uint32_t*> (values + size)
    memcpy(values, row.values, size * sizeof(double))
    memcpy(keys, row.keys, size * sizeof(uint32_t))
    memcpy(keys + size, row.fields, size * sizeof(uint32_t))
    cdef Row copy = Row(keys, keys + size, values, size, row.offset, keys)
    self.kept[self.size] = Kept(copy, y, weight, self.rows)
    self.size += 1
    self.entries += size
    return 0


cdef int evict(Sampler self) except -1 nogil:
    cdef Py_ssize_t place = <Py_ssize_t> (random_uniform(&self.random) * self.size)
    cdef Kept gone = self.kept[place]
    self.size -= 1
    self.entries -= gone.row.size
    self.kept[place] = self.kept[self.size]
    try:
        teach(self, &gone.row, gone.label, gone.weight)
    finally:
        free(<void*> gone.row.values)
    return 0


cdef inline Py_ssize_t copy_entry(const Row* row, Py_ssize_t j, Batch into,
                                  Py_ssize_t at) noexcept nogil:
    into.keys[at], into.fields[at], into.values[at] = row.keys[j], row.fields[j], row.values[j]
    return at + 1


cdef inline void close_copy(Batch into, Py_ssize_t end, RowInfo info) noexcept nogil:
    into.infos[into.size] = info
    into.size += 1
    into.starts[into.size] = end


cdef int checked_row(Batch batch, int64_t i, Row* row) except -1:
    if not 0 <= i < batch.size or batch.infos == NULL:
        raise IndexError(i)
    borrow_row(batch, i, row)
    return 0


def swap_field(Batch batch not None, const int64_t[:] rows, const int64_t[:] donors,
               uint32_t field, Batch into not None):
    """Fill `into` with these rows, each with its donor's entries of the field for its own."""
    cdef Row row, donor
    cdef Py_ssize_t i, j, end = 0
    into.clear()
    for i in range(min(rows.shape[0], donors.shape[0])):
        checked_row(batch, rows[i], &row)
        checked_row(batch, donors[i], &donor)
        reserve(into, end + row.size + donor.size + 1)
        for j in range(row.size):
            end = copy_entry(&row, j, into, end) - (row.fields[j] == field)
        for j in range(donor.size):
            if donor.fields[j] == field:
                end = copy_entry(&donor, j, into, end)
        close_copy(into, end, batch.infos[rows[i]])


def drop_entries(Batch batch not None, const int64_t[:] rows, const int64_t[:, :] places,
                 Batch into not None):
    """Fill `into` with these rows, each without the entries at its `places` within the row."""
    cdef Row row
    cdef Py_ssize_t i, j, k, end = 0
    cdef bint dropped
    into.clear()
    for i in range(min(rows.shape[0], places.shape[0])):
        checked_row(batch, rows[i], &row)
        reserve(into, end + row.size + 1)
        for j in range(row.size):
            dropped = False
            for k in range(places.shape[1]):
                dropped |= places[i, k] == j
            end = copy_entry(&row, j, into, end) - dropped
        close_copy(into, end, batch.infos[rows[i]])
