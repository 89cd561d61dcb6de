from cpython.object cimport PyObject

from _streamcore.core.batch cimport Batch
from _streamcore.reading.encoder cimport Column
from _streamcore.reading.reader cimport Reader


cdef class RecordReader(Reader):
    cdef object place_of
    cdef dict places
    cdef Py_ssize_t other_column, label_column
    cdef bint announces, flattens
    cdef bint by_type  # whether there are no columns, only values that go by their type
    cdef size_t rows
    cdef set announced
    cdef PyObject** cells
    cdef object memory
    # The last dict's keys in order, with their places or fields. The next is mostly alike.
    cdef list last_names
    cdef Py_ssize_t* last_places

    # Make `batch` hold this one row, or raise BadRow.
    cdef int read_one(self, object x, Batch batch) except -1
    cdef int add(self, object x, object y, Py_ssize_t line) except -1
    cdef Py_ssize_t put_other(self, object name, object value, Py_ssize_t at) except -1
    cdef Py_ssize_t put_value(self, const Column* column, object value, Py_ssize_t at) except -1
