from _streamcore.core.batch cimport Batch
from _streamcore.reading.encoder cimport Encoder


cdef class Reader:
    cdef Encoder encoder

    # Encode rows until the input ends. After a BadRow, the next call goes on with the next row.
    cdef int read_rows(self) except -1 nogil

    # Complete the BadRow that was just raised, as with the row's `text` in the input.
    cdef int describe(self, object error) except -1

    # Run `read_rows` to the end, turning each BadRow into a rejected row of the batch.
    cdef int fill(self, Batch batch) except -1
