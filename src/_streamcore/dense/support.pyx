"""Stochastic gradient descent on f(x) = Σ cᵢ·k(xᵢ, x), within a budget of support vectors."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from _streamcore.core.batch cimport Row
from _streamcore.core.intrinsics cimport unlikely
from _streamcore.core.loss cimport Loss, check_label
from _streamcore.core.rate cimport Rate, rate_at
from _streamcore.dense.algebra cimport decay, distances, dot, dots
from _streamcore.dense.coordinates cimport MAX_DENSE, Coordinates
from _streamcore.dense.learner cimport DenseLearner

import numpy as np

from _streamcore.core.batch import BadRow

cdef enum:
    BLOCK = 64  # kernel values held at a time
    SCALING_ROWS = 256
    MAX_CELLS = 1 << 27

cdef double LARGEST_MARGIN = 1e150


cdef struct Tally:
    int64_t rows
    int64_t vectors


# The sum of cᵢ·k(xᵢ, x), and the support vector whose direction is nearest to x's.
cdef struct Expansion:
    double margin
    Py_ssize_t nearest
    double similarity  # k(nearest, x)
    double explained   # k(nearest, x)² / k(nearest, nearest)


cdef class KernelLearner(DenseLearner):
    """k is exp(−gamma·‖x − z‖²) if `degree` is 0, and otherwise (gamma·x·z + coef0)^degree."""

    cdef Loss loss
    cdef Rate rate
    cdef int degree
    cdef double gamma, coef0, l2
    cdef Py_ssize_t budget, capacity
    cdef Tally* tally
    cdef double* vectors
    cdef double* coefficients
    cdef double* squares  # ‖xᵢ‖²
    cdef double* debt     # What projections have lost since a vector was last replaced.
    cdef double* scale    # Without a gamma: the sum and count of the squares that stand in for it.

    def __init__(self, Loss loss not None, Rate rate, int degree, double gamma, double coef0,
                 double l2, Py_ssize_t budget):
        super().__init__(Coordinates(MAX_DENSE))
        self.loss, self.outputs, self.rate, self.budget = loss, loss.outputs, rate, budget
        self.degree, self.gamma, self.coef0, self.l2 = degree, gamma, coef0, l2
        self.arrays = {
            "vectors": np.zeros((1, self.coordinates.width)),
            "coefficients": np.zeros(1),
            "squares": np.zeros(1),
            "debt": np.zeros(1),
            "scale": np.zeros(2),
            "tally": np.zeros(2, np.int64),
        }
        self.bind()

    cdef int widen(self) except -1:
        return self.pad("vectors", (-1, self.coordinates.width))

    cpdef bind(self):
        self.vectors = <double*> self.view("vectors", np.float64, (-1, self.coordinates.width))
        self.capacity = len(self.arrays["vectors"])
        self.coefficients = <double*> self.view("coefficients", np.float64, (self.capacity,))
        self.squares = <double*> self.view("squares", np.float64, (self.capacity,))
        self.debt = <double*> self.view("debt", np.float64, (1,))
        self.scale = <double*> self.view("scale", np.float64, (2,))
        self.tally = <Tally*> self.view("tally", np.int64, (2,))
        if not 0 <= self.tally.vectors <= self.capacity <= self.budget or self.tally.rows < 0:
            raise ValueError("the number of support vectors is out of range")

    @property
    def size(self):
        return self.tally.vectors

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        cdef Expansion expansion
        expand(self, x, &expansion)
        self.loss.link(expansion.margin + offset, out)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        check_label(self.loss, y)
        return DenseLearner.learn(self, row, y, weight, out)

    cdef bint learn_whole(self, double* x, double offset, double y, double weight) except -1 nogil:
        check_label(self.loss, y)
        return DenseLearner.learn_whole(self, x, offset, y, weight)

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        cdef Expansion expansion
        cdef double unread[2]
        cdef Py_ssize_t i
        out = out if out != NULL else &unread[0]
        expand(self, x, &expansion)
        self.loss.link(expansion.margin + offset, out)
        cdef double rate = rate_at(&self.rate, self.tally.rows + 1)
        cdef double c = -rate * weight * self.loss.slope(expansion.margin + offset, y, out)
        cdef double square = dot(x, x, self.coordinates.width)
        check_margin(c * own_kernel(self, current_gamma(self), square))
        if c != 0 and self.tally.vectors == self.capacity < self.budget:
            self.make_room()
        if not self.gamma and self.tally.rows < SCALING_ROWS:
            self.note_scale(x, square)
        self.tally.rows += 1
        if self.l2:
            for i in range(self.tally.vectors):
                self.coefficients[i] *= max(1 - rate * self.l2, 0)
        if c != 0:
            self.insert(x, square, c, &expansion)
        return 0

    cdef int make_room(self) except -1 with gil:
        capacity = min(2 * self.capacity + 1, self.budget)
        if capacity * self.coordinates.width > MAX_CELLS:
            raise BadRow("the support vectors would take over 1 GiB; lower the budget")
        for name in "vectors", "coefficients", "squares":
            self.resize(name, capacity)
        self.bind()
        return 0

    cdef void note_scale(self, const double* x, double square) noexcept nogil:
        """Half a squared distance between two rows estimates the total variance."""
        cdef Py_ssize_t width = self.coordinates.width
        if not self.degree:
            if not self.tally.vectors:
                return
            distances(self.vectors + self.tally.vectors // 2 * width, 1, width, x, &square)
            square /= 2
        self.scale[0] += square
        self.scale[1] += 1

    cdef void insert(self, const double* x, double square, double c,
                     const Expansion* expansion) noexcept nogil:
        """At the budget, x is projected on its nearest vector, until projections have lost as much
        of f, in the kernel's own norm, as dropping the lightest vector would."""
        cdef Py_ssize_t i, place = self.tally.vectors, width = self.coordinates.width
        cdef double gamma = current_gamma(self), mass, least = INFINITY
        if place < self.capacity:
            self.tally.vectors += 1
        else:
            place = 0
            for i in range(self.capacity):
                mass = self.coefficients[i] * self.coefficients[i]
                mass *= own_kernel(self, gamma, self.squares[i])
                if unlikely(mass < least):
                    place, least = i, mass
            self.debt[0] += c * c * (own_kernel(self, gamma, square) - expansion.explained)
            if self.debt[0] < least:
                if expansion.explained > 0:
                    c *= expansion.explained / expansion.similarity
                    self.coefficients[expansion.nearest] += c
                return
            self.debt[0] = 0
        memcpy(self.vectors + place * width, x, width * sizeof(double))
        self.coefficients[place], self.squares[place] = c, square


