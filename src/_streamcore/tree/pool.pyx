"""Allocation of nodes and blocks within a byte budget. pool.pxd describes the layout."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from _streamcore.tree.features cimport CATEGORICAL, LANES, MAX_FEATURES

from math import prod

import numpy as np

from _streamcore.core.batch import BadRow
from _streamcore.core.state import aligned_zeros

cdef enum:
    MAX_CELLS = 8192
    MIN_BLOCKS = 64  # Category tables stop growing before fewer blocks than this would fit.
    ROWS_BETWEEN_REVIEWS = 20000


cdef class Pool(Stateful):
    def __init__(self, FeatureMap features not None, Py_ssize_t max_bytes, bint by_class,
                 Py_ssize_t record_size, Py_ssize_t extra_size, uint64_t seed):
        self.features = self.children["features"] = features
        self.max_bytes, self.by_class = max_bytes, by_class
        self.record_size, self.extra_size = record_size, extra_size
        self.reshape(Shape(1, 1, 2, LANES, 1, 0))
        self.counters.random = seed
        self.new_leaf(NONE, 0)

    cdef dict layout(self, Shape s):
        groups = groups_in(self, s.width)
        return {
            "counters": (np.uint8, (sizeof(Counters),)),
            "totals": (np.float64, (s.width,)),
            "nodes": (np.uint8, (s.nodes, sizeof(Node))),
            "tallies": (np.float64, (s.nodes, s.width)),
            "extras": (np.uint8, (s.nodes, self.extra_size)),
            "blocks": (np.uint8, (s.blocks, sizeof(Block))),
            "seen": (np.float64, (s.blocks, s.width)),
            "picks": (np.uint8, (s.blocks, s.picks, sizeof(Pick))),
            "records": (np.float64, (s.blocks, groups, s.picks, self.record_size)),
            "norms": (np.float64, (s.blocks, s.width, sizeof(Norm) // 8)),
            "cell_codes": (np.uint64, (s.blocks, s.cells)),
            "cell_tallies": (np.float64, (s.blocks, s.cells, s.width)),
        }

    cdef Py_ssize_t bytes_of(self, Shape shape) except -1:
        parts = self.layout(shape).values()
        return shape.reserved + sum([np.dtype(kind).itemsize * prod(size) for kind, size in parts])

    cpdef bind(self):
        self.view("tallies", np.float64, (-1, -1))
        self.view("picks", np.uint8, (-1, -1, -1))
        self.view("cell_codes", np.uint64, (-1, -1))
        cdef Shape shape = self.shape
        shape.nodes, shape.width = self.arrays["tallies"].shape
        shape.blocks, shape.picks, _ = self.arrays["picks"].shape
        shape.cells = self.arrays["cell_codes"].shape[1]
        data = {
            name: <size_t> self.view(name, kind, size)
            for name, (kind, size) in self.layout(shape).items()
        }
        self.shape = shape
        self.counters = <Counters*> <size_t> data["counters"]
        self.totals = <double*> <size_t> data["totals"]
        self.nodes = <Node*> <size_t> data["nodes"]
        self.tallies = <double*> <size_t> data["tallies"]
        self.extras = <char*> <size_t> data["extras"]
        self.blocks = <Block*> <size_t> data["blocks"]
        self.seen = <double*> <size_t> data["seen"]
        self.picks = <Pick*> <size_t> data["picks"]
        self.records = <double*> <size_t> data["records"]
        self.norms = <Norm*> <size_t> data["norms"]
        self.cell_codes = <uint64_t*> <size_t> data["cell_codes"]
        self.cell_tallies = <double*> <size_t> data["cell_tallies"]
        self.first_node = self.first_block = 0
        self.free_nodes = sum([self.nodes[i].test.kind == FREE for i in range(shape.nodes)])
        self.free_blocks = sum([not self.blocks[i].in_use for i in range(shape.blocks)])

    def check(self):
        """Refuse a pool that could send a walk out of bounds or round in circles."""
        cdef Shape s = self.shape
        cdef int64_t root = self.counters.root
        if not (
            s.width >= 2 and (self.by_class or s.width == 2) and s.blocks >= 1
            and s.picks % LANES == 0 and s.picks <= MAX_FEATURES
            and s.cells >= 1 and s.cells & (s.cells - 1) == 0
            and 0 <= self.counters.rows < 2**62
            and is_live(self, root) and self.nodes[root].parent == NONE
            and all([node_is_valid(self, i) for i in range(s.nodes)])
            and all([block_is_valid(self, i) for i in range(s.blocks)])
        ):
            raise ValueError("the tree's nodes are not valid")

    cdef int reshape(self, Shape shape) except -1:
        arrays = {}
        for name, (kind, size) in self.layout(shape).items():
            old = arrays[name] = self.arrays.get(name)
            if old is None or old.shape != size:
                arrays[name] = aligned_zeros(size, kind)
                if old is not None:
                    shared = tuple(map(slice, map(min, size, old.shape)))
                    arrays[name][shared] = old[shared]
        for block in range(shape.blocks, self.shape.blocks):
            if self.blocks[block].in_use:
                self.deactivate(self.blocks[block].owner)
        if shape.blocks < self.shape.blocks:
            arrays["nodes"][:self.shape.nodes] = self.arrays["nodes"]
        self.arrays, self.shape = arrays, shape
        self.bind()
        return 0

    cdef int widen(self, Py_ssize_t width, Py_ssize_t picks, Py_ssize_t reserved) except -1:
        cdef Shape shape = self.shape
        shape.width, shape.picks = max(width, shape.width), max(picks, shape.picks)
        shape.reserved = reserved
        shape.blocks = min(shape.blocks, affordable_blocks(self, shape))
        if shape.blocks < 1:
            shape.blocks = 1
            raise BadRow(
                f"with this row's features and class a tree needs {self.bytes_of(shape):,} bytes, "
                f"but its budget is {self.max_bytes:,}; raise max_bytes"
            )
        return self.reshape(shape)

    cdef bint grow_nodes(self, Py_ssize_t count) except -1 with gil:
        cdef Shape shape = self.shape
        needed = shape.nodes + count - self.free_nodes
        shape.nodes = min(max(2 * shape.nodes, needed), node_limit(self))
        shape.blocks = min(shape.blocks, affordable_blocks(self, shape))
        if shape.nodes < needed or shape.blocks < 1:
            return False
        self.reshape(shape)
        return True

    cdef int grow_blocks(self) except -1 with gil:
        cdef Shape shape = self.shape
        shape.blocks = min(2 * shape.blocks, affordable_blocks(self, shape))
        if shape.blocks > self.shape.blocks:
            return self.reshape(shape)
        self.counters.next_review = self.counters.rows + max(ROWS_BETWEEN_REVIEWS, 4 * shape.nodes)
        return self.review()

    cdef bint grow_cells(self) except -1 with gil:
        cdef Shape shape = self.shape
        shape.cells *= 2
        shape.blocks = min(shape.blocks, affordable_blocks(self, shape))
        if shape.blocks < 1:
            return False
        self.reshape(shape)
        for block in range(shape.blocks):
            self.rehash(block, 0)
        return True

    cdef int review(self) except -1:
        """Move blocks to the leaves that make the most errors (Domingos and Hulten 2000)."""
        cdef int32_t i
        claims = []
        for i in range(self.shape.nodes):
            if self.nodes[i].test.kind == LEAF:
                # An owner counts double, since a block that moves starts from nothing.
                claims.append((-self.nodes[i].promise * (1 + (self.nodes[i].block != NONE)), i))
                self.nodes[i].promise /= 2
        claims.sort()
        room = self.free_blocks + sum([self.nodes[i].block != NONE for _, i in claims])
        for _, i in claims[room:]:
            self.deactivate(i)
        for _, i in claims[:room]:
            if self.nodes[i].block == NONE:
                self.give_block(i)
        return 0

    cdef bint reserve(self, Py_ssize_t count) except -1 nogil:
        if self.free_nodes >= count:
            return True
        return self.shape.nodes < node_limit(self) and self.grow_nodes(count)

    cdef int32_t new_leaf(self, int32_t parent, int32_t place) noexcept nogil:
        while self.nodes[self.first_node].test.kind != FREE:
            self.first_node += 1
        cdef Node* node = &self.nodes[self.first_node]
        node.test.kind, node.parent, node.place, node.block = LEAF, parent, place, NONE
        node.born = self.counters.rows
        memset(node.children, 0xFF, sizeof(node.children))
        if parent != NONE:
            self.nodes[parent].children[place] = self.first_node
        self.free_nodes -= 1
        return self.first_node

    cdef int activate(self, int32_t node) except -1 nogil:
        if not self.free_blocks and self.counters.rows >= self.counters.next_review:
            self.grow_blocks()
        if self.free_blocks and self.nodes[node].block == NONE:
            self.give_block(node)
        return 0

    cdef void give_block(self, int32_t node) noexcept nogil:
        while self.blocks[self.first_block].in_use:
            self.first_block += 1
        cdef Block* block = &self.blocks[self.first_block]
        memset(block, 0, sizeof(Block))
        block.in_use, block.owner, block.born = True, node, self.counters.rows
        self.nodes[node].block = self.first_block
        self.free_blocks -= 1

    cdef void deactivate(self, int32_t node) noexcept nogil:
        cdef Py_ssize_t block = self.nodes[node].block, width = self.shape.width
        cdef Py_ssize_t cells = self.shape.cells, groups = groups_in(self, width)
        if block == NONE:
            return
        memset(&self.blocks[block], 0, sizeof(Block))
        memset(seen_by(self, block), 0, width * sizeof(double))
        memset(picks_of(self, block), 0, self.shape.picks * sizeof(Pick))
        memset(self.norms + block * width, 0, width * sizeof(Norm))
        memset(records_of(self, block, -1), 0,
               groups * self.shape.picks * self.record_size * sizeof(double))
        memset(self.cell_codes + block * cells, 0, cells * sizeof(uint64_t))
        memset(self.cell_tallies + block * cells * width, 0, cells * width * sizeof(double))
        self.nodes[node].block = NONE
        self.first_block = min(self.first_block, block)
        self.free_blocks += 1

    cdef void prune(self, int32_t node) noexcept nogil:
        cdef int32_t top = self.nodes[node].parent, parent, place
        while node != top:
            for place in range(MAX_BRANCHES + 1):
                if self.nodes[node].children[place] != NONE:
                    node = self.nodes[node].children[place]
                    break
            else:
                parent = self.nodes[node].parent
                if parent != NONE:
                    self.nodes[parent].children[self.nodes[node].place] = NONE
                self.deactivate(node)
                memset(&self.nodes[node], 0, sizeof(Node))
                memset(tally_of(self, node), 0, self.shape.width * sizeof(double))
                memset(self.extras + node * self.extra_size, 0, self.extra_size)
                self.first_node = min(self.first_node, node)
                self.free_nodes += 1
                node = parent

    cdef void promote(self, int32_t node) noexcept nogil:
        cdef int32_t heir = self.nodes[node].children[ALTERNATE]
        cdef int32_t parent = self.nodes[node].parent, place = self.nodes[node].place
        self.nodes[node].children[ALTERNATE] = NONE
        self.prune(node)
        self.nodes[heir].parent, self.nodes[heir].place = parent, place
        if parent == NONE:
            self.counters.root = heir
        else:
            self.nodes[parent].children[place] = heir
        self.counters.replacements += 1

    cdef int make_room(self, int32_t block, Py_ssize_t tokens) except -1 nogil:
        cdef Py_ssize_t cell, cell_bytes = (1 + self.shape.width) * sizeof(double)
        cdef double weight, floor = self.blocks[block].weight
        while 2 * (self.blocks[block].categories + tokens) > self.shape.cells:
            if (self.shape.cells >= MAX_CELLS
                    or 2 * self.shape.cells * cell_bytes * MIN_BLOCKS > self.max_bytes
                    or not self.grow_cells()):
                break
            if block >= self.shape.blocks:
                return 0
        else:
            return 0
        for cell in range(block * self.shape.cells, (block + 1) * self.shape.cells):
            weight = weight_of(self, self.cell_tallies + cell * self.shape.width)
            if weight > 0:
                floor = min(floor, weight)
        self.rehash(block, floor)
        while 4 * self.blocks[block].categories > self.shape.cells:
            floor = max(2 * floor, 1e-300)
            self.rehash(block, floor)
        return 0

    cdef int rehash(self, int32_t block, double floor) except -1 nogil:
        """Keep the categories whose weight is above `floor`."""
        cdef Py_ssize_t cell, cells = self.shape.cells, size = self.shape.width * sizeof(double)
        cdef uint64_t* codes = <uint64_t*> malloc(cells * (sizeof(uint64_t) + size))
        if codes == NULL:
            raise MemoryError
        cdef double* tally = <double*> (codes + cells)
        cdef Cells table = cells_of(self, block)
        memcpy(codes, table.codes, cells * sizeof(uint64_t))
        memcpy(tally, table.tallies, cells * size)
        memset(table.codes, 0, cells * sizeof(uint64_t))
        memset(table.tallies, 0, cells * size)
        self.blocks[block].categories = 0
        for cell in range(cells):
            if codes[cell] and weight_of(self, tally) > floor:
                memcpy(claim_tally(&table, codes[cell]), tally, size)
            tally += self.shape.width
        free(codes)
        return 0


cdef inline Py_ssize_t node_limit(Pool pool) noexcept nogil:
    """Nodes may take half of the budget."""
    cdef Py_ssize_t size = sizeof(Node) + pool.extra_size + pool.shape.width * sizeof(double)
    return min((pool.max_bytes - pool.shape.reserved) // (2 * size), 1 << 30)


cdef Py_ssize_t affordable_blocks(Pool pool, Shape shape) except -1:
    shape.blocks = 0
    cdef Py_ssize_t fixed = pool.bytes_of(shape)
    shape.blocks = 1
    return max(pool.max_bytes - fixed, 0) // (pool.bytes_of(shape) - fixed)


cdef bint is_live(Pool pool, int64_t node) noexcept:
    return 0 <= node < pool.shape.nodes and pool.nodes[node].test.kind != FREE


cdef bint is_feature(Pool pool, int64_t slot, bint categorical) noexcept:
    return (
        0 <= slot < pool.features.count
        and (pool.features.features[slot].kind >= CATEGORICAL) == categorical
    )


cdef bint node_is_valid(Pool pool, int32_t index) noexcept:
    """Children name their one parent and the root has none, so no walk from it meets a cycle."""
    cdef const Node* node = &pool.nodes[index]
    cdef const Test* test = &node.test
    cdef int32_t place, child
    if test.kind == FREE:
        return test.branches == 0
    if not (test.branches == 0 if test.kind == LEAF else (
        test.kind in (BY_NUMBER, BY_CATEGORY) and 2 <= test.branches <= MAX_BRANCHES
        and 0 <= test.missing < 2 and is_feature(pool, test.slot, test.kind == BY_CATEGORY)
    )):
        return False
    for place in range(MAX_BRANCHES + 1):
        child = node.children[place]
        if (child != NONE or place < test.branches) and not (
            is_live(pool, child)
            and pool.nodes[child].parent == index and pool.nodes[child].place == place
        ):
            return False
    if index != pool.counters.root and not (
        is_live(pool, node.parent) and 0 <= node.place <= ALTERNATE
        and pool.nodes[node.parent].children[node.place] == index
    ):
        return False
    return node.block == NONE or (
        0 <= node.block < pool.shape.blocks
        and pool.blocks[node.block].in_use and pool.blocks[node.block].owner == index
    )


cdef bint block_is_valid(Pool pool, Py_ssize_t index) noexcept:
    cdef const Block* block = &pool.blocks[index]
    cdef const Pick* picks = picks_of(pool, index)
    cdef Py_ssize_t i, taken = 0
    for i in range(pool.shape.cells):
        taken += pool.cell_codes[index * pool.shape.cells + i] != 0
    if taken != block.categories or 2 * taken > pool.shape.cells:
        return False
    if not block.in_use:
        return taken == 0
    if not 0 <= block.numbers <= block.picks <= pool.shape.picks:
        return False
    for i in range(block.picks):
        if not is_feature(pool, picks[i].slot, i >= block.numbers):
            return False
    return is_live(pool, block.owner) and pool.nodes[block.owner].block == index
