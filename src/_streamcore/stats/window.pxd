from libc.stdint cimport int64_t

from _streamcore.core.state cimport Stateful


# Rows are numbered as they come. Rows [oldest, split) are the front, [split, end) the back.
cdef struct Marks:
    int64_t oldest
    int64_t split
    int64_t end


cdef class Window(Stateful):
    cdef Py_ssize_t d, slot_length, capacity
    cdef double reach
    cdef Marks* marks
    cdef double* slots
    cdef double* back

    cdef int push(self, const double* row, double weight, double time, double* gaps) except -1
    cdef void summarise(self, double* record, double* gaps) noexcept
    cdef double* slot(self, int64_t number) noexcept
    cdef void drop_oldest(self, double* gaps) noexcept
    cdef int grow(self) except -1
