from libc.stdint cimport int32_t, int64_t

from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport MAX_OUTPUTS, Learner
from _streamcore.tree.features cimport Example, FeatureMap
from _streamcore.tree.pool cimport Pool
from _streamcore.tree.splits cimport Candidate, Contest, Criterion

cpdef enum LeafRule:
    PLAIN     # The majority class, or the mean.
    MODEL     # Naive Bayes, or a linear model.
    ADAPTIVE  # Whichever has done better in this leaf.

cdef struct Growth:
    double grace_period
    double delta
    double tie_threshold
    Criterion criterion
    LeafRule leaves
    int64_t max_depth
    # Per leaf: a number, or below 1 a share. -1 stands for 1 + the root of all.
    # With 0 nothing is drawn, and every leaf watches all features in the order of their slots.
    double max_features


# How a tree grows. Subclasses say what a leaf records and predicts.
cdef class Tree(Learner):
    cdef readonly FeatureMap features
    cdef Pool pool
    cdef Growth growth
    cdef Py_ssize_t wanted_picks
    cdef bint keeps_blocks  # Whether nodes go on recording after they have split.
    cdef double[MAX_OUTPUTS] unused  # For predictions that learning makes and nobody wants.

    # Encode a row that is about to be learned, and make room for its features and its class.
    # That can cost a leaf its block, so it then predicts first. Returns where to predict to.
    cdef double* admit(self, const Row* row, double y, double* x, Example* example,
                       double* out) except NULL nogil
    cdef int widen(self, const Row* row, Py_ssize_t outputs) except -1 with gil
    cdef Py_ssize_t reserved_bytes(self, Py_ssize_t features) except -1
    # Get a node ready to record a row. Returns its block, or NONE if the budget has none for it.
    cdef int32_t prepare(self, int32_t node, const Example* example) except -2 nogil
    cdef void add_picks(self, int32_t block) noexcept nogil
    # Search a block, and tell whether the Hoeffding bound settles on the contest's best split.
    cdef bint settles(self, int32_t block, Contest* contest) except -1 nogil
    cdef int try_split(self, int32_t leaf) except -1 nogil
    # Split a leaf with the statistics of a block, once its children are reserved.
    cdef void split(self, int32_t leaf, int32_t block, const Candidate* best) noexcept nogil
    # The leaf that predicts a row which has reached `leaf`.
    cdef int32_t answering_leaf(self, int32_t leaf, const Example* example) noexcept nogil

    # What subclasses supply.
    cdef void leaf_predict(self, int32_t leaf, const Example* example, double* out) noexcept nogil
    # Forget what a block knows of a numeric feature, as if it had been missing so far.
    cdef void restart_pick(self, int32_t block, Py_ssize_t pick) noexcept nogil
    cdef void enter_numbers(self, Contest* contest, int32_t block) noexcept nogil
    # Whether the best split leads by more than chance, or ties with the second.
    cdef bint is_decisive(self, int32_t block, const Contest* contest) noexcept nogil
    cdef void branch_tally(self, int32_t block, const Candidate* split, int32_t branch,
                           double* tally) noexcept nogil


cdef inline double bounded(double weight) noexcept nogil:
    """A weight whose products with squared values stay finite."""
    return min(max(weight, 1e-30), 1e30)


cdef inline bint has_room(Pool pool, int32_t block, const Example* example) noexcept nogil:
    return 2 * (pool.blocks[block].categories + example.tokens) <= pool.shape.cells


cdef inline bint is_prepared(Tree tree, int32_t block, const Example* example) noexcept nogil:
    """Whether `prepare` would leave this block as it is."""
    return (has_room(tree.pool, block, example)
            and tree.pool.blocks[block].picks >= tree.wanted_picks)
