from libc.stdint cimport int64_t

from _streamcore.convex.rules cimport Feedback, Seat, play, receive
from _streamcore.convex.strategy cimport Strategy
from _streamcore.core.state cimport Stateful


cdef struct Tally:
    int64_t rounds
    int64_t waiting
    int64_t total_delay
    int64_t seats_used
    int64_t seats_idle


# One learner, or a pool in which each learner waits for its feedback before it plays again.
cdef class PlayerKernel(Stateful):
    cdef Strategy strategy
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
    cdef int grow(self) except -1 with gil


cdef inline Seat* seat_at(PlayerKernel player, Py_ssize_t number) noexcept nogil:
    return <Seat*> (player.seats + number * player.strategy.width)


cdef inline Seat* next_seat(PlayerKernel player) except NULL nogil:
    """The seat that plays next. A pool may have to grow for it."""
    if not player.pool_limit:
        return <Seat*> player.seats
    if player.tally.seats_idle:
        return seat_at(player, player.idle[player.tally.seats_idle - 1])
    if player.tally.seats_used == player.capacity:
        player.grow()
    return seat_at(player, player.tally.seats_used)


cdef inline int begin_round(PlayerKernel player, Seat* seat, Py_ssize_t n) except -1 nogil:
    """Let `next_seat` play. After an error, only the seat's header needs putting back."""
    cdef Tally* tally = player.tally
    play(&player.strategy.rule, seat, n)
    tally.rounds += 1
    tally.waiting += 1
    tally.total_delay += tally.waiting
    if player.pool_limit:
        player.serving[<Py_ssize_t> seat.number] = tally.rounds
        if tally.seats_idle:
            tally.seats_idle -= 1
        else:
            tally.seats_used += 1
    return 0


cdef inline void deliver(
    PlayerKernel player, Py_ssize_t number, const Feedback* feedback, Py_ssize_t n
) noexcept nogil:
    cdef Seat* seat = <Seat*> player.seats
    player.tally.waiting -= 1
    if player.pool_limit:
        seat = seat_at(player, number)
        player.serving[number] = 0
        player.idle[player.tally.seats_idle] = number
        player.tally.seats_idle += 1
    receive(&player.strategy.rule, seat, feedback, n)
