"""Mini-batch k-means (Sculley 2010), seeded by greedy k-means++ on the first rows.

Those rows may be unlike the later ones, so the sample goes on as a reservoir of the whole stream.
When the cost of new rows strays from the sample's, the centres are fitted to the sample anew.
"""

cimport cython
from libc.math cimport INFINITY, fabs, log, sqrt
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

# The cost of new rows is reviewed whenever the stream has grown by a share. They have strayed if
# it is off by STRAYING, and a cost that is many times too high brings the review forward.
cdef double USUAL_GROWTH = 1.0 / 8, LEAST_GROWTH = 1.0 / 64, STRAYING = 0.1


# Costs are squared distances from the nearest centre.
cdef struct Review:
    double rows      # of the stream, at the last review
    double expected  # the mean cost of the sample, when the centres were last fitted to it
    double cost      # the weighted sum over the rows since the last review,
    double weight    # and their weight


@cython.final
cdef class KMeansLearner(DenseLearner):
    """Predicts the distance to each centre."""

    cdef Py_ssize_t batch_size, sample_size, sampled
    cdef double* centres
    cdef double* masses        # The weight behind each centre.
    cdef double* sums          # Of the unfinished batch's rows, by their nearest centre,
    cdef double* batch_masses  # and their weights.
    cdef double* sample        # Up to `sample_size` rows, each as likely as any other.
    cdef double* sample_weights
    cdef int64_t* rows
    cdef uint64_t* random
    cdef Review* review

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
            "review": np.zeros(4),
            "rows": np.zeros(1, np.int64),
            "random": np.array([seed], np.uint64),
        }
        self.bind()

    cdef int widen(self) except -1:
        for name in "centres", "sums", "sample":
            self.pad(name, (-1, self.coordinates.width))
        return 0

    cpdef bind(self):
        k, width, room = self.outputs, self.coordinates.width, self.sample_size
        self.rows = <int64_t*> self.view("rows", np.int64, (1,))
        if not 0 <= self.rows[0] < 1LL << 62:
            raise ValueError("the number of rows is out of range")
        self.centres = <double*> self.view("centres", np.float64, (k, width))
        self.masses = <double*> self.view("masses", np.float64, (k,))
        self.sums = <double*> self.view("sums", np.float64, (k, width))
        self.batch_masses = <double*> self.view("batch masses", np.float64, (k,))
        self.sample = <double*> self.view("sample", np.float64, (room, width))
        self.sample_weights = <double*> self.view("sample weights", np.float64, (room,))
        self.random = <uint64_t*> self.view("random", np.uint64, (1,))
        self.review = <Review*> self.view("review", np.float64, (4,))

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        cdef Py_ssize_t i
        distances(self.centres, self.outputs, self.coordinates.width, x, out)
        for i in range(self.outputs):
            out[i] = sqrt(out[i])
        return 0

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        self.rows[0] += 1
        cdef int64_t rows = self.rows[0]
        self.sampled = min(rows, self.sample_size)
        if rows > self.sample_size:
            self.keep(<int64_t> (rows * random_uniform(self.random)), x, weight)
            self.review.cost += self.assign(x, weight)
            self.review.weight += weight
            if (rows - self.sample_size) % self.batch_size == 0:
                self.move_centres()
                self.review_centres()
            return 0
        self.keep(rows - 1, x, weight)
        # Seeding anew as the sample doubles gives a short stream good centres too.
        if rows == self.sample_size or rows & (rows - 1) == 0 or rows == self.outputs:
            self.review.rows = rows
            self.review.expected = self.seed(SEEDINGS if rows == self.sample_size else 1)
        else:
            self.assign(x, weight)
            self.move_centres()
        return 0

    cdef void keep(self, int64_t place, const double* x, double weight) noexcept nogil:
        cdef Py_ssize_t width = self.coordinates.width
        if place < self.sample_size:
            memcpy(self.sample + place * width, x, width * sizeof(double))
            self.sample_weights[place] = weight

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

    cdef int review_centres(self) except -1 nogil:
        cdef Review* review = self.review
        cdef double growth = self.rows[0] / review.rows - 1, cost = review.cost / review.weight
        if growth < USUAL_GROWTH and (
            growth < LEAST_GROWTH or growth * cost <= USUAL_GROWTH * review.expected
        ):
            return 0
        if fabs(cost - review.expected) > (STRAYING + 2 * self.flattery()) * review.expected:
            self.refit()
        review.rows, review.cost, review.weight = self.rows[0], 0, 0
        return 0

    cdef double flattery(self) noexcept nogil:
        """The share of the sample's cost that centres can save by fitting its noise."""
        return (2.0 * self.outputs + 6) / self.sample_size

    cdef int refit(self) except -1 with gil:
        """Take the sample's own centres, if they gain more than fitting its noise would."""
        centres, masses = self.arrays["centres"], self.arrays["masses"]
        old_centres, old_masses = centres.copy(), masses.copy()
        cdef double current = self.refine(1)
        cdef double fitted = self.seed(SEEDINGS - 1, self.refine(LLOYD_ROUNDS))
        if fitted < current * (1 - self.flattery()):
            order = self.matching(old_centres)
            centres[...], masses[...] = centres[order], masses[order]
            masses *= old_masses.sum() / masses.sum()
            self.review.expected = fitted
        else:
            centres[...], masses[...] = old_centres, old_masses
            self.review.expected = current
        return 0

    cdef list matching(self, const double[:, ::1] old):
        """A new centre for each old one, nearest pairs first, so clusters keep their numbers."""
        cdef Py_ssize_t c, k = self.outputs
        cdef double[:, ::1] gaps = np.empty((k, k))
        for c in range(k):
            distances(self.centres, k, self.coordinates.width, &old[c, 0], &gaps[c, 0])
        order, taken = [None] * k, set()
        for pair in np.argsort(gaps, axis=None, kind="stable").tolist():
            before, after = divmod(pair, k)
            if order[before] is None and after not in taken:
                order[before] = after
                taken.add(after)
        return order

    cdef double seed(self, int attempts, double least=INFINITY) except -1 with gil:
        """Keep the best of some seedings, and of the present centres if they cost `least`."""
        cdef double[:, ::1] scratch = np.empty((3, self.sampled))
        cdef double cost
        cdef int _
        best = {name: self.arrays[name].copy() for name in ("centres", "masses")}
        for _ in range(attempts):
            self.spread_centres(&scratch[0, 0], &scratch[1, 0], &scratch[2, 0])
            if (cost := self.refine(LLOYD_ROUNDS)) < least:
                least = cost
                best = {name: self.arrays[name].copy() for name in best}
        for name, array in best.items():
            self.arrays[name][...] = array
        return least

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

    cdef double refine(self, int rounds) noexcept nogil:
        """Lloyd's algorithm on the sample. Returns the mean cost in its last round."""
        cdef Py_ssize_t i, _, width = self.coordinates.width
        cdef double cost = 0, weight = 0
        for i in range(self.sampled):
            weight += self.sample_weights[i]
        for _ in range(rounds):
            cost = 0
            memset(self.masses, 0, self.outputs * sizeof(double))
            for i in range(self.sampled):
                cost += self.assign(self.sample + i * width, self.sample_weights[i])
            self.move_centres()
        return cost / weight
