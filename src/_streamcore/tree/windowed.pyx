"""CVFDT (Hulten, Spencer and Domingos 2001): a tree kept consistent with a sliding window.

Every node keeps its statistics, and takes each row back out as it leaves the window. A node whose
test is no longer the best grows an alternate, which replaces it on winning a trial.
"""

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.tree.classifier cimport ClassTree
from _streamcore.tree.features cimport LANES, MAX_FEATURES, SET, Example
from _streamcore.tree.hoeffding cimport bounded
from _streamcore.tree.pool cimport (
    ALTERNATE, NONE, leaf_of, next_node, picks_of, tally_of, totals_of,
)
from _streamcore.tree.splits cimport Candidate, Contest, impurity

import numpy as np

from _streamcore.core.batch import BadRow

cdef enum:
    HEADER = 2  # A row of the window is its label, its weight and then its features by slot.
    MAX_DEFEATS = 10


# Kept by an alternate.
cdef struct Trial:
    double weight
    double lead  # The errors of its parent less its own.
    int64_t defeats


cdef class WindowedTree(ClassTree):
    cdef Py_ssize_t window, stored, stride
    cdef double check_period
    cdef double* rows

    def __init__(self, growth, Py_ssize_t max_bytes, Py_ssize_t window, double check_period):
        self.window, self.check_period, self.keeps_blocks = window, check_period, True
        self.arrays["window"] = np.zeros((0, HEADER))
        super().__init__(growth, max_bytes, sizeof(Trial))

    cpdef bind(self):
        ClassTree.bind(self)
        self.bind_window()
        labels = self.arrays["window"][:, 0]
        if not (min(self.pool.counters.rows, self.window) <= self.stored <= self.window
                and np.all((labels >= 0) & (labels < self.outputs))):
            raise ValueError("the tree's window is not valid")

    cdef int bind_window(self) except -1:
        self.stride = HEADER + self.features.count
        self.rows = <double*> self.view("window", np.float64, (-1, self.stride))
        self.stored = len(self.arrays["window"])
        return 0

    cdef Py_ssize_t reserved_bytes(self, Py_ssize_t features) except -1:
        return ClassTree.reserved_bytes(self, features) + self.window * (HEADER + features) * 8

    cdef int widen(self, const Row* row, Py_ssize_t outputs) except -1 with gil:
        if np.any(self.features.extended(row)[:, 1] == SET):
            raise BadRow("CVFDT takes one category per column, not a set or a text")
        ClassTree.widen(self, row, outputs)
        added = HEADER + self.features.count - self.stride
        self.arrays["window"] = np.pad(self.arrays["window"], ((0, 0), (0, added)))
        return self.bind_window()

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double x[MAX_FEATURES + LANES]
        cdef Example example
        cdef Py_ssize_t label = <Py_ssize_t> y
        cdef int32_t parent, other
        cdef bint erred
        out, weight = self.admit(row, y, x, &example, out), bounded(weight)
        cdef int32_t node = leaf_of(self.pool, self.pool.counters.root, &example)
        cdef bint wrong = self.leaf_learn(node, &example, label, weight, out)
        self.record_above(node, NONE, &example, label, weight)
        node = self.pool.nodes[node].parent
        while node != NONE:
            parent, other = self.pool.nodes[node].parent, self.pool.nodes[node].children[ALTERNATE]
            if other == NONE:
                self.check(node)
            else:
                other = leaf_of(self.pool, other, &example)
                erred = self.leaf_learn(other, &example, label, weight, self.unused)
                self.record_above(other, node, &example, label, weight)
                self.judge(node, <int> wrong - <int> erred, weight)
            node = parent
        totals_of(self.pool)[label] += weight
        return self.slide(x, y, weight)

    cdef int record_above(self, int32_t node, int32_t top, const Example* example,
                          Py_ssize_t label, double weight) except -1 nogil:
        cdef int32_t block
        while self.pool.nodes[node].parent != top:
            node = self.pool.nodes[node].parent
            tally_of(self.pool, node)[label] += weight
            block = self.prepare(node, example)
            if block != NONE:
                self.record(block, example, label, weight)
        return 0

    cdef int check(self, int32_t node) except -1 nogil:
        """Start an alternate if another test would now be clearly better."""
        cdef Contest contest
        cdef int32_t block = self.pool.nodes[node].block
        if block == NONE or self.pool.blocks[block].waited < self.check_period:
            return 0
        self.pool.blocks[block].waited = 0
        if not self.settles(block, &contest):
            return 0
        cdef double lead = contest.best.merit - self.present_merit(node, block)
        cdef double epsilon = sqrt(-log(self.growth.delta) / (2 * self.pool.blocks[block].weight))
        if epsilon < self.growth.tie_threshold:
            epsilon = min(epsilon, self.growth.tie_threshold / 2)
        if (lead > epsilon and self.pool.reserve(1 + contest.best.test.branches)
                and self.pool.nodes[node].block != NONE):
            self.split(self.pool.new_leaf(node, ALTERNATE), block, &contest.best)
        return 0

    cdef double present_merit(self, int32_t node, int32_t block) noexcept nogil:
        cdef double whole[MAX_OUTPUTS]
        cdef double part[MAX_OUTPUTS]
        cdef Candidate present
        cdef double gain = 0
        cdef Py_ssize_t c, width = self.outputs
        cdef int32_t branch
        present.test, present.pick = self.pool.nodes[node].test, 0
        for c in range(self.pool.blocks[block].picks):
            if picks_of(self.pool, block)[c].slot == present.test.slot:
                present.pick = c
        memset(whole, 0, width * sizeof(double))
        for branch in range(present.test.branches):
            self.branch_tally(block, &present, branch, part)
            gain -= impurity(self.growth.criterion, part, width)
            for c in range(width):
                whole[c] += part[c]
        gain += impurity(self.growth.criterion, whole, width)
        return gain / self.pool.blocks[block].weight

    cdef void judge(self, int32_t node, int lead, double weight) noexcept nogil:
        cdef int32_t alternate = self.pool.nodes[node].children[ALTERNATE]
        cdef Trial* trial = <Trial*> self.pool.extras + alternate
        trial.weight += weight
        trial.lead += lead * weight
        if trial.weight < self.check_period:
            return
        if trial.lead > 0:
            self.pool.promote(node)
        elif trial.defeats >= MAX_DEFEATS - 1:
            self.pool.prune(alternate)
        else:
            trial[0] = Trial(0, 0, trial.defeats + 1)

    cdef int slide(self, const double* x, double y, double weight) except -1 nogil:
        cdef int64_t count = self.pool.counters.rows
        cdef Py_ssize_t place = (count - 1) % self.window
        if place >= self.stored:
            with gil:
                self.resize("window", min(2 * place + 64, self.window))
                self.bind_window()
        cdef double* kept = self.rows + place * self.stride
        if count > self.window:
            self.forget(kept, count - self.window)
        kept[0], kept[1] = y, weight
        memcpy(kept + HEADER, x, self.features.count * sizeof(double))
        return 0

    cdef void forget(self, double* kept, int64_t row) noexcept nogil:
        cdef Example example
        cdef Py_ssize_t label = <Py_ssize_t> kept[0]
        cdef int32_t other, node = self.pool.counters.root
        example.x, example.has_sets = kept + HEADER, False
        self.pool.totals[label] = max(self.pool.totals[label] - kept[1], 0)
        while node != NONE:
            other = self.pool.nodes[node].children[ALTERNATE]
            while other != NONE:
                other = self.forget_at(other, &example, label, kept[1], row)
            node = self.forget_at(node, &example, label, kept[1], row)

    cdef int32_t forget_at(self, int32_t node, const Example* example, Py_ssize_t label,
                           double weight, int64_t row) noexcept nogil:
        """Returns the next node on the row's path, or NONE if none there is old enough."""
        cdef int32_t block = self.pool.nodes[node].block
        cdef double* tally = tally_of(self.pool, node)
        if row <= self.pool.nodes[node].born:
            return NONE
        tally[label] = max(tally[label] - weight, 0)
        if block != NONE and row >= self.pool.blocks[block].born:
            self.erase(block, example, label, weight, row)
        return next_node(&self.pool.nodes[node], example)
