"""The Hoeffding tree for numbers, after FIMT (Ikonomovska, Gama and Džeroski 2011).

A leaf bins a numeric feature at its first distinct values. Those are random quantiles, so the bins
suit any scale and no outlier stretches them.
"""

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from _streamcore.core.bounds cimport tamed
from _streamcore.core.batch cimport Row
from _streamcore.stats.welford cimport Welford, welford_add, welford_variance
from _streamcore.tree.features cimport LANES, MAX_FEATURES, Example
from _streamcore.tree.hoeffding cimport ADAPTIVE, MODEL, PLAIN, Tree, bounded
from _streamcore.tree.pool cimport (
    BY_NUMBER, NONE, Block, Cells, Pick, Pool, cells_of, claim_tally, leaf_of, node_at, picks_of,
    records_of, seen_by, tally_of, watched_codes,
)
from _streamcore.tree.splits cimport VARIANCE, Candidate, Contest, category_tally, enter, impurity

cdef enum:
    BINS = 24

cdef double MAX_SCORE = 3  # The linear model sees no value further out, in standard deviations.
cdef double FADING = 0.99  # Per row, of the linear model's lead over the mean.
cdef double MIN_BRANCH_SHARE = 0.01


# Bin i has the values above edge i - 1 and up to edge i. The last bin has no upper end.
cdef struct Histogram:
    Welford values
    double slope  # In the linear model, per standard deviation.
    size_t bins
    double[BINS] edges
    double[BINS][2] tallies


