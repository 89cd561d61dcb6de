"""The state of a player: who plays each round, and where its feedback goes."""

from libc.stdint cimport int64_t

from _streamcore.convex.domains cimport checked_vector, copied_vector
from _streamcore.convex.rules cimport Feedback, Seat, measure, point_of
from _streamcore.convex.strategy cimport Strategy
from _streamcore.core.state cimport Stateful, data_of

import numpy as np

cdef Py_ssize_t HEADER = sizeof(Seat) // sizeof(double)
cdef Py_ssize_t COUNTS = sizeof(Tally) // sizeof(int64_t)


cdef class PlayerKernel(Stateful):
    def __init__(self, Strategy strategy not None, Py_ssize_t pool_limit=0):
        if self.strategy is not None:
            raise RuntimeError("this player is already set up")
        self.strategy, self.pool_limit = strategy, pool_limit
        self.arrays = {
            "tally": np.zeros(COUNTS, np.int64),
            "seats": np.zeros((1, strategy.width)),
            "serving": np.zeros(1, np.int64),
            "idle": np.zeros(1, np.int64),
        }
        self.bind()

    cpdef bind(self):
        cdef Tally* tally = <Tally*> self.view("tally", np.int64, (COUNTS,))
        cdef double* seats = <double*> self.view("seats", np.float64, (-1, self.strategy.width))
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
            and <double> tally.waiting * tally.waiting <= 2.0 * tally.total_delay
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
        if self.strategy is None:
            raise RuntimeError("this player's __init__ has not run")
        if self.busy:
            raise RuntimeError("this player is in use, by another thread or by its own oracle")
        self.busy = True

    cpdef _release(self):
        self.busy = False

    cdef int grow(self) except -1 with gil:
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

    def _play(self):
        cdef Seat* seat = NULL
        cdef Seat header
        self._claim()
        try:
            seat = next_seat(self)
            header = seat[0]
            begin_round(self, seat, self.strategy.n)
            point = copied_vector(point_of(seat), self.strategy.n)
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
            gradient = checked_vector(gradient, self.strategy.n, "the gradient")
            point = checked_vector(point, self.strategy.n, "the move's point")
            if not (0 <= round < self.tally.rounds and 0 <= seat < self.capacity):
                raise ValueError(f"this player has made no such move in round {round}")
            if self.tally.waiting == 0 or (self.pool_limit and self.serving[seat] != round + 1):
                raise ValueError(f"round {round} has already had its feedback")
            feedback.gradient = <double*> data_of(gradient)
            feedback.point = <double*> data_of(point)
            measure(&self.strategy.rule, &feedback, self.strategy.n)
            feedback.curvature = curvature
            deliver(self, seat, &feedback, self.strategy.n)
        finally:
            self._release()

    def _tally(self):
        if self.tally == NULL:
            raise RuntimeError("this player's __init__ has not run")
        cdef Py_ssize_t i
        cdef double calls = 0
        for i in range(max(self.tally.seats_used, 1)):
            calls += seat_at(self, i).oracle_calls
        return {**<dict> self.tally[0], "oracle_calls": int(calls)}
