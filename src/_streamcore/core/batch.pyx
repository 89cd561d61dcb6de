"""Rows in CSR shape: what every input becomes."""

from libc.string cimport memcpy

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.random cimport scramble
from _streamcore.core.state cimport data_of

import numpy as np

ROW_INFO = np.dtype([
    *[(name, "f8") for name in ("label", "weight", "offset", "time", "label_time")],
    ("join_key", "u8"),
    ("line", "i8"),
])
ENTRY_TYPES = {"keys": np.uint32, "fields": np.uint32, "values": np.float64}


class BadRow(ValueError):
    """One row cannot be used. Whoever knows where the row came from adds that to the message."""

    def __init__(self, cause, column=None, skippable=True):
        super().__init__(cause, column, skippable)
        self.skippable = skippable  # False if skipping would lose good rows.
        self.cause, self.column, self.text, self.row = cause, column, "", 0

    def __str__(self):
        return self.cause if self.column is None else f"column {self.column!r}: {self.cause}"


cdef class Batch:
    """An empty batch that readers fill. `over` makes one from arrays without copying them."""

    def __init__(self):
        self.buffers = {name: np.empty(64, dtype) for name, dtype in ENTRY_TYPES.items()}
        self.buffers.update(starts=np.zeros(2, np.int64), info=np.zeros(1, ROW_INFO))
        self.buffers["segments"] = None
        self.rejections, self.field_names = {}, {}
        self.point()

    @staticmethod
    def over(values, keys=None, starts=None, fields=None, info=None, segments=None):
        """View a dense matrix, or CSR arrays. Entries are numbers unless `fields` is given."""
        cdef Batch self = Batch.__new__(Batch)
        if starts is None:
            self.size, self.width = values.shape
            keys = np.arange(self.width) if keys is None else keys
            if len(keys) != self.width:
                raise ValueError("expected one key for each column")
        else:
            starts = np.ascontiguousarray(starts, np.int64)
            self.size = len(starts) - 1
            if np.any(np.diff(starts, prepend=0, append=min(len(keys), len(values))) < 0):
                raise ValueError("the sparse matrix has inconsistent row pointers")
        self.buffers = {
            "keys": np.ascontiguousarray(keys, np.uint32),
            "values": np.ascontiguousarray(values, np.float64),
            "starts": starts,
            "info": info,
            "segments": segments,
        }
        self.buffers["fields"] = self.buffers["keys"] if fields is None else fields
        self.rejections, self.field_names, self.lines = {}, {}, self.size
        self.point()
        return self

    cdef int point(self) except -1:
        starts, info = self.buffers["starts"], self.buffers["info"]
        self.starts = NULL if starts is None else <int64_t*> data_of(starts)
        self.infos = NULL if info is None else <RowInfo*> data_of(info)
        self.keys = <uint32_t*> data_of(self.buffers["keys"])
        self.fields = <uint32_t*> data_of(self.buffers["fields"])
        self.values = <double*> data_of(self.buffers["values"])
        segments = self.buffers["segments"]
        self.segments = NULL if segments is None else <uint64_t*> data_of(segments)
        self.segment_count = 0 if segments is None else segments.shape[1]
        self.row_capacity = 0 if info is None else len(info)
        self.entry_capacity = len(self.buffers["keys"])
        return 0

    cdef int grow(self, Py_ssize_t rows, Py_ssize_t entries) except -1 with gil:
        lengths = {}
        if rows > self.row_capacity:
            lengths.update(info=2 * rows, starts=2 * rows + 1)
            if self.segment_count:
                lengths.update(segments=2 * rows)
        if entries > self.entry_capacity:
            lengths.update(dict.fromkeys(ENTRY_TYPES, entries + entries // 2))
        for name, length in lengths.items():
            old = self.buffers[name]
            self.buffers[name] = np.empty((length, *old.shape[1:]), old.dtype)
            memcpy(data_of(self.buffers[name]), data_of(old), old.nbytes)
        return self.point()

    cpdef clear(self):
        """Forget the rows, and keep the memory."""
        self.size = self.lines = self.uniform = self.expanded = 0
        if self.rejections or self.field_names:
            self.rejections, self.field_names = {}, {}

    def __len__(self):
        return self.size

    @property
    def info(self):
        """A writable view of each row's label, weight, times and line."""
        return self.buffers["info"][:self.size]

    cpdef segment_keys(self, Py_ssize_t count):
        """A writable view of each row's `count` segments. Those of a rejected row mean nothing."""
        if count != self.segment_count or self.buffers["segments"] is None:
            self.buffers["segments"] = np.zeros((self.row_capacity, count), np.uint64)
            self.point()
        return self.buffers["segments"][:self.size]

    def entries(self):
        """The CSR arrays: starts, keys, fields and values."""
        starts = self.buffers["starts"][:self.size + 1]
        keys, fields, values = [self.buffers[name][:starts[self.size]] for name in ENTRY_TYPES]
        if self.uniform and len(keys):
            width = np.diff(starts).max()
            fields, values = [np.tile(a[:width], len(keys) // width) for a in (fields, values)]
        return starts, keys, fields, values

    def take(self, const int64_t[::1] rows, Batch into):
        """Replace the rows of `into` by copies of these rows."""
        cdef Row row
        cdef Py_ssize_t i, end = 0
        into.clear()
        for i in range(rows.shape[0]):
            if not 0 <= rows[i] < self.size:
                raise IndexError(rows[i])
        with nogil:
            for i in range(rows.shape[0]):
                borrow_row(self, rows[i], &row)
                reserve(into, end + row.size)
                memcpy(into.keys + end, row.keys, row.size * sizeof(uint32_t))
                memcpy(into.fields + end, row.fields, row.size * sizeof(uint32_t))
                memcpy(into.values + end, row.values, row.size * sizeof(double))
                end += row.size
                into.starts[i + 1], into.size = end, i + 1
                if self.infos != NULL:
                    into.infos[i] = self.infos[rows[i]]
        if self.segment_count:
            into.segment_keys(self.segment_count)[:] = self.buffers["segments"][rows]

    def digest(self, Py_ssize_t start, Py_ssize_t stop, int64_t first_row, int64_t every):
        """A checksum of rows [start, stop) that adds up over batches, modulo 2**64.

        Row 0 is row `first_row` of its source, and only each `every`-th of those rows counts.
        """
        cdef Row row
        cdef uint64_t total = 0, content
        cdef Py_ssize_t j, i = start + (every - (first_row + start) % every) % every
        while i < min(stop, self.size):
            content = first_row + i
            if self.infos[i].weight >= 0:
                borrow_row(self, i, &row)
                content += scramble(bits_of(self.infos[i].time)) + self.infos[i].join_key
                content += scramble(bits_of(self.infos[i].label) + 1)
                for j in range(row.size):
                    content += scramble(row.keys[j] + bits_of(row.values[j]))
            total += scramble(content)
            i += every
        return total
