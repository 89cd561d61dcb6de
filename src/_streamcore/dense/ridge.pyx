"""Least squares without forgetting, which is solved only when somebody asks.

The state is the co-moments of the label and the features over all finished blocks of rows, and the
rows of the unfinished block. A solution factors the former and takes one recursive step for each of
the latter. It is thus a function of the state alone, and keeping it current costs d² a row.

Co-moments lose twice the digits that recursive steps do. If features prove nearly collinear, such
as the start and end times of short events, the solution joins the state and steps on every row.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from _streamcore.core.intrinsics cimport avx2_void, use_avx2
from _streamcore.core.loss cimport SquaredLoss
from _streamcore.core.state cimport data_of
from _streamcore.dense.algebra cimport add_scaled, dot, padded
from _streamcore.dense.coordinates cimport Coordinates
from _streamcore.dense.learner cimport DenseLearner
from _streamcore.dense.newton cimport MAX_FEATURES, Factors, NewtonLearner, triangle
from _streamcore.stats.blocks cimport fold, fold_scratch, widened_record
from _streamcore.stats.record cimport FADED_SQUARES, MEANS, WEIGHT, record_length

import numpy as np

from _streamcore.core.state import aligned_zeros

cdef enum:
    FOLDED_ROWS = 128  # at a time, so that they stay in the cache
    UNSOLVED = -1

cdef bint AVX2 = use_avx2()
# What is left of a feature's squares below this share, once earlier ones explain it, is rounding.
cdef double ROUNDING = 1e-14
cdef double COLLINEAR = 1e-8  # Below this share, half of the digits are gone.
cdef tuple SOLUTION = ("columns", "top", "diagonal", "weights", "intercept")


cdef Py_ssize_t block_rows(Py_ssize_t width) noexcept:
    """Enough that factoring once a block costs less than the block's recursive steps."""
    return min(max(2 * width, 256), <Py_ssize_t> MAX_FEATURES) // FOLDED_ROWS * FOLDED_ROWS


# The system (l2·I + products)·w = the label's products, while it is solved as L·D⁻¹·Lᵀ.
cdef struct System:
    const double* products  # a lower triangle, with the label first
    double l2
    Factors* factors        # receives D, and U = L⁻ᵀ
    double* lower           # the rows of L, laid out like the columns of U
    double* weights
    double least_share


cdef inline double regress(const System* s, Py_ssize_t j, double* left, double* shares,
                           double* column) noexcept nogil:
    """Regress on the first j features something whose products with them are `left`.

    Writes its row of L and its negated coefficients, and returns the squares that they explain.
    """
    cdef Py_ssize_t i, at = 0
    for i in range(j):
        left[i] -= dot(s.lower + at, left, padded(i))
        shares[i] = left[i] * s.factors.diagonal[i]
        add_scaled(column, -shares[i], s.factors.columns + at, padded(i))
        column[i] -= shares[i]
        at += padded(i)
    return dot(shares, left, padded(j))


