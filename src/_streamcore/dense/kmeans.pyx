"""Mini-batch k-means (Sculley 2010), seeded by greedy k-means++ on the first rows."""

cimport cython
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.core.random cimport random_uniform
from _streamcore.dense.algebra cimport add_scaled, distances, index_of_least
from _streamcore.dense.coordinates cimport MAX_DENSE, Coordinates
from _streamcore.dense.learner cimport DenseLearner

import numpy as np

cdef enum:
    SEEDINGS = 3
    LLOYD_ROUNDS = 5


@cython.final
cdef class KMeansLearner(DenseLearner):
    """Predicts the distance to each centre."""

    cdef Py_ssize_t batch_size, sample_size, sampled
    cdef double* centres
    cdef double* masses        # The weight behind each centre.
    cdef double* sums          # Of the unfinished batch's rows, by their nearest centre,
    cdef double* batch_masses  # and their weights.
    cdef double* sample        # The first rows, until there are `sample_size` of them.
    cdef double* sample_weights
    cdef int64_t* rows
    cdef uint64_t* random

    def __init__(self, Py_ssize_t k, Py_ssize_t batch_size, Py_ssize_t sample_size, uint64_t seed):
        super().__init__(Coordinates(min(<Py_ssize_t> MAX_DENSE, (1 << 27) // sample_size)))
        self.transforms = True
        self.outputs, self.batch_size, self.sample_size = k, batch_size, sample_size
        width = self.coordinates.width
        self.arrays = {
            "centres": np.zeros((k, width)),
            "masses": np.zeros(k),
            "sums": np.zeros((k, width)),
            "batch masses": np.zeros(k),
            "sample": np.zeros((sample_size, width)),
            "sample weights": np.zeros(sample_size),
            "rows": np.zeros(1, np.int64),
            "random": np.array([seed], np.uint64),
        }
        self.bind()

    cdef int widen(self) except -1:
        for name in "centres", "sums", "sample":
            self.pad(name, (-1, self.coordinates.width))
        return 0

    cpdef bind(self):
        k, width = self.outputs, self.coordinates.width
        self.rows = <int64_t*> self.view("rows", np.int64, (1,))
        if not 0 <= self.rows[0] < 1LL << 62:
            raise ValueError("the number of rows is out of range")
        room = self.sample_size if self.rows[0] < self.sample_size else 0
        self.centres = <double*> self.view("centres", np.float64, (k, width))
        self.masses = <double*> self.view("masses", np.float64, (k,))
        self.sums = <double*> self.view("sums", np.float64, (k, width))
        self.batch_masses = <double*> self.view("batch masses", np.float64, (k,))
        self.sample = <double*> self.view("sample", np.float64, (room, width))
        self.sample_weights = <double*> self.view("sample weights", np.float64, (room,))
        self.random = <uint64_t*> self.view("random", np.uint64, (1,))

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        cdef Py_ssize_t i
        distances(self.centres, self.outputs, self.coordinates.width, x, out)
        for i in range(self.outputs):
            out[i] = sqrt(out[i])
        return 0

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        cdef Py_ssize_t width = self.coordinates.width
        self.rows[0] += 1
        cdef int64_t rows = self.rows[0]
        if rows > self.sample_size:
            self.assign(x, weight)
            if (rows - self.sample_size) % self.batch_size == 0:
                self.move_centres()
            return 0
        memcpy(self.sample + (rows - 1) * width, x, width * sizeof(double))
        self.sample_weights[rows - 1], self.sampled = weight, rows
        # Seeding anew as the sample doubles gives a short stream good centres too.
        if rows == self.sample_size or rows & (rows - 1) == 0 or rows == self.outputs:
            self.seed()
        else:
            self.assign(x, weight)
            self.move_centres()
        return 0

    cdef double assign(self, const double* x, double weight) noexcept nogil:
        """Returns the row's part of the objective."""
        cdef double squares[MAX_OUTPUTS]
        cdef Py_ssize_t width = self.coordinates.width
        distances(self.centres, self.outputs, width, x, squares)
        cdef Py_ssize_t nearest = index_of_least(squares, self.outputs)
        add_scaled(self.sums + nearest * width, weight, x, width)
        self.batch_masses[nearest] += weight
        return weight * squares[nearest]

    cdef void move_centres(self) noexcept nogil:
        """Each centre becomes the mean of all the rows that were assigned to it."""
        cdef Py_ssize_t c, i, width = self.coordinates.width
        cdef double mass
        for c in range(self.outputs):
            if (mass := self.batch_masses[c]) > 0:
                self.masses[c] += mass
                for i in range(c * width, (c + 1) * width):
                    self.centres[i] += (self.sums[i] - mass * self.centres[i]) / self.masses[c]
                    self.sums[i] = 0
                self.batch_masses[c] = 0

    cdef int seed(self) except -1 with gil:
        cdef double[:, ::1] scratch = np.empty((3, self.sampled))
        cdef double cost, least = INFINITY
        cdef bint last = self.sampled == self.sample_size
        cdef int _
        best = {}
        for _ in range(SEEDINGS if last else 1):
            self.spread_centres(&scratch[0, 0], &scratch[1, 0], &scratch[2, 0])
            if (cost := self.refine()) < least:
                least = cost
                best = {name: self.arrays[name].copy() for name in ("centres", "masses")}
        for name, array in best.items():
            self.arrays[name][...] = array
        if last:
            self.resize("sample", 0)
            self.resize("sample weights", 0)
            self.bind()
        return 0

    cdef void spread_centres(self, double* nearest, double* trial, double* kept) noexcept nogil:
        """Draw a few rows by their squared distance from the centres, and keep the most useful."""
        cdef Py_ssize_t c, i, _, width = self.coordinates.width
        cdef const double* drawn
        cdef double cost, least
        for i in range(self.sampled):
            nearest[i] = 1
        for c in range(self.outputs):
            least = INFINITY
            for _ in range(2 + <int> log(self.outputs) if c else 1):
                drawn, cost = self.sample + self.draw(nearest) * width, 0
                distances(self.sample, self.sampled, width, drawn, trial)
                for i in range(self.sampled):
                    trial[i] = min(trial[i], nearest[i]) if c else trial[i]
                    cost += self.sample_weights[i] * trial[i]
                if cost < least:
                    least, trial, kept = cost, kept, trial
                    memcpy(self.centres + c * width, drawn, width * sizeof(double))
            nearest, kept = kept, nearest

    cdef Py_ssize_t draw(self, const double* odds) noexcept nogil:
        cdef double left = 0
        cdef Py_ssize_t i
        for i in range(self.sampled):
            left += self.sample_weights[i] * odds[i]
        left *= random_uniform(self.random)
        for i in range(self.sampled):
            left -= self.sample_weights[i] * odds[i]
            if left < 0:
                return i
        return self.sampled - 1

    cdef double refine(self) noexcept nogil:
        """Lloyd's algorithm on the sample. Returns the objective of its last round."""
        cdef Py_ssize_t i, _, width = self.coordinates.width
        cdef double cost = 0
        for _ in range(LLOYD_ROUNDS):
            cost = 0
            memset(self.masses, 0, self.outputs * sizeof(double))
            for i in range(self.sampled):
                cost += self.assign(self.sample + i * width, self.sample_weights[i])
            self.move_centres()
        return cost
