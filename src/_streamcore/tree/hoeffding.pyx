"""What every Hoeffding tree does alike: reading rows, watching features and splitting leaves."""

from libc.math cimport ceil, sqrt
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from _streamcore.core.batch cimport Batch, borrow_row
from _streamcore.core.intrinsics cimport unlikely
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.core.random cimport random_word
from _streamcore.tree.features cimport CATEGORICAL, LANES, MAX_FEATURES, Feature, encode
from _streamcore.tree.pool cimport (
    ALTERNATE, FREE, NONE, Block, Node, Pick, Test, counters_of, leaf_of, picks_of,
    tally_of, weight_of,
)
from _streamcore.tree.splits cimport enter_categories


cdef class Tree(Learner):
    def __init__(self, Growth growth, Py_ssize_t max_bytes, bint by_class, Py_ssize_t record_size,
                 Py_ssize_t extra_size=0, uint64_t seed=0):
        self.growth, self.features, self.reads_names = growth, FeatureMap(), True
        self.pool = Pool(self.features, max_bytes, by_class, record_size, extra_size, seed)
        self.children["pool"] = self.pool
        self.facts["outputs"] = int(not by_class)
        self.bind()

    cpdef bind(self):
        self.pool.check()
        outputs = self.facts.get("outputs")
        self.wanted_picks = picks_wanted(&self.growth, self.features.count)
        allowed = range(min(self.pool.shape.width, MAX_OUTPUTS) + 1) if self.pool.by_class else [1]
        if (outputs not in allowed or self.pool.shape.width > MAX_OUTPUTS
                or self.wanted_picks > self.pool.shape.picks):
            raise ValueError("the tree's classes or features do not fit its nodes")
        self.outputs = outputs
        self.pool.shape.reserved = self.reserved_bytes(self.features.count)

    cpdef meet_field(self, str name, uint32_t field):
        self.features.meet(name, field)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        cdef double x[MAX_FEATURES + LANES]
        cdef Example example
        encode(self.features, row, x, &example)
        self.leaf_predict(leaf_for(self, &example), &example, out)
        return 0

    cdef int32_t answering_leaf(self, int32_t leaf, const Example* example) noexcept nogil:
        return leaf

    cdef double* admit(self, const Row* row, double y, double* x, Example* example,
                       double* out) except NULL nogil:
        cdef Py_ssize_t outputs = <Py_ssize_t> y + 1 if self.pool.by_class else 1
        encode(self.features, row, x, example)
        if unlikely(example.is_novel or outputs > self.outputs):
            self.leaf_predict(leaf_for(self, example), example, out)
            self.widen(row, max(outputs, self.outputs))
            out = self.unused
            encode(self.features, row, x, example)
        counters_of(self.pool).rows += 1
        return out

    cdef int widen(self, const Row* row, Py_ssize_t outputs) except -1 with gil:
        table = self.features.extended(row)
        cdef Py_ssize_t picks = picks_wanted(&self.growth, len(table))
        # Features that trickle in must not copy the pool each time.
        cdef Py_ssize_t step = max(LANES, 1 << int(picks).bit_length() >> 4)
        self.pool.widen(outputs, (picks + step - 1) // step * step, self.reserved_bytes(len(table)))
        self.features.adopt(table)
        self.wanted_picks = picks
        self.outputs = self.facts["outputs"] = outputs
        return 0

    cdef Py_ssize_t reserved_bytes(self, Py_ssize_t features) except -1:
        return features * sizeof(Feature)

    cdef int32_t prepare(self, int32_t node, const Example* example) except -2 nogil:
        if unlikely(self.pool.nodes[node].block == NONE):
            self.pool.activate(node)
        cdef int32_t block = self.pool.nodes[node].block
        if block != NONE and unlikely(not has_room(self.pool, block, example)):
            self.pool.make_room(block, example.tokens)
            block = self.pool.nodes[node].block
        if block != NONE and unlikely(self.pool.blocks[block].picks < self.wanted_picks):
            self.add_picks(block)
        return block

    cdef void add_picks(self, int32_t block) noexcept nogil:
        cdef uint8_t taken[MAX_FEATURES]
        cdef Block* head = &self.pool.blocks[block]
        cdef Pick* picks = picks_of(self.pool, block)
        cdef Py_ssize_t i, slot = 0, count = self.features.count
        cdef bint samples = self.growth.max_features != 0
        memset(taken, 0, count)
        for i in range(head.picks):
            taken[picks[i].slot] = True
        while head.picks < self.wanted_picks:
            if samples:
                slot = self.features.by_key[random_word(&self.pool.counters.random) % count]
            if taken[slot]:
                slot += not samples
                continue
            taken[slot], picks[head.picks].slot = True, slot
            head.picks += 1
            if self.features.features[slot].kind >= CATEGORICAL:
                continue
            picks[head.picks - 1].slot, picks[head.numbers].slot = picks[head.numbers].slot, slot
            head.numbers += 1
            # Unless the leaf watches every feature, this one may have had values that it missed.
            if samples and head.weight > 0:
                self.restart_pick(block, head.numbers - 1)

    cdef bint settles(self, int32_t block, Contest* contest) except -1 nogil:
        memset(contest, 0, sizeof(Contest))
        contest.criterion, contest.features = self.growth.criterion, self.features.features
        self.enter_numbers(contest, block)
        enter_categories(contest, self.pool, block)
        return contest.best.merit > 0 and self.is_decisive(block, contest)

    cdef int try_split(self, int32_t leaf) except -1 nogil:
        cdef Contest contest
        cdef int32_t block = self.pool.nodes[leaf].block
        self.pool.blocks[block].waited = 0
        if (self.settles(block, &contest) and depth_of(self.pool, leaf) < self.growth.max_depth
                and self.pool.reserve(contest.best.test.branches)
                and self.pool.nodes[leaf].block != NONE):
            self.split(leaf, block, &contest.best)
            if not self.keeps_blocks:
                self.pool.deactivate(leaf)
        elif (self.wanted_picks < self.features.count and contest.best.merit <= 0
              and self.pool.nodes[leaf].promise > 0):
            self.pool.deactivate(leaf)  # Its features say nothing, so it draws others.
        return 0

    cdef void split(self, int32_t leaf, int32_t block, const Candidate* best) noexcept nogil:
        cdef int32_t branch, child
        cdef double* tally
        cdef double weight
        cdef Py_ssize_t c
        for branch in range(best.test.branches):
            child = self.pool.new_leaf(leaf, branch)
            tally = tally_of(self.pool, child)
            self.branch_tally(block, best, branch, tally)
            weight = weight_of(self.pool, tally)
            self.pool.nodes[child].promise = (
                self.pool.nodes[leaf].promise * weight / self.pool.blocks[block].weight
            )
            if weight > 0 and not self.keeps_blocks:
                continue
            # A mere hint, worth one row: the branch is for categories that are yet to come, or
            # the tree could not forget what it inherits.
            if not weight > 0:
                memcpy(tally, tally_of(self.pool, self.pool.blocks[block].owner),
                       self.pool.shape.width * sizeof(double))
                weight = max(weight_of(self.pool, tally), 1e-300)
            for c in range(self.pool.shape.width):
                tally[c] /= weight
        self.pool.nodes[leaf].test = best.test

    cdef void leaf_predict(self, int32_t leaf, const Example* example, double* out) noexcept nogil:
        pass

    cdef void restart_pick(self, int32_t block, Py_ssize_t pick) noexcept nogil:
        pass

    cdef void enter_numbers(self, Contest* contest, int32_t block) noexcept nogil:
        pass

    cdef bint is_decisive(self, int32_t block, const Contest* contest) noexcept nogil:
        return False

    cdef void branch_tally(self, int32_t block, const Candidate* split, int32_t branch,
                           double* tally) noexcept nogil:
        pass

    @property
    def root(self):
        return self.pool.counters.root

    @property
    def replacements(self):
        return self.pool.counters.replacements

    def node(self, Py_ssize_t index):
        """A node as a dict, for display."""
        if not 0 <= index < self.pool.shape.nodes or self.pool.nodes[index].test.kind == FREE:
            raise IndexError(index)
        cdef const Node* node = &self.pool.nodes[index]
        cdef Py_ssize_t i, branches = node.test.branches
        return {
            "feature": self.features.features[node.test.slot].key if branches else None,
            "threshold": node.test.threshold,
            "missing": node.test.missing,
            "categories": [node.test.keys[i] for i in range(1, branches) if node.test.keys[i]],
            "children": [node.children[i] for i in range(branches)],
            "tally": [tally_of(self.pool, index)[i] for i in range(self.pool.shape.width)],
            "is_learning": node.block != NONE,
        }

    def path(self, Batch batch not None):
        """(node, branch, value) for each test that the batch's first row passes, and its leaf."""
        cdef double x[MAX_FEATURES + LANES]
        cdef Example example
        cdef Row row
        if not len(batch):
            raise IndexError(0)
        borrow_row(batch, 0, &row)
        encode(self.features, &row, x, &example)
        cdef int32_t node = leaf_for(self, &example)
        cdef const Test* test
        leaf, steps = node, []
        while self.pool.nodes[node].parent != NONE:
            place, node = self.pool.nodes[node].place, self.pool.nodes[node].parent
            test = &self.pool.nodes[node].test
            if place != ALTERNATE:
                steps.append((node, place, x[test.slot]))
        return steps[::-1], leaf


cdef inline int32_t leaf_for(Tree tree, const Example* example) noexcept nogil:
    return tree.answering_leaf(leaf_of(tree.pool, tree.pool.counters.root, example), example)


cdef Py_ssize_t picks_wanted(const Growth* growth, Py_ssize_t features) noexcept:
    cdef double wanted = growth.max_features or features
    if wanted < 0:
        wanted = sqrt(features) + 1.5
    elif wanted < 1:
        wanted = ceil(wanted * features - 1e-9)
    return min(features, max(<Py_ssize_t> wanted, 1))


cdef Py_ssize_t depth_of(Pool pool, int32_t node) noexcept nogil:
    cdef Py_ssize_t depth = 0
    while pool.nodes[node].parent != NONE:
        depth += pool.nodes[node].place != ALTERNATE
        node = pool.nodes[node].parent
    return depth
