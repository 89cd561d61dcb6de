"""The plain Hoeffding tree, and how it looks ahead in a batch."""

from libc.stdint cimport int64_t

from _streamcore.core.batch cimport Batch, Row, borrow_row
from _streamcore.core.intrinsics cimport avx2_void, baseline_void, prefetch, unlikely, use_avx2
from _streamcore.core.learner cimport Learner, Targets
from _streamcore.tree.features cimport LANES, MAX_FEATURES, encode
from _streamcore.tree.hoeffding cimport bounded
from _streamcore.tree.pool cimport (
    NONE, Node, Pool, block_at, branch_of, counters_of, leaf_of, seen_by, tally_of, totals_of,
)

cdef enum:
    ROWS_AHEAD = 64

cdef bint AVX2 = use_avx2()


# A row on its way down.
cdef struct Descent:
    int32_t row
    int32_t node


# Rows that are encoded and taken to their leaves before their turn.
cdef struct Ahead:
    Py_ssize_t count
    int32_t[ROWS_AHEAD] nodes
    Row[ROWS_AHEAD] rows
    Example[ROWS_AHEAD] examples
    double[MAX_FEATURES + LANES] x


cdef class PlainTree(ClassTree):
    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double x[MAX_FEATURES + LANES]
        cdef Example example
        out = self.admit(row, y, x, &example, out)
        cdef int32_t leaf = leaf_of(self.pool, self.pool.counters.root, &example)
        return self.learn_at(leaf, &example, <Py_ssize_t> y, bounded(weight), out)

    cdef int learn_at(self, int32_t leaf, const Example* example, Py_ssize_t label, double weight,
                      double* out) except -1 nogil:
        self.leaf_learn(leaf, example, label, weight, out)
        totals_of(self.pool)[label] += weight
        return 0

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        cdef Py_ssize_t count
        while start < stop:
            count = run_ahead(self, batch, start, stop, targets, out, stride, done)
            if count == 0:
                Learner.run(self, batch, start, start + 1, targets, out, stride, done)
                count = 1
            start, out = start + count, out + count * stride
        return 0


cdef Py_ssize_t run_ahead(PlainTree tree, Batch batch, Py_ssize_t start, Py_ssize_t stop,
                          const Targets* targets, double* out, Py_ssize_t stride,
                          Py_ssize_t* done) except -1 nogil:
    """Run the next few rows, up to one that is out of the ordinary. Returns how many.

    If a row's leaf splits before its turn, it goes on down from there.
    """
    cdef Ahead ahead
    cdef int64_t replacements = tree.pool.counters.replacements
    cdef int32_t leaf
    cdef Py_ssize_t i, later
    cdef double y, weight
    if AVX2:
        look_ahead_avx2(tree, batch, start, stop, targets, &ahead)
    else:
        look_ahead_baseline(tree, batch, start, stop, targets, &ahead)
    for i in range(ahead.count):
        if unlikely(tree.pool.counters.replacements != replacements):
            return i
        # The next look ahead reads its rows in a burst, faster than memory would bring them.
        later = ROWS_AHEAD * ahead.rows[i].size
        prefetch(ahead.rows[i].values + later)
        prefetch(ahead.rows[i].values + later + 8)
        prefetch(ahead.rows[i].keys + later)
        prefetch(ahead.rows[i].fields + later)
        if batch.infos != NULL:
            prefetch(batch.infos + start + i + ROWS_AHEAD)
        y = targets.labels[(start + i) * targets.label_stride]
        weight = targets.weights[(start + i) * targets.weight_stride]
        leaf = leaf_of(tree.pool, ahead.nodes[i], &ahead.examples[i])
        if y == y and weight > 0:
            counters_of(tree.pool).rows += 1
            tree.learn_at(leaf, &ahead.examples[i], <Py_ssize_t> y, bounded(weight), out)
        else:
            leaf = tree.answering_leaf(leaf, &ahead.examples[i])
            tree.leaf_predict(leaf, &ahead.examples[i], out)
        out += stride
        done[0] += 1
    return ahead.count


cdef avx2_void look_ahead_avx2(PlainTree tree, Batch batch, Py_ssize_t start, Py_ssize_t stop,
                               const Targets* targets, Ahead* ahead) noexcept nogil:
    look_ahead(tree, batch, start, stop, targets, ahead)


cdef baseline_void look_ahead_baseline(PlainTree tree, Batch batch, Py_ssize_t start,
                                       Py_ssize_t stop, const Targets* targets,
                                       Ahead* ahead) noexcept nogil:
    look_ahead(tree, batch, start, stop, targets, ahead)


cdef inline void look_ahead(PlainTree tree, Batch batch, Py_ssize_t start, Py_ssize_t stop,
                            const Targets* targets, Ahead* ahead) noexcept nogil:
    cdef Py_ssize_t count = 0, width = tree.features.count + LANES
    cdef Py_ssize_t room = min(stop - start, ROWS_AHEAD, (MAX_FEATURES + LANES) // width)
    while count < room:
        if (targets.labels[(start + count) * targets.label_stride] >= tree.outputs
                or targets.weights[(start + count) * targets.weight_stride] < 0):
            break
        borrow_row(batch, start + count, &ahead.rows[count])
        encode(tree.features, &ahead.rows[count], &ahead.x[count * width], &ahead.examples[count])
        if ahead.examples[count].is_novel:
            break
        count += 1
    ahead.count = count
    descend_together(tree.pool, ahead.examples, count, ahead.nodes)


cdef inline void descend_together(Pool pool, const Example* examples, Py_ssize_t count,
                                  int32_t* reached) noexcept nogil:
    """One descent is a chain of dependent loads; several side by side hide each other's waits."""
    cdef Descent[ROWS_AHEAD] first, second  # Two lists, so that no load waits on a step's store.
    cdef Descent* moving = first
    cdef Descent* going_on = second
    cdef const Node* nodes = pool.nodes
    cdef int32_t row, block, node = pool.counters.root
    cdef Py_ssize_t i, kept, left = count if nodes[node].test.branches else 0
    for i in range(count):
        reached[i], moving[i] = node, Descent(i, node)
    while left:
        kept = 0
        for i in range(left):
            row, node = moving[i].row, moving[i].node
            node = nodes[node].children[branch_of(&nodes[node].test, &examples[row])]
            reached[row], going_on[kept].row, going_on[kept].node = node, row, node
            kept += nodes[node].test.branches != 0
        moving, going_on, left = going_on, moving, kept
    for i in range(count):
        block = nodes[reached[i]].block
        prefetch(tally_of(pool, reached[i]))
        if block != NONE:
            prefetch(block_at(pool, block))
            prefetch(seen_by(pool, block))