cdef inline double current_gamma(KernelLearner self) noexcept nogil:
    if self.gamma:
        return self.gamma
    return self.scale[1] / self.scale[0] if self.scale[0] > 1e-200 else 1


cdef inline double polynomial(KernelLearner self, double gamma, double product) noexcept nogil:
    cdef double base = gamma * product + self.coef0, power = base
    cdef int _
    for _ in range(1, self.degree):
        power *= base
    return power


cdef inline double own_kernel(KernelLearner self, double gamma, double square) noexcept nogil:
    return polynomial(self, gamma, square) if self.degree else 1


cdef inline int check_margin(double margin) except -1 nogil:
    if not fabs(margin) < LARGEST_MARGIN:
        with gil:
            raise BadRow("the prediction overflows; scale the features or lower the learning rate")
    return 0


cdef int expand(KernelLearner self, const double* x, Expansion* result) except -1 nogil:
    cdef double values[BLOCK]
    cdef double k, explained, gamma = current_gamma(self)
    cdef Expansion found = Expansion(0, 0, 0, 0)
    cdef Py_ssize_t i, count, first = 0, width = self.coordinates.width
    while first < self.tally.vectors:
        count = min(self.tally.vectors - first, <Py_ssize_t> BLOCK)
        if self.degree:
            dots(self.vectors + first * width, count, width, x, values)
            for i in range(count):
                values[i] = polynomial(self, gamma, values[i])
        else:
            distances(self.vectors + first * width, count, width, x, values)
            decay(values, count, gamma)
        for i in range(count):
            k = values[i]
            found.margin += self.coefficients[first + i] * k
            explained = k * k / own_kernel(self, gamma, self.squares[first + i])
            if unlikely(explained > found.explained):
                found.nearest, found.similarity, found.explained = first + i, k, explained
        first += count
    result[0] = found
    return check_margin(found.margin)