cdef inline void solve(System* s) noexcept nogil:
    cdef double left[MAX_FEATURES]
    cdef double shares[MAX_FEATURES]
    cdef const double* own
    cdef double explained
    cdef Py_ssize_t j, at = 0, width = s.factors.size
    memset(left, 0, width * sizeof(double))
    for j in range(width):
        own = s.products + (j + 1) * (j + 2) // 2 + 1
        memcpy(left, own, j * sizeof(double))
        explained = regress(s, j, left, s.lower + at, s.factors.columns + at)
        s.factors.diagonal[j] = 1 / (s.l2 + max(own[j] - explained, ROUNDING * own[j]))
        s.least_share = min(s.least_share, 1 / (s.factors.diagonal[j] * (s.l2 + own[j])))
        at += padded(j)
    for j in range(width):
        left[j] = -s.products[(j + 1) * (j + 2) // 2]
    regress(s, width, left, shares, s.weights)


cdef avx2_void solve_avx2(System* s) noexcept nogil:
    solve(s)


@cython.final
cdef class RidgeLearner(DenseLearner):
    cdef double l2
    cdef bint fit_intercept
    cdef double* record
    cdef double* waiting  # Each row is its label less its offset, and then its features.
    cdef double* waiting_weights
    cdef int64_t* filled
    cdef int64_t* blocks
    cdef Py_ssize_t room, width
    cdef bint recursive  # Whether the solution's arrays are in the state. Otherwise they are empty.
    cdef object scratch_memory
    cdef double* scratch
    cdef NewtonLearner solution
    cdef Py_ssize_t stepped  # How many waiting rows the solution has, or UNSOLVED.

    def __init__(self, double l2, bint fit_intercept):
        super().__init__(Coordinates(MAX_FEATURES))
        self.l2, self.fit_intercept = l2, fit_intercept
        d = self.coordinates.width + 1
        self.arrays = self.arrays_from(0, np.zeros(d), np.zeros((d, d)))
        self.bind()

    @staticmethod
    def arrays_from(weight, means, products):
        """The state that has these `moments`."""
        d, head = len(means), np.empty(MEANS)
        head[WEIGHT] = head[FADED_SQUARES] = weight
        return {
            "record": np.concatenate([head, means, products[np.tri(d, dtype=bool)]]),
            "waiting": np.zeros((block_rows(d - 1), d)),
            "waiting weights": np.zeros(block_rows(d - 1)),
            "filled": np.zeros(1, np.int64),
            "blocks": np.zeros(1, np.int64),
        } | {name: np.zeros(0) for name in SOLUTION}

    @property
    def weight(self):
        return self.record[WEIGHT] + float(self.arrays["waiting weights"][:self.filled[0]].sum())

    def moments(self):
        """The weight of all rows, and the means and co-moments of the label and the features."""
        d, record = self.width + 1, self.arrays["record"].copy()
        self.fold_into(<double*> data_of(record))
        products = np.zeros((d, d))
        products[np.tri(d, dtype=bool)] = record[MEANS + d:]
        return record[WEIGHT], record[MEANS:MEANS + d], products + np.tril(products, -1).T

    cdef int widen(self) except -1:
        width = self.coordinates.width
        self.arrays["record"] = widened_record(self.arrays["record"], self.width + 1, width + 1)
        if self.recursive:
            self.solution.widen()
            self.arrays.update(self.solution.arrays)
        self.pad("waiting", (block_rows(width), width + 1))
        return self.resize("waiting weights", block_rows(width))

    cpdef bind(self):
        self.width = self.coordinates.width
        self.room, d = block_rows(self.width), self.width + 1
        self.record = <double*> self.view("record", np.float64, (record_length(d),))
        self.waiting = <double*> self.view("waiting", np.float64, (self.room, d))
        self.waiting_weights = <double*> self.view("waiting weights", np.float64, (self.room,))
        self.filled = <int64_t*> self.view("filled", np.int64, (1,))
        self.blocks = <int64_t*> self.view("blocks", np.int64, (1,))
        if not (0 <= self.filled[0] < self.room and 0 <= self.blocks[0] < 1LL << 62):
            raise ValueError("the number of rows is out of range")
        self.scratch_memory = aligned_zeros(fold_scratch(FOLDED_ROWS, d))
        self.scratch = <double*> data_of(self.scratch_memory)
        self.restart_solution()
        self.recursive = self.arrays["intercept"].size > 0
        if self.recursive:
            self.solution.arrays = {name: self.arrays[name] for name in SOLUTION}
            self.solution.bind()
            self.stepped = self.filled[0]

    cdef int restart_solution(self) except -1:
        self.solution = NewtonLearner(
            SquaredLoss(), self.l2, self.fit_intercept, coordinates=self.coordinates
        )
        self.stepped = UNSOLVED
        return 0

    def solved(self):
        """A learner with the weights of all rows so far."""
        self.catch_up()
        return self.solution

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        if self.stepped != self.filled[0]:
            with gil:  # Many threads may predict at once, and one of them does the work.
                self.catch_up()
        return self.solution.predict_dense(x, offset, out)

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        cdef double* row = self.waiting + self.filled[0] * (self.width + 1)
        if out != NULL:
            self.catch_up()
            self.solution.predict_dense(x, offset, out)
        row[0], self.waiting_weights[self.filled[0]] = y - offset, weight
        memcpy(row + 1, x, self.width * sizeof(double))
        self.filled[0] += 1
        if self.recursive:
            self.catch_up()
        if self.filled[0] == self.room:
            self.finish_block()
        if not self.quiet:  # Spares the next prediction its wait for the GIL.
            self.catch_up()
        return 0

    cdef int finish_block(self) except -1 nogil:
        self.blocks[0] += 1
        if not self.recursive and self.blocks[0] & (self.blocks[0] - 1) == 0:
            self.fold_with_care()
        else:
            self.fold_into(self.record)
        self.filled[0], self.stepped = 0, 0 if self.recursive else UNSOLVED
        return 0

    cdef int fold_with_care(self) except -1 with gil:
        """Turn recursive, from before this block, if it leaves the features nearly collinear."""
        before = self.arrays["record"].copy()
        self.fold_into(self.record)
        if self.solve_record() >= COLLINEAR:
            return 0
        self.arrays["record"][...] = before
        self.restart_solution()
        self.catch_up()
        self.fold_into(self.record)
        self.arrays.update(self.solution.arrays)
        self.recursive = True
        return 0

    cdef void fold_into(self, double* record) noexcept nogil:
        cdef Py_ssize_t n, first = 0, d = self.width + 1
        while first < self.filled[0]:
            n = min(self.filled[0] - first, <Py_ssize_t> FOLDED_ROWS)
            fold(record, self.waiting + first * d, self.waiting_weights + first, n, d, self.scratch)
            first += n

    cdef int catch_up(self) except -1 nogil:
        cdef double* row
        cdef Py_ssize_t i
        if self.stepped == UNSOLVED:
            self.solve_record()
        for i in range(max(self.stepped, 0), self.filled[0]):
            row = self.waiting + i * (self.width + 1)
            self.solution.learn_dense(row + 1, 0, row[0], self.waiting_weights[i], NULL)
        self.stepped = self.filled[0]
        return 0

    cdef double solve_record(self) except? -1 nogil:
        """Returns the least share of a feature's squares that the earlier features leave."""
        cdef Factors* p = &self.solution.factors
        cdef double* means = self.record + MEANS + 1
        cdef double label_mean = self.record[MEANS], weight = self.record[WEIGHT]
        cdef Py_ssize_t j, at = 0, width = self.width
        cdef System system = System(means + width, self.l2, p, NULL, self.solution.weights, 1)
        if weight == 0:  # The solution is still new.
            return 1
        system.lower = <double*> calloc(triangle(width), sizeof(double))
        if system.lower == NULL:
            raise MemoryError
        memset(p.columns, 0, triangle(width) * sizeof(double))
        memset(system.weights, 0, width * sizeof(double))
        p.size = width
        if AVX2:
            solve_avx2(&system)
        else:
            solve(&system)
        free(system.lower)
        if not self.fit_intercept:  # Then the mean is one more row, of all the weight.
            self.solution.learn_dense(means, 0, label_mean, weight, NULL)
            return system.least_share
        for j in range(width):
            p.top[j] = -means[j] - dot(p.columns + at, means, padded(j))
            at += padded(j)
        p.intercept[0] = 1 / weight
        self.solution.intercept[0] = label_mean - dot(system.weights, means, width)
        return system.least_share
