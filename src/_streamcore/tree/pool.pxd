# A tree is a pool of nodes linked by index, so nothing recurses. A node that is still learning
# also owns a block: the statistics from which it predicts and chooses a split. Blocks take most
# of the memory, and are what the byte budget rations. All have one shape, which widens as classes,
# features and categories arrive. Any method that may allocate invalidates pointers into the pool.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from _streamcore.core.intrinsics cimport likely, unlikely
from _streamcore.core.state cimport Stateful
from _streamcore.stats.welford cimport Welford
from _streamcore.tree.features cimport (
    MAX_FEATURES, MAX_TOKENS, Example, FeatureMap, spread, tokens_of,
)

cdef enum:
    NONE = -1
    MAX_BRANCHES = 16
    ALTERNATE = MAX_BRANCHES  # The `place` of a subtree that grows to replace its parent.

cdef enum NodeKind:
    FREE
    LEAF
    BY_NUMBER    # Branch 0 is "at most the threshold".
    BY_CATEGORY  # Branch i has the token keys[i], and branch 0 everything else.

cdef struct Test:
    uint32_t[MAX_BRANCHES] keys
    int32_t kind
    int32_t slot
    int32_t branches
    int32_t missing  # The branch of NaN.
    double threshold

# Three cache lines, of which a test by number reads only the second.
cdef struct Node:
    Test test
    int32_t[MAX_BRANCHES + 1] children
    int32_t parent
    int32_t place  # Among the parent's children.
    int32_t block
    int64_t born    # It has seen the rows after this one.
    double promise  # The loss made here of late: what more splits could gain.
    int64_t unused

cdef struct Block:
    int64_t in_use
    int32_t owner
    int32_t picks       # How many features it watches.
    int32_t numbers     # How many of them are numeric. Those come first.
    int32_t categories  # How many cells are taken.
    int64_t born        # It has seen the rows from this one on.
    double weight
    double waited       # The weight since the last attempt to split.
    double lead         # How far the leaf's model is ahead of its plain shares or mean.
    double evidence     # Classes only: what `lead` rests on.
    Welford target      # Regression only.
    double origin       # Regression only: sums of targets are taken from here.

# One watched feature. Zeros describe a feature that has been 0 in every row.
cdef struct Pick:
    int64_t slot
    int64_t born
    double missing
    double low   # Regression only, like `high`.
    double high

# What naive Bayes keeps of a class between refreshes of its variances.
cdef struct Norm:
    double log_scale  # Twice the log of the density's normalising factor.
    double stale      # The weight that has come or gone since.

# A block's table of categories, borrowed so that a loop keeps it in registers.
cdef struct Cells:
    uint64_t* codes
    double* tallies
    size_t mask
    size_t width
    int32_t* taken

cdef struct Counters:
    int64_t rows
    int64_t root
    int64_t next_review  # The row before which blocks are not redistributed.
    int64_t replacements
    uint64_t random


# A tally is `width` numbers: the weight of each class, or a weight and a sum of targets.
cdef struct Shape:
    Py_ssize_t nodes
    Py_ssize_t blocks
    Py_ssize_t width
    Py_ssize_t picks     # A multiple of LANES.
    Py_ssize_t cells     # Per block: a hash table of categories, at most half full.
    Py_ssize_t reserved  # Bytes of the budget that the tree spends outside the pool.


