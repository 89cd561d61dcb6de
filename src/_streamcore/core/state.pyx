"""The base of every object whose state can be saved."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer

import numpy as np

cdef Py_ssize_t CACHE_LINE = 64


def aligned_zeros(shape, dtype=np.float64):
    """Zeros that start on a cache line, so that no cell of a table straddles two."""
    size = int(np.prod(shape, dtype=object)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -<Py_ssize_t> data_of(raw) & (CACHE_LINE - 1)
    return raw[start:start + size].view(dtype).reshape(shape)


cdef void* data_of(object array) except NULL:
    """The address of a contiguous buffer, valid for as long as the caller keeps it alive."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS)
    cdef void* data = buffer.buf
    PyBuffer_Release(&buffer)
    return data


cdef class Stateful:
    def __cinit__(self):
        self.arrays, self.facts, self.children = {}, {}, {}

    cpdef bind(self):
        pass

    cdef void* view(self, str name, object dtype, tuple shape) except NULL:
        if name not in self.arrays:
            raise ValueError(f"state array {name!r} is missing")
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            [wanted in (-1, length) for wanted, length in zip(shape, array.shape)]
        )
        if array.dtype != dtype or not fits:
            raise ValueError(
                f"state array {name!r} should be {np.dtype(dtype)} of shape {shape}, "
                f"but is {array.dtype} of shape {array.shape}"
            )
        return data_of(array)

    cdef int resize(self, str name, Py_ssize_t length) except -1:
        old = self.arrays[name]
        new = aligned_zeros((length, *old.shape[1:]), old.dtype)
        new[:len(old)] = old[:length]
        self.arrays[name] = new
        return 0
