"""The Hoeffding Adaptive Tree (Bifet and Gavaldà 2009).

Every node watches the errors made below it. When they rise it grows an alternate subtree, which
replaces it once it is clearly better. Alternates do not have alternates of their own.
"""

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t

from _streamcore.drift.histogram cimport (
    Adwin, AdwinRule, adwin_is_valid, adwin_rule, adwin_update,
)
from _streamcore.drift.signal cimport DRIFT
from _streamcore.stats.welford cimport Welford
from _streamcore.tree.features cimport Example
from _streamcore.tree.plain cimport PlainTree
from _streamcore.tree.pool cimport ALTERNATE, NONE, Pool, leaf_of, totals_of

cdef enum:
    CLOCK = 32


cdef class AdaptiveTree(PlainTree):
    cdef AdwinRule rule
    cdef double trial_rows, strictness

    def __init__(self, growth, Py_ssize_t max_bytes, double drift_delta, double switch_delta,
                 double trial_rows):
        self.rule = adwin_rule(drift_delta, drift_delta, CLOCK)
        self.trial_rows, self.strictness = trial_rows, log(2 / switch_delta)
        super().__init__(growth, max_bytes, sizeof(Adwin))

    cpdef bind(self):
        PlainTree.bind(self)
        for node in range(self.pool.shape.nodes):
            if not adwin_is_valid(errors_of(self.pool, node), &self.rule):
                raise ValueError("the tree's error windows are not valid")

    cdef int32_t answering_leaf(self, int32_t leaf, const Example* example) noexcept nogil:
        """The highest alternate that is ahead answers already, before its lead is certain."""
        cdef int32_t alternate, node = leaf, chosen = NONE
        while node != NONE:
            alternate = self.pool.nodes[node].children[ALTERNATE]
            if alternate != NONE and is_ahead(self.pool, alternate, node):
                chosen = alternate
            node = self.pool.nodes[node].parent
        return leaf if chosen == NONE else leaf_of(self.pool, chosen, example)

    cdef int learn_at(self, int32_t node, const Example* example, Py_ssize_t label, double weight,
                      double* out) except -1 nogil:
        cdef int32_t parent, other, leaf = AdaptiveTree.answering_leaf(self, node, example)
        if leaf != node:
            self.leaf_predict(leaf, example, out)
            out = self.unused
        cdef bint erred, wrong = self.leaf_learn(node, example, label, weight, out)
        while node != NONE:
            parent, other = self.pool.nodes[node].parent, self.pool.nodes[node].children[ALTERNATE]
            if other == NONE:
                if has_worsened(self, node, wrong) and self.pool.reserve(1):
                    self.pool.new_leaf(node, ALTERNATE)
            else:
                has_worsened(self, node, wrong)
                leaf = leaf_of(self.pool, other, example)
                erred = self.leaf_learn(leaf, example, label, weight, self.unused)
                while leaf != node:
                    has_worsened(self, leaf, erred)
                    leaf = self.pool.nodes[leaf].parent
                if errors_of(self.pool, other).open.weight == 0:
                    judge(self, node, other)
            node = parent
        totals_of(self.pool)[label] += weight
        return 0


cdef inline Adwin* errors_of(Pool pool, Py_ssize_t node) noexcept nogil:
    return <Adwin*> pool.extras + node


cdef inline bint has_worsened(AdaptiveTree tree, int32_t node, bint wrong) noexcept nogil:
    cdef Adwin* errors = errors_of(tree.pool, node)
    return adwin_update(errors, &tree.rule, wrong) == DRIFT and errors.direction > 0


cdef inline bint is_ahead(Pool pool, int32_t alternate, int32_t node) noexcept nogil:
    cdef const Welford* new = &errors_of(pool, alternate).closed
    return new.weight > 0 and new.mean < errors_of(pool, node).closed.mean


cdef void judge(AdaptiveTree tree, int32_t node, int32_t alternate) noexcept nogil:
    cdef Welford old = errors_of(tree.pool, node).closed
    cdef Welford new = errors_of(tree.pool, alternate).closed
    if min(old.weight, new.weight) < tree.trial_rows:
        return
    cdef double bound = sqrt(
        2 * old.mean * (1 - old.mean) * tree.strictness * (1 / old.weight + 1 / new.weight)
    )
    if old.mean - new.mean > bound:
        tree.pool.promote(node)
    elif new.mean - old.mean > bound:
        tree.pool.prune(alternate)