cdef class Pool(Stateful):
    cdef FeatureMap features
    cdef Shape shape
    cdef Py_ssize_t max_bytes, record_size, extra_size
    cdef bint by_class  # Whether tallies and records are per class.
    cdef Counters* counters
    cdef double* totals        # [width], of the whole stream
    cdef Node* nodes
    cdef double* tallies       # [node, width]: what the node predicts from
    cdef char* extras          # [node, extra_size], for the kind of tree
    cdef Block* blocks
    cdef double* seen          # [block, width]: the rows that the block has seen
    cdef Pick* picks           # [block, pick]
    # [block, 1 + class, pick, record_size], of numeric features. Class -1 is what all share.
    cdef double* records
    cdef Norm* norms           # [block, width]
    cdef uint64_t* cell_codes  # [block, cell]
    cdef double* cell_tallies  # [block, cell, width]
    # Nothing below these indices is free.
    cdef Py_ssize_t first_node, first_block
    cdef Py_ssize_t free_nodes, free_blocks

    cdef dict layout(self, Shape shape)
    cdef Py_ssize_t bytes_of(self, Shape shape) except -1
    cdef int reshape(self, Shape shape) except -1
    # Take a wider shape, giving up blocks if need be. Raises BadRow, unchanged, if none fits.
    cdef int widen(self, Py_ssize_t width, Py_ssize_t picks, Py_ssize_t reserved) except -1
    cdef bint grow_nodes(self, Py_ssize_t count) except -1 with gil
    cdef int grow_blocks(self) except -1 with gil
    cdef bint grow_cells(self) except -1 with gil
    cdef int review(self) except -1

    # Whether `new_leaf` may be called this many times.
    cdef bint reserve(self, Py_ssize_t count) except -1 nogil
    cdef int32_t new_leaf(self, int32_t parent, int32_t place) noexcept nogil
    # Give a node a block if the budget has one for it.
    cdef int activate(self, int32_t node) except -1 nogil
    cdef void give_block(self, int32_t node) noexcept nogil
    cdef void deactivate(self, int32_t node) noexcept nogil
    # Free a node and everything below it.
    cdef void prune(self, int32_t node) noexcept nogil
    # Put a node's alternate in its place.
    cdef void promote(self, int32_t node) noexcept nogil
    # Make room for more categories in a block, by growing or by dropping its rarest.
    cdef int make_room(self, int32_t block, Py_ssize_t tokens) except -1 nogil
    cdef int rehash(self, int32_t block, double floor) except -1 nogil


# Cython needs the GIL for `self.pool.nodes[i].field += 1`, but not through these.
cdef inline Node* node_at(Pool pool, Py_ssize_t node) noexcept nogil:
    return pool.nodes + node


cdef inline Block* block_at(Pool pool, Py_ssize_t block) noexcept nogil:
    return pool.blocks + block


cdef inline Counters* counters_of(Pool pool) noexcept nogil:
    return pool.counters


cdef inline double* totals_of(Pool pool) noexcept nogil:
    return pool.totals


cdef inline double* tally_of(Pool pool, Py_ssize_t node) noexcept nogil:
    return pool.tallies + node * pool.shape.width


cdef inline double* seen_by(Pool pool, Py_ssize_t block) noexcept nogil:
    return pool.seen + block * pool.shape.width


cdef inline Pick* picks_of(Pool pool, Py_ssize_t block) noexcept nogil:
    return pool.picks + block * pool.shape.picks


cdef inline Py_ssize_t groups_in(Pool pool, Py_ssize_t width) noexcept nogil:
    return 1 + width if pool.by_class else 1


cdef inline double* records_of(Pool pool, Py_ssize_t block, Py_ssize_t label) noexcept nogil:
    cdef Py_ssize_t group = block * groups_in(pool, pool.shape.width) + 1 + label
    return pool.records + group * pool.shape.picks * pool.record_size


cdef inline double weight_of(Pool pool, const double* tally) noexcept nogil:
    cdef double total = tally[0]
    cdef Py_ssize_t c
    for c in range(1, pool.shape.width if pool.by_class else 1):
        total += tally[c]
    return total


cdef inline uint64_t cell_code(int32_t slot, uint32_t key) noexcept nogil:
    return <uint64_t> (slot + 1) << 32 | key


