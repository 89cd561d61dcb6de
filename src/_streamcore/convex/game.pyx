"""The game loop: play, pay, and deliver each round's feedback when its delay is over."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from _streamcore.convex.costs cimport CostKernel
from _streamcore.convex.player cimport PlayerKernel
from _streamcore.convex.rules cimport Feedback, Seat, Size, point_of, widen
from _streamcore.convex.vectors cimport within_limit
from _streamcore.core.state cimport data_of

import numpy as np

cdef Py_ssize_t WORK_BETWEEN_SIGNALS = 1 << 18


# Round t owns slot t & mask of a ring that is longer than the longest delay.
cdef struct Slot:
    Feedback feedback
    Py_ssize_t seat
    Slot* following  # the next feedback that lands in the same round as this one
    Slot* first_due  # the feedback that lands at the end of this slot's round, oldest first
    Slot* last_due


@cython.final
cdef class Game:
    """One run. `lags` has one entry per round, or one for all; a lag past the end never lands."""

    cdef PlayerKernel player
    cdef CostKernel costs
    cdef const int64_t[::1] lags
    cdef Py_ssize_t mask
    cdef object ring
    cdef Slot* slots
    cdef double[:, ::1] vectors
    cdef double paid
    cdef bint keeps_points
    cdef Size largest
    cdef readonly double[::1] losses, curve, rates
    cdef readonly int64_t[::1] seats
    cdef readonly double[:, ::1] points

    def __cinit__(
        self, PlayerKernel player not None, CostKernel costs not None, lags, bint keep_points
    ):
        cdef Py_ssize_t rounds = costs.rounds, n = costs.n
        if player.rule is None or player.rule.n != n:
            raise ValueError("the player and the costs differ in dimension")
        if len(lags) not in (1, rounds) or lags.min() < 0:
            raise ValueError("there must be one lag of at least 0, or one for each round")
        self.player, self.costs, self.lags, self.keeps_points = player, costs, lags, keep_points
        self.mask = (1 << int(lags.max(where=lags < rounds, initial=0)).bit_length()) - 1
        self.ring = np.zeros((self.mask + 1) * sizeof(Slot), np.uint8)
        self.slots = <Slot*> data_of(self.ring)
        self.vectors = np.empty((self.mask + 1, 2 * n))
        self.losses, self.curve, self.rates = np.empty((3, rounds))
        self.seats = np.empty(rounds if player.pool_limit else 0, np.int64)
        self.points = np.empty((rounds if keep_points else 0, n))

    @property
    def largest_gradient(self):
        return sqrt(self.largest.moving * self.largest.paying)

    def run(self):
        cdef Py_ssize_t t = 0, stop, stretch = 1 + WORK_BETWEEN_SIGNALS // self.costs.n
        self.player._claim()
        try:
            while t < self.costs.rounds:
                stop = min(t + stretch, self.costs.rounds)
                with nogil:
                    while t < stop:
                        self.play(t)
                        self.deliver(t)
                        t += 1
                PyErr_CheckSignals()
        finally:
            self.player._release()

    cdef inline int play(self, Py_ssize_t t) except -1 nogil:
        cdef Py_ssize_t i, n = self.costs.n
        cdef Slot* slot = &self.slots[t & self.mask]
        cdef double* gradient = &self.vectors[t & self.mask, 0]
        cdef Seat* seat = self.player.begin_round()
        cdef double* x = point_of(seat)
        cdef double least

        self.costs.evaluate(t, x, &self.losses[t], gradient)
        if not within_limit(gradient, n):
            with gil:
                raise ValueError(
                    f"round {t}: the cost's gradient must be finite and at most 1e50 in size"
                )
        self.costs.hindsight(t, gradient, &least)
        self.paid += self.losses[t]
        self.curve[t] = self.paid - least
        self.rates[t] = seat.rate
        if self.keeps_points:
            for i in range(n):
                self.points[t, i] = x[i]

        slot.seat = <Py_ssize_t> seat.number
        if self.player.pool_limit:
            self.seats[t] = slot.seat
        slot.feedback.gradient = gradient
        self.player.rule.measure(&slot.feedback)
        slot.feedback.curvature = self.costs.curvature
        widen(&self.largest, &slot.feedback.size)
        # The point is only ever multiplied by the curvature, so flat costs skip the copy.
        slot.feedback.point = gradient
        if self.costs.curvature:
            slot.feedback.point = gradient + n
            for i in range(n):
                gradient[n + i] = x[i]
        return 0

    cdef inline void deliver(self, Py_ssize_t t) noexcept nogil:
        """Post round t's feedback, and hand over all that is due."""
        cdef int64_t lag = self.lags[t if self.lags.shape[0] > 1 else 0]
        cdef Slot* slot = &self.slots[t & self.mask]
        cdef Slot* landing
        if lag < self.costs.rounds - t:
            landing = &self.slots[(t + lag) & self.mask]
            slot.following = NULL
            if landing.first_due == NULL:
                landing.first_due = slot
            else:
                landing.last_due.following = slot
            landing.last_due = slot
        cdef Slot* due = slot.first_due
        slot.first_due = NULL
        while due != NULL:
            self.player.deliver(due.seat, &due.feedback)
            due = due.following
