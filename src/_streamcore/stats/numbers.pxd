# Turns what users pass into doubles. None becomes NaN, which means missing.

from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from libc.math cimport NAN


cdef inline double as_number(object value) except? -1:
    if PyFloat_CheckExact(value):
        return PyFloat_AS_DOUBLE(value)
    return NAN if value is None else <double> value


# A C-contiguous float64 array with `ndim` axes. `name` is for error messages.
cdef object as_numbers(object values, str name, int ndim)
