from libc.stdint cimport int64_t, uint8_t, uint64_t

from _streamcore.core.intrinsics cimport match_bytes, trailing_zeros, unlikely
from _streamcore.reading.reader cimport Reader

cdef enum:
    MARGIN = 128  # spare bytes on both sides of a chunk, for reads of whole words and blocks


# Finds a format's special bytes 64 at a time, and hands them out one by one.
cdef struct Marks:
    const char* block
    uint64_t pending


cdef class TextReader(Reader):
    # The chunk ends with a line end, so a scan needs no other bound.
    cdef const char* cursor
    cdef const char* end
    cdef const char* row_start
    cdef int64_t line
    cdef char newline

    cdef int start(self, bytearray chunk, Py_ssize_t size) except -1


cdef inline Marks marks_from(const char* start) noexcept nogil:
    return Marks(start - 64, 0)


cdef inline const char* next_mark(Marks* marks, char a, char b, char c,
                                  uint8_t floor) noexcept nogil:
    """The next byte that is a, b or c, or is below `floor`."""
    while unlikely(not marks.pending):
        marks.block += 64
        marks.pending = match_bytes(marks.block, a, b, c, floor)
    cdef const char* found = marks.block + trailing_zeros(marks.pending)
    marks.pending &= marks.pending - 1
    return found


cdef inline const char* skip_spaces(const char* text, const char* end) noexcept nogil:
    while text < end and <unsigned char> text[0] <= b" ":
        text += 1
    return text
