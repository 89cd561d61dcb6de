"""The adaptive random forest (Gomes et al. 2017)."""

from libc.stdint cimport int32_t, uint64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.random cimport scramble
from _streamcore.drift.histogram cimport (
    Adwin, AdwinRule, adwin_is_valid, adwin_reset, adwin_rule, adwin_update,
)
from _streamcore.drift.signal cimport DRIFT
from _streamcore.ensemble.members cimport Members, Poisson, member_at, poisson_of, random_poisson
from _streamcore.tree.classifier cimport ClassTree, likeliest
from _streamcore.tree.features cimport LANES, MAX_FEATURES, Example
from _streamcore.tree.hoeffding cimport bounded
from _streamcore.tree.pool cimport (
    ALTERNATE, NONE, counters_of, leaf_of, totals_of,
)

import numpy as np

cdef enum:
    CLOCK = 32


# A tree's record since it took its place.
cdef struct Record:
    Adwin drifts
    Adwin warnings
    double weight
    double correct


cdef class ForestTree(ClassTree):
    """A tree that draws how often to learn each row. Its replacement is its root's alternate."""

    cdef Poisson copies
    cdef AdwinRule drift_rule, warning_rule
    cdef Record* standing

    def __init__(self, growth, Py_ssize_t max_bytes, uint64_t seed, double resampling,
                 double drift_delta, double warning_delta):
        self.copies = poisson_of(resampling)
        self.drift_rule = adwin_rule(drift_delta, drift_delta, CLOCK)
        self.warning_rule = adwin_rule(warning_delta, warning_delta, CLOCK)
        self.arrays["standing"] = np.zeros(sizeof(Record), np.uint8)
        super().__init__(growth, max_bytes, 0, seed)

    cpdef bind(self):
        ClassTree.bind(self)
        self.standing = <Record*> self.view("standing", np.uint8, (sizeof(Record),))
        if not (adwin_is_valid(&self.standing.drifts, &self.drift_rule)
                and adwin_is_valid(&self.standing.warnings, &self.warning_rule)
                and 0 <= self.standing.correct <= self.standing.weight < 1e300):
            raise ValueError("a tree's record of errors is not valid")

    cdef Py_ssize_t reserved_bytes(self, Py_ssize_t features) except -1:
        return ClassTree.reserved_bytes(self, features) + sizeof(Record)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double x[MAX_FEATURES + LANES]
        cdef Example example
        cdef Py_ssize_t label = <Py_ssize_t> y
        cdef bint wrong
        out, weight = self.admit(row, y, x, &example, out), bounded(weight)
        cdef double share = weight * random_poisson(&self.pool.counters.random, &self.copies)
        cdef int32_t root = self.pool.counters.root, leaf = leaf_of(self.pool, root, &example)
        cdef int32_t background = self.pool.nodes[root].children[ALTERNATE]
        if share == 0:
            self.leaf_predict(leaf, &example, out)
            wrong = likeliest(out, self.outputs) != label
        else:
            wrong = self.leaf_learn(leaf, &example, label, share, out)
            if background != NONE:
                leaf = leaf_of(self.pool, background, &example)
                self.leaf_learn(leaf, &example, label, share, self.unused)
        totals_of(self.pool)[label] += weight
        self.standing.weight += weight
        self.standing.correct += (1 - <int> wrong) * weight
        if has_worsened(&self.standing.warnings, &self.warning_rule, wrong):
            adwin_reset(&self.standing.warnings)
            self.start_background()
        if has_worsened(&self.standing.drifts, &self.drift_rule, wrong):
            self.replace()
        return 0

    cdef int start_background(self) except -1 nogil:
        cdef int32_t root = self.pool.counters.root
        if self.pool.nodes[root].children[ALTERNATE] != NONE:
            self.pool.prune(self.pool.nodes[root].children[ALTERNATE])
        if self.pool.reserve(1):
            self.pool.new_leaf(root, ALTERNATE)
        return 0

    cdef int replace(self) except -1 nogil:
        cdef int32_t root = self.pool.counters.root
        if self.pool.nodes[root].children[ALTERNATE] != NONE:
            self.pool.promote(root)
        else:
            self.pool.prune(root)
            self.pool.counters.root = self.pool.new_leaf(NONE, 0)
            counters_of(self.pool).replacements += 1
        adwin_reset(&self.standing.drifts)
        adwin_reset(&self.standing.warnings)
        self.standing.weight = self.standing.correct = 0
        return 0


cdef inline bint has_worsened(Adwin* errors, const AdwinRule* rule, bint wrong) noexcept nogil:
    return adwin_update(errors, rule, wrong) == DRIFT and errors.direction > 0


cdef class Forest(Members):
    def __init__(self, Py_ssize_t size, uint64_t seed, growth, Py_ssize_t max_bytes,
                 double resampling, double drift_delta, double warning_delta):
        # Each tree's share of the budget leaves room for its seat in the ensemble.
        trees = [
            ForestTree(growth, max_bytes // size - 128, scramble(scramble(seed) + <uint64_t> i),
                       resampling, drift_delta, warning_delta)
            for i in range(size)
        ]
        super().__init__(trees, True, seed)
        self.reads_names = False  # Only single trees are displayed.

    @property
    def trees(self):
        return self.members

    cdef double vote(self, Py_ssize_t i) noexcept nogil:
        cdef const Record* standing = (<ForestTree> member_at(self.members, i)).standing
        return (standing.correct + 1) / (standing.weight + 2)
