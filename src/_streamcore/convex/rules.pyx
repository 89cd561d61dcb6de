"""The update rules, in the delayed form of Quanrud and Khashabi (2015)."""

from libc.math cimport ceil, exp, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from _streamcore.convex.domains cimport DomainKernel
from _streamcore.convex.vectors cimport dot, largest_magnitude, largest_of, sum_of_magnitudes
from _streamcore.core.random cimport random_uniform, scramble
from _streamcore.core.rate cimport rate_at

import numpy as np


cdef inline double* sum_of(Seat* seat, Py_ssize_t n) noexcept nogil:
    """The gradients that the rule has received, and not yet spent."""
    return point_of(seat) + n


cdef inline double* memo_of(Seat* seat, Py_ssize_t n) noexcept nogil:
    return point_of(seat) + 2 * n


cdef inline void softmax(double* logits, double* out, Py_ssize_t n) noexcept nogil:
    """Also shifts `logits` so that the largest is 0."""
    cdef double total = 0, top = largest_of(logits, n)
    cdef Py_ssize_t i
    for i in range(n):
        logits[i] -= top
        out[i] = exp(logits[i])
        total += out[i]
    for i in range(n):
        out[i] /= total


cdef inline uint64_t noise_stream(uint64_t seed, Seat* seat, double draw) noexcept nogil:
    """Noise is a function of the seed, the seat and the round, so it needs no saved state."""
    return scramble(scramble(scramble(seed + 1) + <uint64_t> seat.number) + <uint64_t> draw)


cdef class Rule:
    def __cinit__(
        self, DomainKernel domain not None, schedule=None, double reach=1, uint64_t seed=0
    ):
        self.domain, self.n, self.reach, self.seed = domain, domain.dimension, reach, seed
        self.width = sizeof(Seat) // sizeof(double) + 3 * self.n
        self.round_weight = 1
        self.doubling = schedule is None
        if not self.doubling:
            self.schedule = schedule
        self.start, self.scratch = np.zeros(self.n), np.zeros(self.n)

    cdef void measure(self, Feedback* feedback) noexcept nogil:
        feedback.size.moving = sqrt(dot(feedback.gradient, feedback.gradient, self.n))
        feedback.size.paying = feedback.size.moving

    cdef void retune(self, Seat* seat) noexcept nogil:
        # Until there is a gradient to give it a scale, the rate is 0: there is nothing to follow.
        if seat.largest.paying > 1e-150:
            seat.rate = self.reach / sqrt(seat.largest.moving * seat.largest.paying * seat.horizon)

    cdef int play(self, Seat* seat) except -1 nogil:
        cdef double previous_rate = seat.rate
        if seat.rounds == 0:
            memcpy(point_of(seat), &self.start[0], self.n * sizeof(double))
        seat.rounds += 1
        seat.waiting += 1
        seat.total_delay += seat.waiting
        if self.doubling:
            while seat.horizon < self.round_weight * seat.rounds + seat.total_delay:
                seat.horizon = max(2 * seat.horizon, 1.0)
                self.retune(seat)
        else:
            seat.rate = rate_at(&self.schedule, seat.rounds)
        self.choose(seat, previous_rate)
        seat.arrivals = 0
        return 0

    cdef void receive(self, Seat* seat, const Feedback* feedback) noexcept nogil:
        seat.waiting -= 1
        seat.arrivals += 1
        if self.doubling and widen(&seat.largest, &feedback.size):
            self.retune(seat)
        self.accumulate(seat, feedback)

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        return 0

    cdef void accumulate(self, Seat* seat, const Feedback* feedback) noexcept nogil:
        cdef double* total = sum_of(seat, self.n)
        cdef Py_ssize_t i
        for i in range(self.n):
            total[i] += feedback.gradient[i]


cdef class EuclideanRule(Rule):
    def __cinit__(self, *_):
        self.domain.project(&self.start[0])


cdef class GreedyProjection(EuclideanRule):
    """x ← Π(x - η Σ g), over the round's arrivals."""

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        cdef double* x = point_of(seat)
        cdef double* arrived = sum_of(seat, self.n)
        cdef Py_ssize_t i
        if seat.arrivals == 0:
            return 0
        for i in range(self.n):
            x[i] -= previous_rate * arrived[i]
            arrived[i] = 0
        return self.domain.project(x)


cdef class DualAveraging(EuclideanRule):
    """x = argmin of the feedback so far, plus ‖x - start‖² / 2η."""

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        cdef double* x = point_of(seat)
        cdef double* total = sum_of(seat, self.n)
        cdef double shrink = 1 / (1 + seat.rate * seat.curvature)
        cdef Py_ssize_t i
        for i in range(self.n):
            x[i] = (self.start[i] - seat.rate * total[i]) * shrink
        return self.domain.project(x)