cdef inline Py_ssize_t watched_codes(Pool pool, Py_ssize_t block, const Example* example,
                                     uint64_t* codes) noexcept nogil:
    """Write the codes of the row's tokens that a block watches, and return how many there are."""
    cdef uint32_t keys[MAX_TOKENS]
    cdef const Pick* picks = picks_of(pool, block)
    cdef const double* x = example.x
    cdef uint32_t key
    cdef Py_ssize_t i, j, count = 0
    cdef Py_ssize_t first = pool.blocks[block].numbers, end = pool.blocks[block].picks
    if likely(not example.has_sets):
        for i in range(first, end):
            key = <uint32_t> x[picks[i].slot]
            if likely(key != 0):
                codes[count] = cell_code(picks[i].slot, key)
                count += 1
        return count
    for i in range(first, end):
        for j in range(min(tokens_of(example, picks[i].slot, keys), MAX_FEATURES - count)):
            codes[count] = cell_code(picks[i].slot, keys[j])
            count += 1
    return count


cdef inline Cells cells_of(Pool pool, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t first = block * pool.shape.cells, width = pool.shape.width
    return Cells(pool.cell_codes + first, pool.cell_tallies + first * width, pool.shape.cells - 1,
                 width, &pool.blocks[block].categories)


cdef inline size_t first_cell(const Cells* cells, uint64_t code) noexcept nogil:
    return spread(<uint32_t> code) & cells.mask  # Without the slot, which column order sets.


cdef inline size_t likely_cell(const Cells* cells, uint64_t code) noexcept nogil:
    """Where most known codes are, found without a jump, which would often miss."""
    cdef size_t at = first_cell(cells, code)
    return (at + (cells.codes[at] != code)) & cells.mask


cdef inline size_t cell_of(const Cells* cells, uint64_t code) noexcept nogil:
    """The cell that has this code, or the empty one where it belongs."""
    cdef size_t at = first_cell(cells, code)
    while unlikely(cells.codes[at] != code) and cells.codes[at]:
        at = (at + 1) & cells.mask
    return at


cdef inline double* find_tally(const Cells* cells, uint64_t code) noexcept nogil:
    """A category's tally, which is zero if it is unknown."""
    return cells.tallies + cell_of(cells, code) * cells.width


cdef inline double* claim_tally(const Cells* cells, uint64_t code) noexcept nogil:
    """A category's tally, or NULL if it is new and the table is full."""
    cdef size_t at = cell_of(cells, code)
    if unlikely(cells.codes[at] != code):
        if 2 * <size_t> cells.taken[0] + 1 > cells.mask:
            return NULL
        cells.codes[at] = code
        cells.taken[0] += 1
    return cells.tallies + at * cells.width


cdef inline int32_t branch_of_key(const Test* test, uint32_t key) noexcept nogil:
    cdef int32_t i, branch = 0
    for i in range((test.branches + 7) & ~7):  # Whole vectors. A fixed length would be unrolled.
        branch += i & -<int32_t> (test.keys[i] == key)
    return branch if branch < test.branches and key != 0 else 0


cdef inline int32_t branch_of(const Test* test, const Example* example) noexcept nogil:
    cdef uint32_t keys[MAX_TOKENS]
    cdef double value = example.x[test.slot]
    cdef int32_t branch = 0
    cdef Py_ssize_t i
    if likely(test.kind == BY_NUMBER):
        return value > test.threshold if likely(value == value) else test.missing
    if likely(not example.has_sets):
        return branch_of_key(test, <uint32_t> value)
    for i in range(tokens_of(example, test.slot, keys)):
        branch = max(branch, branch_of_key(test, keys[i]))
    return branch


cdef inline int32_t next_node(const Node* node, const Example* example) noexcept nogil:
    """NONE after a leaf."""
    return NONE if node.test.kind == LEAF else node.children[branch_of(&node.test, example)]


cdef inline int32_t leaf_of(Pool pool, int32_t node, const Example* example) noexcept nogil:
    cdef const Node* nodes = pool.nodes
    while nodes[node].test.kind != LEAF:
        node = nodes[node].children[branch_of(&nodes[node].test, example)]
    return node
