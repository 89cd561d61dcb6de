"""Arrow arrays, read straight from their buffers (the Arrow columnar format, version 1.4)."""

from libc.math cimport isinf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uintptr_t
from libc.string cimport memcpy

from _streamcore.core.batch cimport Batch
from _streamcore.core.intrinsics cimport avx2_void, prefetch, unlikely, use_avx2
from _streamcore.core.state cimport data_of
from _streamcore.reading.encoder cimport (
    CATEGORY, COUNT_SHORTCUT, Column, Encoder, close_plain_run, close_row, count_key, open_row,
    plain_token_key, put_entry, put_integer, put_number, put_text,
)
from _streamcore.reading.reader cimport Reader

import numpy as np

cdef bint AVX2 = use_avx2()

cdef enum:
    BLOCK_ROWS = 1024

cpdef enum Layout:
    NULLS
    INT64
    FLOAT64
    MICROSECONDS
    STRING
    LARGE_STRING
    STRING_VIEW
    DICTIONARY  # int32 indices into large strings
    LIST        # 64-bit offsets into large strings


cdef struct Array:
    Layout layout
    int64_t offset
    const uint8_t* validity  # NULL if no value is null
    const void* values       # numbers, offsets, views or indices
    const char* text
    const uintptr_t* view_texts
    const Array* child
    uint32_t* keys           # of null and then of a dictionary's entries, once met; else 0


cdef class ArrowColumn:
    """The buffers of one valid pyarrow array, whose type must have the given layout."""

    cdef Array array
    cdef Py_ssize_t length
    cdef list kept

    def __init__(self, Layout layout, array, ArrowColumn child=None):
        buffers = array.buffers()
        self.length, self.kept = len(array), [array, child]
        self.array.layout, self.array.offset = layout, array.offset
        if layout == NULLS:
            return
        cdef uintptr_t[::1] addresses = np.array(
            [0 if buffer is None else buffer.address for buffer in buffers] + [0], np.uintp
        )
        self.kept.append(addresses)
        self.array.validity = <const uint8_t*> addresses[0] if array.null_count else NULL
        self.array.values, self.array.text = <const void*> addresses[1], <const char*> addresses[2]
        self.array.view_texts = &addresses[2]
        if child is not None:
            self.array.child = &child.array
        if layout == DICTIONARY:
            self.kept.append(np.zeros(child.length + 1, np.uint32))
            self.array.keys = <uint32_t*> data_of(self.kept[3])


cdef class ArrowReader(Reader):
    cdef Array* arrays
    cdef uint32_t* block
    cdef Py_ssize_t row, first_row, end_row

    def read(self, list columns, Py_ssize_t start, Py_ssize_t stop, Batch batch not None):
        """Fill the batch from rows [start, stop) of one ArrowColumn per column of the encoder."""
        cdef ArrowColumn column
        if len(columns) != self.encoder.column_count or start < 0:
            raise ValueError("expected one array per column")
        memory = np.zeros((len(columns) + 1) * sizeof(Array), np.uint8)
        block = np.empty(BLOCK_ROWS * len(columns) + 1, np.uint32)
        self.arrays, self.block = <Array*> data_of(memory), <uint32_t*> data_of(block)
        for i, column in enumerate(columns):
            if column.length < stop:
                raise ValueError("an array is too short")
            self.arrays[i] = column.array
        self.row, self.first_row, self.end_row = start, start, stop
        self.fill(batch)
        batch.lines = stop - start

    cdef int read_rows(self) except -1 nogil:
        cdef Py_ssize_t i, row, at, first = self.encoder.first_count
        cdef Py_ssize_t plain = self.encoder.column_count - first
        cdef const uint32_t* keys
        cdef const Array* array
        cdef const double* number
        cdef bint unknown
        for row in range(self.row, self.end_row):
            self.row = row + 1
            if (row - self.first_row) % BLOCK_ROWS == 0:
                if AVX2:
                    key_block_with_avx2(self, row)
                else:
                    key_block(self, row)
            at = open_row(self.encoder, row - self.first_row)
            for i in range(first):
                array = &self.arrays[i]
                if array.layout == FLOAT64 and array.validity == NULL:
                    number = <const double*> array.values + array.offset + row
                    prefetch(number + 16)  # There are more columns than the CPU can follow.
                    at = put_number(self.encoder, &self.encoder.columns[i], number[0], at)
                else:
                    at = put_cell(self.encoder, &self.encoder.columns[i], array, row, at)
            keys, unknown = self.block + (row - self.first_row) % BLOCK_ROWS * plain, False
            memcpy(self.encoder.batch.keys + at, keys, plain * sizeof(uint32_t))
            for i in range(plain):
                unknown |= keys[i] == 0
            for i in range(first, first + plain * unknown):
                if not keys[i - first]:
                    put_cell(self.encoder, &self.encoder.columns[i], &self.arrays[i], row,
                             at + i - first)
            close_row(self.encoder, close_plain_run(self.encoder, at))
        return 0


cdef inline void key_block(ArrowReader self, int64_t first_row) noexcept nogil:
    """The keys of the columns with a shortcut, one column at a time; 0 where it does not apply."""
    cdef Py_ssize_t i, first = self.encoder.first_count, stride = self.encoder.column_count - first
    cdef Py_ssize_t rows = min(BLOCK_ROWS, self.end_row - first_row)
    cdef Column column
    cdef Array array
    for i in range(stride):
        column, array = self.encoder.columns[first + i], self.arrays[first + i]
        key_column(&column, &array, array.offset + first_row, rows, self.block + i, stride)