cdef class RegressionTree(Tree):
    def __init__(self, growth, Py_ssize_t max_bytes):
        super().__init__(growth, max_bytes, False, sizeof(Histogram) // 8)

    cpdef bind(self):
        Tree.bind(self)
        for i in range(self.pool.shape.blocks * self.pool.shape.picks):
            if (<Histogram*> self.pool.records)[i].bins > BINS:
                raise ValueError("the tree's histograms are not valid")

    cdef void leaf_predict(self, int32_t leaf, const Example* example, double* out) noexcept nogil:
        cdef double scores[MAX_FEATURES]
        cdef int32_t block = self.pool.nodes[leaf].block
        if uses_model(self, block):
            out[0] = linear_model(self.pool, block, example, scores)
        else:
            out[0] = mean_of(self.pool, leaf)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double x[MAX_FEATURES + LANES]
        cdef double scores[MAX_FEATURES]
        cdef Example example
        out, y, weight = self.admit(row, y, x, &example, out), tamed(y), bounded(weight)
        cdef int32_t leaf = leaf_of(self.pool, self.pool.counters.root, &example)
        cdef int32_t block = self.pool.nodes[leaf].block
        cdef double fitted, mean = mean_of(self.pool, leaf)
        cdef Block* head
        out[0] = mean
        if block != NONE and self.growth.leaves != PLAIN and self.pool.blocks[block].weight > 0:
            head = &self.pool.blocks[block]
            fitted = linear_model(self.pool, block, &example, scores)
            if uses_model(self, block):
                out[0] = fitted
            head.lead = FADING * head.lead + weight * (fitted - mean) * (2 * y - fitted - mean)
            descend(self.pool, block, scores, y - fitted, weight)
        node_at(self.pool, leaf).promise += weight * (y - out[0]) * (y - out[0])
        add_target(tally_of(self.pool, leaf), y, weight)
        block = self.prepare(leaf, &example)
        if block != NONE:
            record(self.pool, block, &example, y, weight)
            if self.pool.blocks[block].waited >= self.growth.grace_period:
                self.try_split(leaf)
        return 0

    cdef void enter_numbers(self, Contest* contest, int32_t block) noexcept nogil:
        cdef Candidate candidate
        cdef Histogram* histogram
        cdef Py_ssize_t pick
        contest.chance = welford_variance(&self.pool.blocks[block].target)
        memset(&candidate, 0, sizeof(Candidate))
        candidate.test.kind, candidate.test.branches = BY_NUMBER, 2
        for pick in range(self.pool.blocks[block].numbers):
            histogram = histograms_of(self.pool, block) + pick
            if is_outgrown(histogram, picks_of(self.pool, block) + pick):
                histogram.bins = 0
                memset(histogram.tallies, 0, sizeof(histogram.tallies))
            candidate.pick, candidate.test.slot = pick, picks_of(self.pool, block)[pick].slot
            choose_threshold(histogram, &candidate)
            candidate.merit /= self.pool.blocks[block].weight
            enter(contest, &candidate)

    cdef bint is_decisive(self, int32_t block, const Contest* contest) noexcept nogil:
        cdef double weight = self.pool.blocks[block].weight, strictness = -log(self.growth.delta)
        cdef double epsilon = sqrt(strictness / (2 * weight))
        # The ratio of two merits is blind to both being noise.
        if not contest.best.merit * weight > strictness * contest.chance > 0:
            return False
        return (contest.second < contest.best.merit * (1 - epsilon)
                or epsilon < self.growth.tie_threshold)

    cdef void branch_tally(self, int32_t block, const Candidate* split, int32_t branch,
                           double* tally) noexcept nogil:
        cdef const Histogram* histogram = histograms_of(self.pool, block) + split.pick
        cdef size_t i
        if split.test.kind == BY_NUMBER:
            for i in range(histogram.bins):
                if (histogram.edges[i] > split.test.threshold) == branch:
                    tally[0] += histogram.tallies[i][0]
                    tally[1] += histogram.tallies[i][1]
        else:
            category_tally(self.pool, block, &split.test, branch, tally)
        if tally[0] < 1e-9 * self.pool.blocks[block].weight:
            tally[0] = 0
        tally[1] += tally[0] * self.pool.blocks[block].origin


cdef inline Histogram* histograms_of(Pool pool, int32_t block) noexcept nogil:
    return <Histogram*> records_of(pool, block, -1)


cdef inline void add_target(double* tally, double y, double weight) noexcept nogil:
    tally[0] += weight
    tally[1] += weight * y


cdef inline double mean_of(Pool pool, int32_t node) noexcept nogil:
    cdef const double* tally = tally_of(pool, node)
    return tally[1] / tally[0] if tally[0] > 0 else 0


cdef inline bint uses_model(RegressionTree tree, int32_t block) noexcept nogil:
    return block != NONE and tree.pool.blocks[block].weight > 0 and (
        tree.growth.leaves == MODEL
        or tree.growth.leaves == ADAPTIVE and tree.pool.blocks[block].lead > 0
    )


cdef double linear_model(Pool pool, int32_t block, const Example* example,
                         double* scores) noexcept nogil:
    """Also writes each pick's standard score, which is 0 if it is missing."""
    cdef const Histogram* histograms = histograms_of(pool, block)
    cdef const Welford* values
    cdef double value, fitted = pool.blocks[block].target.mean
    cdef Py_ssize_t i
    for i in range(pool.blocks[block].numbers):
        value, values = example.x[picks_of(pool, block)[i].slot], &histograms[i].values
        scores[i] = 0
        if value == value and values.m2 > 1e-250:
            value = (value - values.mean) * sqrt(values.weight / values.m2)
            scores[i] = min(max(value, -MAX_SCORE), MAX_SCORE)
            fitted += histograms[i].slope * scores[i]
    return fitted


cdef void descend(Pool pool, int32_t block, const double* scores, double error,
                  double weight) noexcept nogil:
    """Normalised least mean squares, which cannot overshoot. The rate falls as the leaf ages."""
    cdef double norm = 1, rate = weight / sqrt(1 + pool.blocks[block].weight / 25)
    cdef Py_ssize_t i
    for i in range(pool.blocks[block].numbers):
        norm += scores[i] * scores[i]
    cdef double step = min(rate, 1) * error / (2 * norm)
    for i in range(pool.blocks[block].numbers):
        histograms_of(pool, block)[i].slope += step * scores[i]


cdef void record(Pool pool, int32_t block, const Example* example, double y,
                 double weight) noexcept nogil:
    cdef uint64_t codes[MAX_FEATURES]
    cdef Cells cells = cells_of(pool, block)
    cdef Block* head = &pool.blocks[block]
    cdef Pick* picks = picks_of(pool, block)
    cdef Histogram* histogram
    cdef double* tally
    cdef double value
    cdef Py_ssize_t i
    if head.weight == 0:
        head.origin = y
    welford_add(&head.target, y, weight)
    y -= head.origin
    for i in range(head.numbers):
        value, histogram = example.x[picks[i].slot], histograms_of(pool, block) + i
        if histogram.values.weight == 0 and picks[i].missing == 0 and head.weight > 0:
            # The feature is new, and so has been 0 until now.
            histogram.values.weight = head.weight
            memcpy(histogram.tallies[bin_for(histogram, 0)], seen_by(pool, block),
                   2 * sizeof(double))
        if value != value:
            picks[i].missing += weight
            continue
        if histogram.bins == 0:
            picks[i].low = picks[i].high = value
        picks[i].low, picks[i].high = min(picks[i].low, value), max(picks[i].high, value)
        welford_add(&histogram.values, value, weight)
        add_target(histogram.tallies[bin_for(histogram, value)], y, weight)
    for i in range(watched_codes(pool, block, example, codes)):
        tally = claim_tally(&cells, codes[i])
        if tally != NULL:
            add_target(tally, y, weight)
    add_target(seen_by(pool, block), y, weight)
    head.weight += weight
    head.waited += weight


cdef inline size_t bin_for(Histogram* histogram, double value) noexcept nogil:
    cdef size_t i, at = 0
    if histogram.bins == BINS:
        for i in range(<size_t> (BINS - 1)):
            at += histogram.edges[i] < value
        return at
    for i in range(histogram.bins):
        at += histogram.edges[i] < value
    if at == histogram.bins or histogram.edges[at] != value:
        i = histogram.bins
        while i > at:
            histogram.edges[i] = histogram.edges[i - 1]
            histogram.tallies[i][0] = histogram.tallies[i - 1][0]
            histogram.tallies[i][1] = histogram.tallies[i - 1][1]
            i -= 1
        histogram.edges[at], histogram.tallies[at][0], histogram.tallies[at][1] = value, 0, 0
        histogram.bins += 1
    return at


cdef bint is_outgrown(const Histogram* histogram, const Pick* pick) noexcept nogil:
    """Whether the feature has wandered off, so that most rows fall beyond the outer edges."""
    cdef double most = 0
    cdef Py_ssize_t i
    if histogram.bins < BINS:
        return False
    for i in range(BINS):
        most += 0.9 * histogram.tallies[i][0]
    return (pick.low < histogram.edges[0] and histogram.tallies[0][0] > most
            or pick.high > histogram.edges[BINS - 1] and histogram.tallies[BINS - 1][0] > most)


cdef void choose_threshold(const Histogram* histogram, Candidate* best) noexcept nogil:
    cdef double whole[2]
    cdef double below[2]
    cdef double above[2]
    cdef double merit
    cdef size_t i, k
    whole[0] = whole[1] = below[0] = below[1] = best.merit = 0
    for i in range(histogram.bins):
        for k in range(2):
            whole[k] += histogram.tallies[i][k]
    for i in range(histogram.bins):
        for k in range(2):
            below[k] += histogram.tallies[i][k]
            above[k] = whole[k] - below[k]
        if min(below[0], above[0]) > MIN_BRANCH_SHARE * whole[0]:
            merit = impurity(VARIANCE, whole, 2) - impurity(VARIANCE, below, 2)
            merit -= impurity(VARIANCE, above, 2)
            if merit > best.merit:
                best.merit, best.test.threshold = merit, histogram.edges[i]
                best.test.missing = below[0] < above[0]
