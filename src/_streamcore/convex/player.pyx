"""The state of a player: who plays each round, and where its feedback goes."""

from libc.stdint cimport int64_t

from _streamcore.convex.domains cimport checked_vector, copied_vector
from _streamcore.convex.rules cimport Feedback, Rule, Seat, point_of
from _streamcore.core.state cimport Stateful, data_of

import numpy as np

cdef Py_ssize_t HEADER = sizeof(Seat) // sizeof(double)
cdef Py_ssize_t COUNTS = sizeof(Tally) // sizeof(int64_t)


cdef class PlayerKernel(Stateful):
    def __init__(self, Rule rule not None, Py_ssize_t pool_limit=0):
        if self.rule is not None:
            raise RuntimeError("this player is already set up")
        self.rule, self.pool_limit = rule, pool_limit
        self.arrays = {
            "tally": np.zeros(COUNTS, np.int64),
            "seats": np.zeros((1, rule.width)),
            "serving": np.zeros(1, np.int64),
            "idle": np.zeros(1, np.int64),
        }
        self.bind()

    cpdef bind(self):
        cdef Tally* tally = <Tally*> self.view("tally", np.int64, (COUNTS,))
        cdef double* seats = <double*> self.view("seats", np.float64, (-1, self.rule.width))
        capacity = len(self.arrays["seats"])
        cdef int64_t* serving = <int64_t*> self.view("serving", np.int64, (capacity,))
        cdef int64_t* idle = <int64_t*> self.view("idle", np.int64, (capacity,))
        rows, counts = self.arrays["seats"], self.arrays["tally"]
        if not (
            1 <= capacity <= max(self.pool_limit, 1)
            and np.isfinite(rows).all()
            and (rows[:, :HEADER] >= 0).all()
            and (rows[:, 0] == np.arange(capacity)).all()
            and (rows[:, 1] < 2.0 ** 53).all()
            and ((counts >= 0) & (counts < 2.0 ** 62)).all()
            and tally.seats_idle <= tally.seats_used <= capacity
            and not self.arrays["serving"][tally.seats_used:].any()
            and np.array_equal(
                np.sort(self.arrays["idle"][:tally.seats_idle]),
                np.flatnonzero(self.arrays["serving"][:tally.seats_used] == 0),
            )
        ):
            raise ValueError("the player's state is inconsistent")
        self.pinned = tuple(self.arrays.values())
        self.tally, self.seats, self.serving, self.idle = tally, seats, serving, idle
        self.capacity = capacity

    cpdef _claim(self):
        if self.rule is None:
            raise RuntimeError("this player's __init__ has not run")
        if self.busy:
            raise RuntimeError("this player is in use, by another thread or by its own oracle")
        self.busy = True

    cpdef _release(self):
        self.busy = False

    cdef int grow(self) except -1:
        if self.capacity == self.pool_limit:
            raise ValueError(
                f"round {self.tally.rounds}: all {self.pool_limit:,} learners of the pool are "
                "waiting for feedback; raise max_learners, or use the player without a pool"
            )
        capacity = min(2 * self.capacity, self.pool_limit)
        for name in ("seats", "serving", "idle"):
            self.resize(name, capacity)
        self.arrays["seats"][:, 0] = np.arange(capacity)
        self.bind()
        return 0

    cdef Seat* next_seat(self) except NULL nogil:
        cdef Py_ssize_t number = 0
        if self.pool_limit and self.tally.seats_idle:
            number = self.idle[self.tally.seats_idle - 1]
        elif self.pool_limit:
            number = self.tally.seats_used
            if number == self.capacity:
                with gil:
                    self.grow()
        return <Seat*> (self.seats + number * self.rule.width)

    cdef Seat* begin_round(self) except NULL nogil:
        cdef Seat* seat = self.next_seat() if self.pool_limit else <Seat*> self.seats
        self.rule.play(seat)
        self.tally.rounds += 1
        self.tally.waiting += 1
        self.tally.total_delay += self.tally.waiting
        if self.pool_limit:
            self.serving[<Py_ssize_t> seat.number] = self.tally.rounds
            if self.tally.seats_idle:
                self.tally.seats_idle -= 1
            else:
                self.tally.seats_used += 1
        return seat

    cdef void deliver(self, Py_ssize_t seat, const Feedback* feedback) noexcept nogil:
        self.rule.receive(<Seat*> (self.seats + seat * self.rule.width), feedback)
        self.tally.waiting -= 1
        if self.pool_limit:
            self.serving[seat] = 0
            self.idle[self.tally.seats_idle] = seat
            self.tally.seats_idle += 1

    def _play(self):
        cdef Seat* seat = NULL
        cdef Seat header
        self._claim()
        try:
            seat = self.next_seat()
            header = seat[0]
            self.begin_round()
            point = copied_vector(point_of(seat), self.rule.n)
            return self.tally.rounds - 1, point, <Py_ssize_t> seat.number
        except BaseException:
            if seat != NULL:
                seat[0] = header
            raise
        finally:
            self._release()

    def _update(self, int64_t round, point, Py_ssize_t seat, gradient, double curvature):
        cdef Feedback feedback
        self._claim()
        try:
            gradient = checked_vector(gradient, self.rule.n, "the gradient")
            point = checked_vector(point, self.rule.n, "the move's point")
            if not (0 <= round < self.tally.rounds and 0 <= seat < self.capacity):
                raise ValueError(f"this player has made no such move in round {round}")
            if self.tally.waiting == 0 or (self.pool_limit and self.serving[seat] != round + 1):
                raise ValueError(f"round {round} has already had its feedback")
            feedback.gradient = <double*> data_of(gradient)
            feedback.point = <double*> data_of(point)
            self.rule.measure(&feedback)
            feedback.curvature = curvature
            self.deliver(seat, &feedback)
        finally:
            self._release()

    def _tally(self):
        if self.tally == NULL:
            raise RuntimeError("this player's __init__ has not run")
        cdef Py_ssize_t i
        cdef double calls = 0
        for i in range(max(self.tally.seats_used, 1)):
            calls += (<Seat*> (self.seats + i * self.rule.width)).oracle_calls
        return {**<dict> self.tally[0], "oracle_calls": int(calls)}
