"""The plain Hoeffding tree, which never loses a node and so can look ahead in a batch."""

from libc.stdint cimport int32_t

from _streamcore.core.batch cimport Batch, Row, borrow_row
from _streamcore.core.intrinsics cimport prefetch
from _streamcore.core.learner cimport Learner, Targets
from _streamcore.tree.classifier cimport ClassTree
from _streamcore.tree.features cimport MAX_FEATURES, Example, encode
from _streamcore.tree.hoeffding cimport bounded
from _streamcore.tree.pool cimport (
    NONE, Node, Pool, block_at, branch_of, counters_of, leaf_of, picks_of, seen_by, tally_of,
    totals_of,
)

cdef enum:
    ROWS_AHEAD = 16


cdef class PlainTree(ClassTree):
    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double x[MAX_FEATURES]
        cdef Example example
        out = self.admit(row, y, x, &example, out)
        return learn_below(self, self.pool.counters.root, &example, y, weight, out)

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        """One descent is a chain of dependent loads; several side by side hide each other's waits.

        If a row's leaf splits before its turn, it goes on down from there.
        """
        cdef double x[MAX_FEATURES]
        cdef Row rows[ROWS_AHEAD]
        cdef Example examples[ROWS_AHEAD]
        cdef int32_t nodes[ROWS_AHEAD]
        cdef Py_ssize_t i, count, room, width
        cdef double y, weight
        while start < stop:
            width, count = max(self.features.count, 1), 0
            room = min(stop - start, ROWS_AHEAD, MAX_FEATURES // width)
            while count < room:
                borrow_row(batch, start + count, &rows[count])
                y = targets.labels[(start + count) * targets.label_stride]
                weight = targets.weights[(start + count) * targets.weight_stride]
                if y >= self.outputs or weight < 0:
                    break
                encode(self.features, &rows[count], x + count * width, &examples[count])
                if examples[count].is_novel:
                    break
                count += 1
            descend_together(self.pool, examples, count, nodes)
            for i in range(count):
                y = targets.labels[(start + i) * targets.label_stride]
                weight = targets.weights[(start + i) * targets.weight_stride]
                if y == y and weight > 0:
                    counters_of(self.pool).rows += 1
                    learn_below(self, nodes[i], &examples[i], y, weight, out)
                else:
                    self.leaf_predict(leaf_of(self.pool, nodes[i], &examples[i]), &examples[i], out)
                out += stride
                done[0] += 1
            start += count
            if count < room:
                Learner.run(self, batch, start, start + 1, targets, out, stride, done)
                start, out = start + 1, out + stride
        return 0


cdef inline int learn_below(PlainTree tree, int32_t node, const Example* example, double y,
                            double weight, double* out) except -1 nogil:
    cdef Py_ssize_t label = <Py_ssize_t> y
    tree.leaf_learn(leaf_of(tree.pool, node, example), example, label, bounded(weight), out)
    totals_of(tree.pool)[label] += bounded(weight)
    return 0


cdef inline void descend_together(Pool pool, const Example* examples, Py_ssize_t count,
                                  int32_t* nodes) noexcept nogil:
    cdef Py_ssize_t moving[ROWS_AHEAD]
    cdef const Node* node
    cdef Py_ssize_t i, j, going_on, left = count
    cdef int32_t block
    for i in range(count):
        nodes[i], moving[i] = pool.counters.root, i
    while left and pool.nodes[pool.counters.root].test.branches:
        going_on = 0
        for j in range(left):
            i = moving[going_on] = moving[j]
            node = &pool.nodes[nodes[i]]
            nodes[i] = node.children[branch_of(&node.test, &examples[i])]
            going_on += pool.nodes[nodes[i]].test.branches != 0
        left = going_on
    for i in range(count):
        block = pool.nodes[nodes[i]].block
        prefetch(tally_of(pool, nodes[i]))
        if block != NONE:
            prefetch(block_at(pool, block))
            prefetch(seen_by(pool, block))
            prefetch(picks_of(pool, block))
