from libc.stdint cimport int64_t

from _streamcore.convex.rules cimport Feedback, Rule, Seat
from _streamcore.core.state cimport Stateful


cdef struct Tally:
    int64_t rounds
    int64_t waiting
    int64_t total_delay
    int64_t seats_used
    int64_t seats_idle


# One learner, or a pool in which each learner waits for its feedback before it plays again.
cdef class PlayerKernel(Stateful):
    cdef Rule rule
    cdef Py_ssize_t pool_limit  # 0 for a single learner
    cdef Py_ssize_t capacity
    cdef bint busy
    cdef tuple pinned           # keeps the arrays behind the pointers alive
    cdef Tally* tally
    cdef double* seats
    cdef int64_t* serving       # in a pool, the round that each seat awaits, or 0
    cdef int64_t* idle          # a stack of seats

    cpdef _claim(self)
    cpdef _release(self)
    cdef int grow(self) except -1

    # Returns the seat that plays. On an error, restore the header of `next_seat()`.
    cdef Seat* begin_round(self) except NULL nogil
    cdef Seat* next_seat(self) except NULL nogil
    cdef void deliver(self, Py_ssize_t seat, const Feedback* feedback) noexcept nogil
