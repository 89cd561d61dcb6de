from cpython.object cimport PyObject
from libc.stdint cimport uint32_t

from _streamcore.core.batch cimport Batch
from _streamcore.reading.encoder cimport Column
from _streamcore.reading.reader cimport Reader

cdef enum:
    IGNORED = -1
    UNKNOWN = -2


cdef class RecordReader(Reader):
    cdef object place_of
    cdef dict places
    cdef Py_ssize_t other_column, label_column
    cdef bint announces, flattens
    cdef bint by_type  # whether there are no columns, only values that go by their type
    cdef size_t rows
    cdef set announced
    cdef PyObject** cells
    # By column: the column whose cell it reads, and whether its key is also an unknown one.
    cdef Py_ssize_t* sources
    cdef Py_ssize_t* stays_open
    cdef object memory
    cdef PyObject* last_dict  # only ever compared
    # The last dict's keys in order, with their places or fields. The next is mostly alike.
    cdef list last_names
    cdef Py_ssize_t* last_places

    # Make `batch` hold this one row, or raise BadRow.
    cdef int read_one(self, object x, Batch batch) except -1
    cdef Py_ssize_t place_of_name(self, object name) except -3
    cdef uint32_t field_of_name(self, object name) except? 0
    cdef int add(self, object x, object y, Py_ssize_t line) except -1
    cdef Py_ssize_t put_other(self, object name, object value, Py_ssize_t at) except -1
    cdef Py_ssize_t put_value(self, const Column* column, object value, Py_ssize_t at) except -1