cdef inline void add_curved(Seat* seat, const Feedback* feedback, Py_ssize_t n) noexcept nogil:
    """Add g·x + μ‖x - played‖²/2, which is (g - μ played)·x + μ‖x‖²/2 plus a constant."""
    cdef double* total = sum_of(seat, n)
    cdef Py_ssize_t i
    for i in range(n):
        total[i] += feedback.gradient[i] - feedback.curvature * feedback.point[i]
    seat.curvature += feedback.curvature


cdef class CurvedDualAveraging(DualAveraging):
    cdef void accumulate(self, Seat* seat, const Feedback* feedback) noexcept nogil:
        add_curved(seat, feedback, self.n)


cdef class Leader(Rule):
    """x = argmin of the feedback so far."""

    cdef void accumulate(self, Seat* seat, const Feedback* feedback) noexcept nogil:
        add_curved(seat, feedback, self.n)

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        cdef double* x = point_of(seat)
        cdef double* total = sum_of(seat, self.n)
        cdef Py_ssize_t i
        if seat.arrivals == 0 and seat.rounds > 1:
            return 0
        # With less curvature than this, the unconstrained minimum could overflow.
        if seat.curvature < 1e-50:
            seat.oracle_calls += 1
            return self.domain.minimize(total, x)
        for i in range(self.n):
            x[i] = -total[i] / seat.curvature
        return self.domain.project(x)


cdef class EntropicRule(Rule):
    cdef void measure(self, Feedback* feedback) noexcept nogil:
        feedback.size.moving = largest_magnitude(feedback.gradient, self.n)
        feedback.size.paying = feedback.size.moving


cdef class ExponentiatedGradient(EntropicRule):
    """x ∝ x · exp(-η Σ g). Kept as logarithms, so that a weight that underflows can recover."""

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        cdef double* arrived = sum_of(seat, self.n)
        cdef double* logits = memo_of(seat, self.n)
        cdef Py_ssize_t i
        for i in range(self.n):
            logits[i] -= previous_rate * arrived[i]
            arrived[i] = 0
        softmax(logits, point_of(seat), self.n)
        return 0


cdef class Hedge(EntropicRule):
    """x ∝ exp(-η Σ g), over all the feedback so far."""

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        cdef double* total = sum_of(seat, self.n)
        cdef Py_ssize_t i
        for i in range(self.n):
            self.scratch[i] = -seat.rate * total[i]
        softmax(&self.scratch[0], point_of(seat), self.n)
        return 0


cdef class Perturbation(Rule):
    """x = argmin (Σ c + noise) · x, with fresh noise uniform on [0, 1/ε]ⁿ."""

    def __cinit__(self, *_):
        self.round_weight = 0

    cdef void measure(self, Feedback* feedback) noexcept nogil:
        feedback.size.moving = sum_of_magnitudes(feedback.gradient, self.n)
        feedback.size.paying = largest_magnitude(feedback.gradient, self.n)

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        cdef double* total = sum_of(seat, self.n)
        cdef double side = 1 / seat.rate if seat.rate > 0 else 1
        cdef uint64_t stream = noise_stream(self.seed, seat, seat.rounds)
        cdef Py_ssize_t i
        for i in range(self.n):
            self.scratch[i] = total[i] + side * random_uniform(&stream)
        seat.oracle_calls += 1
        return self.domain.minimize(&self.scratch[0], point_of(seat))


cdef class GridPerturbation(Perturbation):
    """Rounds Σ c up to a randomly shifted grid of side 1/ε: the same noise, but it seldom moves."""

    cdef int choose(self, Seat* seat, double previous_rate) except -1 nogil:
        cdef double* total = sum_of(seat, self.n)
        cdef double* corner = &self.scratch[0]
        cdef double* last_corner = memo_of(seat, self.n)
        cdef double shift, side = 1 / seat.rate if seat.rate > 0 else 1
        cdef uint64_t stream = noise_stream(self.seed, seat, 0)
        cdef Py_ssize_t i
        for i in range(self.n):
            shift = random_uniform(&stream)
            corner[i] = (ceil(total[i] / side - shift) + shift) * side
        if seat.rounds > 1 and memcmp(corner, last_corner, self.n * sizeof(double)) == 0:
            return 0
        seat.oracle_calls += 1
        self.domain.minimize(corner, point_of(seat))
        memcpy(last_corner, corner, self.n * sizeof(double))
        return 0
