cdef class Stateful:
    # Everything that changes lives in these three, so that saving, copying, comparing and
    # rolling back are written once, in `streamcore.storage`.
    cdef public dict arrays    # name -> C-contiguous NumPy array
    cdef public dict facts     # name -> JSON value
    cdef public dict children  # name -> Stateful

    # Check `arrays` and `facts`, and refresh the pointers into them. Runs at the end of
    # construction and after every restore, children first. The arrays may come from any file:
    # whatever is later used as an index or a size must be checked here.
    cpdef bind(self)

    # The data of arrays[name], once its type and shape are checked. -1 stands for any length.
    cdef void* view(self, str name, object dtype, tuple shape) except NULL

    # Make arrays[name] `length` rows long, keeping its rows and zeroing new ones. Call `bind` next.
    cdef int resize(self, str name, Py_ssize_t length) except -1


cdef void* data_of(object array) except NULL
