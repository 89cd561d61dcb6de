"""The base of the readers of text. A chunk is a bytearray with CHUNK_MARGIN spare bytes before
its text and after it."""

from _streamcore.core.batch cimport Batch
from _streamcore.reading.encoder cimport Encoder

CHUNK_MARGIN = MARGIN


cdef class TextReader(Reader):
    def __init__(self, Encoder encoder, str newline="\n"):
        super().__init__(encoder)
        self.newline = ord(newline)

    cdef int start(self, bytearray chunk, Py_ssize_t size) except -1:
        if size < 0 or len(chunk) < size + 2 * MARGIN:
            raise ValueError("the chunk lacks its margins")
        self.cursor = self.row_start = <const char*> chunk + MARGIN
        self.end, self.line = self.cursor + size, 0
        if size and (self.end - 1)[0] != self.newline:
            raise ValueError("the chunk does not end with a line end")
        return 0

    def whole_rows(self, bytearray chunk, Py_ssize_t size):
        """How many of the chunk's first `size` bytes are complete rows."""
        return max(chunk.rfind(self.newline, MARGIN, MARGIN + size) + 1 - MARGIN, 0)

    def read(self, bytearray chunk, Py_ssize_t size, Batch batch not None):
        """Fill the batch from `size` bytes of complete rows."""
        self.start(chunk, size)
        self.fill(batch)
        batch.lines = self.line

    cdef int describe(self, object error) except -1:
        text = self.row_start[:self.cursor - self.row_start]
        error.text = text.decode(errors="replace").rstrip("\r\n")
        return 0