cdef avx2_void key_block_with_avx2(ArrowReader self, int64_t first_row) noexcept nogil:
    key_block(self, first_row)


cdef inline void key_column(const Column* column, const Array* array, int64_t start,
                            Py_ssize_t rows, uint32_t* keys, Py_ssize_t stride) noexcept nogil:
    cdef bint counts = column.shortcut == COUNT_SHORTCUT, valid
    cdef int64_t i, item
    cdef uint32_t key
    cdef double value
    if counts and array.layout == INT64:
        for i in range(rows):
            value = (<const int64_t*> array.values)[start + i]
            keys[i * stride] = count_key(column, value, is_valid(array, start + i))
    elif counts and array.layout == FLOAT64:
        for i in range(rows):
            value = (<const double*> array.values)[start + i] + 0.0
            key = count_key(column, value, is_valid(array, start + i) & (value == value))
            keys[i * stride] = 0 if isinf(value) else key
    elif not counts and STRING <= array.layout <= STRING_VIEW:
        for i in range(rows):
            keys[i * stride] = token_key_at(column, array, start + i)
    elif not counts and array.layout == DICTIONARY:
        for i in range(rows):
            valid = is_valid(array, start + i)
            item = ((<const int32_t*> array.values)[start + i] + 1) & -<int64_t> valid
            if unlikely(not array.keys[item]):
                array.keys[item] = column.missing_key if not valid else token_key_at(
                    column, array.child, array.child.offset + item - 1
                )
            keys[i * stride] = array.keys[item]
    else:
        for i in range(rows):
            keys[i * stride] = 0


cdef inline uint32_t token_key_at(const Column* column, const Array* array,
                                  int64_t i) noexcept nogil:
    cdef char spare[16]
    cdef const char* text
    cdef uint32_t key
    cdef Py_ssize_t size = text_at(array, i, &text, spare)
    return key if plain_token_key(column, text, size, &key) else 0


cdef inline bint is_valid(const Array* array, int64_t i) noexcept nogil:
    return array.validity == NULL or array.validity[i >> 3] >> (i & 7) & 1


cdef inline bint is_token(Encoder encoder, const Column* column) noexcept nogil:
    return column.kind == CATEGORY and not column.has_booleans and encoder.raw_row is None


cdef inline Py_ssize_t put_cell(Encoder encoder, const Column* column, const Array* array,
                                int64_t row, Py_ssize_t at) except -1 nogil:
    cdef int64_t i = row + array.offset, item
    cdef bint valid = is_valid(array, i)
    cdef char spare[16]
    cdef const char* text
    cdef Py_ssize_t size, first = at
    cdef uint32_t key
    if STRING <= array.layout <= STRING_VIEW:
        size = text_at(array, i, &text, spare)
        if is_token(encoder, column) and size and plain_token_key(column, text, size, &key):
            return put_entry(encoder.batch, at, key, column.field, 1)
        return put_text(encoder, column, text, size, at)
    if array.layout == INT64:
        return put_integer(encoder, column, (<const int64_t*> array.values)[i], valid, at)
    if array.layout == NULLS or not valid:
        return encoder.put_missing(column, at)
    if array.layout == FLOAT64:
        return put_number(encoder, column, (<const double*> array.values)[i], at)
    if array.layout == MICROSECONDS:
        return encoder.put_time(column, (<const int64_t*> array.values)[i], at)
    if array.layout == DICTIONARY:
        item = (<const int32_t*> array.values)[i]
        if array.keys[item + 1]:
            return put_entry(encoder.batch, at, array.keys[item + 1], column.field, 1)
        size = text_at(array.child, item + array.child.offset, &text, spare)
        at = put_text(encoder, column, text, size, at)
        if is_token(encoder, column) and at > first and encoder.batch.values[first] == 1:
            array.keys[item + 1] = encoder.batch.keys[first]
        return at
    for item in range((<const int64_t*> array.values)[i], (<const int64_t*> array.values)[i + 1]):
        size = text_at(array.child, item + array.child.offset, &text, spare)
        at = encoder.put_item(column, text, size, at)
    return at if at > first else encoder.put_missing(column, at)


cdef inline Py_ssize_t text_at(const Array* array, int64_t i, const char** text,
                               char* spare) noexcept nogil:
    """A null reads as empty. Text too near its buffer's start for the encoder goes to `spare`."""
    cdef const int32_t* view
    cdef int64_t start, size, valid = -<int64_t> is_valid(array, i)
    cdef const char* buffer = array.text
    if array.layout == STRING:
        start = (<const int32_t*> array.values)[i]
        size = ((<const int32_t*> array.values)[i + 1] - start) & valid
    elif array.layout == LARGE_STRING:
        start = (<const int64_t*> array.values)[i]
        size = ((<const int64_t*> array.values)[i + 1] - start) & valid
    else:
        view = <const int32_t*> array.values + 4 * i
        size = view[0] & valid
        if size <= 12:
            buffer, start = <const char*> array.values, 16 * i + 4
        else:
            buffer, start = <const char*> array.view_texts[view[2]], view[3]
    if unlikely(start + size < 8):
        if size:
            memcpy(spare + 8, buffer + start, size)
        buffer, start = spare, 8
    text[0] = buffer + start
    return size
