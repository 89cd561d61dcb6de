# distutils: extra_compile_args = -fno-tree-slp-vectorize
# Paired loads of numbers that were just stored one by one stall the short, unrolled vectors.
"""The game loop: play, pay, and deliver each round's feedback when its delay is over."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport isnan, sqrt
from libc.stdint cimport int64_t

from _streamcore.convex.costs cimport CostKernel, evaluate, hindsight
from _streamcore.convex.player cimport PlayerKernel, begin_round, deliver, next_seat
from _streamcore.convex.rules cimport Feedback, Seat, Size, measure, point_of, widen
from _streamcore.convex.vectors cimport within_limit
from _streamcore.core.intrinsics cimport baseline_void
from _streamcore.core.state cimport data_of

import numpy as np

cdef Py_ssize_t WORK_BETWEEN_SIGNALS = 1 << 18


# Round t owns slot t & mask of a ring that is longer than the longest delay.
cdef struct Slot:
    Feedback feedback
    Py_ssize_t seat
    Slot* following  # the next feedback that lands in the same round as this one
    Slot* first_due  # the feedback that lands at the end of this slot's round, oldest first
    Slot** end_of_due


@cython.final
cdef class Game:
    """One run. `lags` has one entry per round, or one for all; a lag past the end never lands."""

    cdef PlayerKernel player
    cdef CostKernel costs
    cdef const int64_t[::1] lags
    cdef Py_ssize_t mask
    cdef object ring
    cdef Slot* slots
    cdef double[:, ::1] vectors  # by slot: the gradient, then the point
    cdef double paid
    cdef bint keeps_points
    cdef Size largest
    cdef readonly double[::1] losses, curve, rates
    cdef readonly int64_t[::1] seats
    cdef readonly double[:, ::1] points

    def __cinit__(
        self, PlayerKernel player not None, CostKernel costs not None, lags, bint keep_points
    ):
        cdef Py_ssize_t i, rounds = costs.rounds, n = costs.n
        if player.strategy is None or player.strategy.n != n:
            raise ValueError("the player and the costs differ in dimension")
        if len(lags) not in (1, rounds) or lags.min() < 0:
            raise ValueError("there must be one lag of at least 0, or one for each round")
        self.player, self.costs, self.lags, self.keeps_points = player, costs, lags, keep_points
        self.mask = (1 << int(lags.max(where=lags < rounds, initial=0)).bit_length()) - 1
        self.ring = np.zeros((self.mask + 1) * sizeof(Slot), np.uint8)
        self.slots = <Slot*> data_of(self.ring)
        for i in range(self.mask + 1):
            self.slots[i].end_of_due = &self.slots[i].first_due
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
                play_stretch(self, t, stop)
                t = stop
                PyErr_CheckSignals()
        finally:
            self.player._release()


cdef baseline_void play_stretch(Game game, Py_ssize_t start, Py_ssize_t stop) except *:
    """Each call with a constant dimension becomes a copy of the loop with its vectors unrolled."""
    cdef Py_ssize_t n = game.costs.n
    with nogil:
        if n == 2:
            play_rounds(game, start, stop, 2)
        elif n == 3:
            play_rounds(game, start, stop, 3)
        elif n == 4:
            play_rounds(game, start, stop, 4)
        elif n == 5:
            play_rounds(game, start, stop, 5)
        elif n == 6:
            play_rounds(game, start, stop, 6)
        else:
            play_rounds(game, start, stop, n)


cdef inline int play_rounds(
    Game game, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n
) except -1 nogil:
    cdef Py_ssize_t t
    for t in range(start, stop):
        play_round(game, t, n)
        post_and_deliver(game, t, n)
    return 0


cdef inline int play_round(Game game, Py_ssize_t t, Py_ssize_t n) except -1 nogil:
    cdef Slot* slot = &game.slots[t & game.mask]
    cdef double* gradient = &game.vectors[0, 0] + 2 * n * (t & game.mask)
    cdef Seat* seat = next_seat(game.player)
    cdef double* x = point_of(seat)
    cdef double loss, least
    cdef Py_ssize_t i

    begin_round(game.player, seat, n)
    evaluate(&game.costs.sequence, t, x, &loss, gradient, n)
    # The point is only ever multiplied by the curvature, so flat costs skip its copy.
    slot.feedback.gradient = slot.feedback.point = gradient
    slot.feedback.curvature = game.costs.sequence.curvature
    if slot.feedback.curvature > 0:
        slot.feedback.point = gradient + n
        for i in range(n):
            gradient[n + i] = x[i]
    measure(&game.player.strategy.rule, &slot.feedback, n)
    if (widen(&game.largest, &slot.feedback.size) or isnan(loss)) and not within_limit(gradient, n):
        refuse_gradient(t)

    hindsight(&game.costs.sequence, t, gradient, &least, n)
    game.paid += loss
    game.losses[t], game.curve[t], game.rates[t] = loss, game.paid - least, seat.rate
    if game.player.pool_limit:
        game.seats[t] = slot.seat = <Py_ssize_t> seat.number
    if game.keeps_points:
        for i in range(n):
            game.points[t, i] = x[i]
    return 0


cdef int refuse_gradient(Py_ssize_t t) except -1 with gil:
    raise ValueError(f"round {t}: the cost's gradient must be finite and at most 1e50 in size")


cdef inline void post_and_deliver(Game game, Py_ssize_t t, Py_ssize_t n) noexcept nogil:
    """Post round t's feedback, and hand over all that is due."""
    cdef int64_t lag = game.lags[t if game.lags.shape[0] > 1 else 0]
    cdef Slot* slot = &game.slots[t & game.mask]
    cdef Slot* landing
    cdef Slot** link
    if lag < game.costs.rounds - t:
        landing = &game.slots[(t + lag) & game.mask]
        link = landing.end_of_due
        link[0], slot.following = slot, NULL
        landing.end_of_due = &slot.following
    cdef Slot* due = slot.first_due
    slot.first_due, slot.end_of_due = NULL, &slot.first_due
    while due != NULL:
        deliver(game.player, due.seat, &due.feedback, n)
        due = due.following
