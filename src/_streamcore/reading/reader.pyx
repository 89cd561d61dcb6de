"""What every reader does around its format: release the GIL, and carry on after a bad row."""

from _streamcore.core.batch import BadRow

cdef Py_ssize_t FEW_PYTHON_CALLS = 64


cdef class Reader:
    def __init__(self, Encoder encoder not None):
        self.encoder = encoder

    cdef int read_rows(self) except -1 nogil:
        raise NotImplementedError

    cdef int describe(self, object error) except -1:
        return 0

    cdef int fill(self, Batch batch) except -1:
        cdef bint keep_gil = self.encoder.python_calls > FEW_PYTHON_CALLS
        self.encoder.python_calls, self.encoder.batch = 0, batch
        batch.clear()
        batch.uniform = self.encoder.uniform
        while True:
            try:
                if keep_gil:
                    return self.read_rows()
                with nogil:
                    return self.read_rows()
            except BadRow as error:
                self.describe(error)
                self.encoder.reject(error)
