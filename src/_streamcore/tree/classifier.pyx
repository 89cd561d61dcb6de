"""The Hoeffding tree for classes (Domingos and Hulten 2000).

A leaf summarises a numeric feature by one Gaussian per class, and a categorical one by counts.
Both serve the search for a split and naive Bayes alike.
"""

from libc.math cimport INFINITY, M_LN2, M_SQRT1_2, erfc, exp, log, log2, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from _streamcore.core.batch cimport Row
from _streamcore.core.intrinsics cimport likely, unlikely
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.stats.welford cimport Welford, welford_add
from _streamcore.tree.features cimport MAX_FEATURES, MAX_TOKENS, tokens_of
from _streamcore.tree.hoeffding cimport ADAPTIVE, MODEL, PLAIN, bounded
from _streamcore.tree.pool cimport (
    BY_NUMBER, NONE, Block, Pick, Pool, block_at, cell_code, cell_of, claim_cell, leaf_of, node_at,
    picks_of, records_of, seen_by, tally_of, totals_of,
)
from _streamcore.tree.splits cimport (
    INFORMATION, Candidate, Contest, category_tally, enter, impurity,
)

cdef enum:
    THRESHOLDS = 10  # Tried per feature, evenly spaced over its range.
    CDF_STEPS = 64   # Per standard deviation.
    CDF_REACH = 6

cdef double CDF[2 * CDF_REACH * CDF_STEPS + 2]
CDF[:] = [
    erfc((CDF_REACH - step / <double> CDF_STEPS) * M_SQRT1_2) / 2
    for step in range(2 * CDF_REACH * CDF_STEPS + 2)
]

cdef double MIN_BRANCH_SHARE = 0.01
# Naive Bayes adds this times a feature's squared range to each m2, so that no variance is 0.
cdef double SMOOTHING = 0.001
# ...and this many rows in the leaf's class proportions to each category.
cdef double PSEUDO_ROWS = 2


# Its weight is the class's, less `missing`. So zeros describe a feature that has always been 0.
cdef struct Gaussian:
    double missing
    double mean
    double m2
    double low
    double high


cdef class ClassTree(Tree):
    def __init__(self, growth, Py_ssize_t max_bytes, Py_ssize_t extra_size=0, uint64_t seed=0):
        super().__init__(growth, max_bytes, True, sizeof(Gaussian) // 8, extra_size, seed)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double x[MAX_FEATURES]
        cdef Example example
        out = self.admit(row, y, x, &example, out)
        cdef int32_t leaf = leaf_of(self.pool, self.pool.counters.root, &example)
        self.leaf_learn(leaf, &example, <Py_ssize_t> y, bounded(weight), out)
        totals_of(self.pool)[<Py_ssize_t> y] += bounded(weight)
        return 0

    cdef void leaf_predict(self, int32_t leaf, const Example* example, double* out) noexcept nogil:
        cdef int32_t block = self.pool.nodes[leaf].block
        if uses_bayes(self, block) and naive_bayes(self, leaf, example, out):
            normalise(self, leaf, out, out)
        else:
            normalise(self, leaf, tally_of(self.pool, leaf), out)

    cdef bint leaf_learn(self, int32_t leaf, const Example* example, Py_ssize_t label,
                         double weight, double* out) except -1 nogil:
        cdef int32_t block = self.pool.nodes[leaf].block
        cdef const double* shares = tally_of(self.pool, leaf)
        cdef int lead
        if block != NONE and self.growth.leaves != PLAIN and naive_bayes(self, leaf, example, out):
            lead = likeliest(out, self.outputs) == label
            lead -= likeliest(shares, self.outputs) == label
            if uses_bayes(self, block):
                shares = out
            block_at(self.pool, block).lead += lead * weight
        normalise(self, leaf, shares, out)
        cdef bint wrong = likeliest(out, self.outputs) != label
        node_at(self.pool, leaf).promise += <int> wrong * weight
        tally_of(self.pool, leaf)[label] += weight
        block = self.prepare(leaf, example)
        if block != NONE:
            self.record(block, example, label, weight)
            if unlikely(self.pool.blocks[block].waited >= self.growth.grace_period):
                self.try_split(leaf)
        return wrong

    cdef void record(self, int32_t block, const Example* example, Py_ssize_t label,
                     double weight) noexcept nogil:
        cdef uint32_t keys[MAX_TOKENS]
        cdef Block* head = &self.pool.blocks[block]
        cdef Pick* picks = picks_of(self.pool, block)
        cdef Gaussian* gaussians = gaussians_of(self.pool, block, label)
        cdef double value, all_weight = head.weight, class_weight = seen_by(self.pool, block)[label]
        cdef double* tally
        cdef Welford moments
        cdef Py_ssize_t i, j
        for i in range(head.picks):
            if picks[i].is_categorical:
                for j in range(tokens_of(example, picks[i].slot, keys)):
                    tally = claim_cell(self.pool, block, cell_code(picks[i].slot, keys[j]))
                    if tally != NULL:
                        tally[label] += weight
                continue
            value = example.x[picks[i].slot]
            if unlikely(value != value):
                picks[i].missing += weight
                gaussians[i].missing += weight
                continue
            moments = Welford(class_weight - gaussians[i].missing, gaussians[i].mean, gaussians[i].m2)
            if unlikely(moments.weight <= 0):
                moments = Welford(0, 0, 0)
                gaussians[i].low = gaussians[i].high = value
                if all_weight <= picks[i].missing:
                    picks[i].low = picks[i].high = value
            welford_add(&moments, value, weight)
            gaussians[i].mean, gaussians[i].m2 = moments.mean, moments.m2
            gaussians[i].low = min(gaussians[i].low, value)
            gaussians[i].high = max(gaussians[i].high, value)
            picks[i].low, picks[i].high = min(picks[i].low, value), max(picks[i].high, value)
        seen_by(self.pool, block)[label] += weight
        head.weight += weight
        head.waited += weight

    cdef void erase(self, int32_t block, const Example* example, Py_ssize_t label, double weight,
                    int64_t row) noexcept nogil:
        cdef Block* head = &self.pool.blocks[block]
        cdef Pick* picks = picks_of(self.pool, block)
        cdef Gaussian* gaussians = gaussians_of(self.pool, block, label)
        cdef double* seen = seen_by(self.pool, block)
        cdef double* tally
        cdef double value, gap, rest
        cdef Py_ssize_t i, cell
        seen[label], head.weight = max(seen[label] - weight, 0), max(head.weight - weight, 0)
        for i in range(head.picks):
            value = example.x[picks[i].slot]
            rest = seen[label] - gaussians[i].missing
            if picks[i].is_categorical:
                cell = cell_of(self.pool, block, cell_code(picks[i].slot, <uint32_t> value))
                tally = self.pool.cell_tallies + cell * self.pool.shape.width
                tally[label] = max(tally[label] - weight, 0)
            elif value != value or row <= picks[i].born:
                picks[i].missing = max(picks[i].missing - weight, 0)
                gaussians[i].missing = max(gaussians[i].missing - weight, 0)
            elif rest > 1e-9 * weight:
                gap = value - gaussians[i].mean
                gaussians[i].mean -= gap * (weight / rest)
                gaussians[i].m2 = max(gaussians[i].m2 - weight * gap * (value - gaussians[i].mean), 0)
            else:
                gaussians[i] = Gaussian(seen[label], 0, 0, 0, 0)

    cdef void restart_pick(self, int32_t block, Py_ssize_t pick) noexcept nogil:
        cdef Pick* watched = picks_of(self.pool, block) + pick
        cdef Py_ssize_t c
        watched.missing, watched.born = self.pool.blocks[block].weight, self.pool.counters.rows
        watched.low = watched.high = 0
        for c in range(self.outputs):
            gaussians_of(self.pool, block, c)[pick] = Gaussian(
                seen_by(self.pool, block)[c], 0, 0, 0, 0
            )

    cdef void enter_numbers(self, Contest* contest, int32_t block) noexcept nogil:
        cdef Candidate candidate
        cdef Py_ssize_t pick, freedom = classes_seen(self, block) - 1
        # The mean of the chi-squared law that the gain of a useless branch follows.
        if contest.criterion == INFORMATION:
            contest.chance = freedom / (2 * M_LN2)
        else:
            contest.chance = freedom / (freedom + 1.0)
        if freedom < 1:
            return
        memset(&candidate, 0, sizeof(Candidate))
        candidate.test.kind, candidate.test.branches = BY_NUMBER, 2
        for pick in range(self.pool.blocks[block].picks):
            if not picks_of(self.pool, block)[pick].high > picks_of(self.pool, block)[pick].low:
                continue
            if is_swamped(self, block, pick):
                self.restart_pick(block, pick)
            else:
                choose_threshold(self, block, pick, &candidate)
                enter(contest, &candidate)

    cdef bint is_decisive(self, int32_t block, const Contest* contest) noexcept nogil:
        cdef double weight = self.pool.blocks[block].weight, reach = 1
        if contest.criterion == INFORMATION:
            reach = log2(max(classes_seen(self, block), 2))
        cdef double epsilon = reach * sqrt(-log(self.growth.delta) / (2 * weight))
        if contest.best.merit - contest.second > epsilon:
            return True
        # A tie is worth breaking only if the best gain is well above that of a useless split.
        return (epsilon < self.growth.tie_threshold * reach
                and contest.best.merit * weight > 4 * contest.chance)

    cdef void branch_tally(self, int32_t block, const Candidate* split, int32_t branch,
                           double* tally) noexcept nogil:
        cdef const Gaussian* gaussian
        cdef double weight, below
        cdef Py_ssize_t c
        if split.test.kind != BY_NUMBER:
            category_tally(self.pool, block, &split.test, branch, tally)
            return
        for c in range(self.outputs):
            gaussian = gaussians_of(self.pool, block, c) + split.pick
            weight = max(seen_by(self.pool, block)[c] - gaussian.missing, 0)
            below = weight * share_below(gaussian, cdf_scale(gaussian, weight), split.test.threshold)
            tally[c] = weight - below if branch else below


cdef inline Gaussian* gaussians_of(Pool pool, int32_t block, Py_ssize_t label) noexcept nogil:
    return <Gaussian*> records_of(pool, block, label)


cdef inline bint uses_bayes(ClassTree tree, int32_t block) noexcept nogil:
    return block != NONE and (
        tree.growth.leaves == MODEL
        or tree.growth.leaves == ADAPTIVE and tree.pool.blocks[block].lead >= 0
    )


cdef inline void normalise(ClassTree tree, int32_t leaf, const double* shares,
                           double* out) noexcept nogil:
    """Mix in one row's worth of the stream's classes, so that no known class is impossible."""
    cdef const double* tally = tally_of(tree.pool, leaf)
    cdef const double* totals = tree.pool.totals
    cdef double weight = 0, total = 0, stream = 0
    cdef Py_ssize_t c
    for c in range(tree.outputs):
        weight += tally[c]
        total += shares[c]
        stream += totals[c]
    cdef double doubt = 1 / (weight + 1) if total > 1e-300 else 1
    cdef double own = (1 - doubt) / total if total > 1e-300 else 0
    cdef double common = doubt / stream if stream > 0 else 0
    for c in range(tree.outputs):
        out[c] = shares[c] * own + totals[c] * common


cdef bint naive_bayes(ClassTree tree, int32_t leaf, const Example* example,
                      double* out) noexcept nogil:
    """Write numbers in proportion to each class's probability, unless the leaf knows too little.

    Likelihoods are kept as out[c]·exp(logs[c]), so that a logarithm is taken only on overflow.
    """
    cdef double logs[MAX_OUTPUTS]
    cdef int32_t block = tree.pool.nodes[leaf].block
    cdef const Pick* picks = picks_of(tree.pool, block)
    cdef const double* seen = seen_by(tree.pool, block)
    cdef const double* x = example.x
    cdef const Gaussian* gaussians
    cdef double gap, reach, precision, distance, product, top = -INFINITY
    cdef Py_ssize_t c, i, count = tree.pool.blocks[block].picks
    for c in range(tree.outputs):
        if not seen[c] > 0:
            out[c], logs[c] = 0, -INFINITY
            continue
        gaussians, distance, product = gaussians_of(tree.pool, block, c), 0, 1
        for i in range(count):
            gap = x[picks[i].slot] - gaussians[i].mean
            reach = (picks[i].high - picks[i].low) * (picks[i].high - picks[i].low)
            if likely(reach > 1e-200 and gap == gap):
                precision = max(seen[c] - gaussians[i].missing, 1e-30) / (
                    gaussians[i].m2 + SMOOTHING * reach
                )
                distance += gap * gap * precision
                product *= precision * reach
                if unlikely(not 1e-100 < product < 1e100):
                    distance, product = distance - log(product), 1
        out[c], logs[c] = tally_of(tree.pool, leaf)[c] * sqrt(product), -distance / 2
    if example.tokens:
        weigh_categories(tree, block, example, out, logs)
    for c in range(tree.outputs):
        top = max(top, logs[c])
    if not -INFINITY < top < INFINITY:
        return False
    for c in range(tree.outputs):
        out[c] *= exp(logs[c] - top) if logs[c] > top - 700 else 0
    return True


cdef void weigh_categories(ClassTree tree, int32_t block, const Example* example, double* out,
                           double* logs) noexcept nogil:
    """Multiply by P(class | token) / P(class), up to a factor that all classes share."""
    cdef double rarity[MAX_OUTPUTS]
    cdef uint32_t keys[MAX_TOKENS]
    cdef const Pick* picks = picks_of(tree.pool, block)
    cdef const double* seen = seen_by(tree.pool, block)
    cdef const double* tally
    cdef double weight = tree.pool.blocks[block].weight, bound = 1
    cdef Py_ssize_t c, i, j, cell, classes = tree.outputs
    for c in range(classes):
        rarity[c] = weight / seen[c] if seen[c] > 0 else 0
    for i in range(tree.pool.blocks[block].picks):
        if not picks[i].is_categorical:
            continue
        for j in range(tokens_of(example, picks[i].slot, keys)):
            cell = cell_of(tree.pool, block, cell_code(picks[i].slot, keys[j]))
            tally = tree.pool.cell_tallies + cell * tree.pool.shape.width
            for c in range(classes):
                out[c] *= tally[c] * rarity[c] + PSEUDO_ROWS
            bound *= weight + PSEUDO_ROWS
            if unlikely(bound > 1e100):
                for c in range(classes):
                    logs[c], out[c] = logs[c] + log(out[c]), 1
                bound = 1


cdef Py_ssize_t classes_seen(ClassTree tree, int32_t block) noexcept nogil:
    cdef Py_ssize_t c, count = 0
    for c in range(tree.outputs):
        count += seen_by(tree.pool, block)[c] > 0
    return count


cdef bint is_swamped(ClassTree tree, int32_t block, Py_ssize_t pick) noexcept nogil:
    """Whether a few wild values in one class hide the feature, as they would for ever."""
    cdef const Gaussian* gaussian
    cdef double widest = 0, others = 0, reach = 0
    cdef Py_ssize_t c
    for c in range(tree.outputs):
        gaussian = gaussians_of(tree.pool, block, c) + pick
        if gaussian.high - gaussian.low > reach:
            others, reach = max(others, reach), gaussian.high - gaussian.low
            widest = gaussian.m2 / max(seen_by(tree.pool, block)[c] - gaussian.missing, 1e-30)
        else:
            others = max(others, gaussian.high - gaussian.low)
    return reach > 1000 * others > 0 and reach * reach > 16 * widest


cdef inline double cdf_scale(const Gaussian* gaussian, double weight) noexcept nogil:
    return CDF_STEPS * sqrt(weight / gaussian.m2) if gaussian.m2 > 1e-250 else 1e100


cdef inline double share_below(const Gaussian* gaussian, double scale,
                               double threshold) noexcept nogil:
    cdef double at = (threshold - gaussian.mean) * scale + CDF_REACH * CDF_STEPS
    at = min(at, 2 * CDF_REACH * CDF_STEPS) if at > 0 else 0
    cdef int step = <int> at
    cdef double share = CDF[step] + (at - step) * (CDF[step + 1] - CDF[step])
    return 0 if threshold < gaussian.low else 1 if threshold >= gaussian.high else share


cdef void choose_threshold(ClassTree tree, int32_t block, Py_ssize_t pick,
                           Candidate* best) noexcept nogil:
    """Rows that miss the feature gain nothing, and will follow the heavier branch."""
    cdef const Gaussian* gaussians[MAX_OUTPUTS]
    cdef double weights[MAX_OUTPUTS]
    cdef double scales[MAX_OUTPUTS]
    cdef double below[MAX_OUTPUTS]
    cdef double above[MAX_OUTPUTS]
    cdef const Pick* watched = picks_of(tree.pool, block) + pick
    cdef double threshold, left, merit, total = 0
    cdef Py_ssize_t c, step, count = 0
    for c in range(tree.outputs):
        gaussians[count] = gaussians_of(tree.pool, block, c) + pick
        weights[count] = seen_by(tree.pool, block)[c] - gaussians[count].missing
        if weights[count] > 0:
            scales[count] = cdf_scale(gaussians[count], weights[count])
            total += weights[count]
            count += 1
    cdef double before = impurity(tree.growth.criterion, weights, count)
    best.merit, best.pick, best.test.slot = 0, pick, watched.slot
    for step in range(1, THRESHOLDS + 1):
        threshold, left = watched.low + (watched.high - watched.low) * step / (THRESHOLDS + 1), 0
        for c in range(count):
            below[c] = weights[c] * share_below(gaussians[c], scales[c], threshold)
            above[c] = weights[c] - below[c]
            left += below[c]
        if min(left, total - left) > MIN_BRANCH_SHARE * total:
            merit = before - impurity(tree.growth.criterion, below, count)
            merit -= impurity(tree.growth.criterion, above, count)
            if merit > best.merit:
                best.merit, best.test.threshold = merit, threshold
                best.test.missing = 2 * left < total
    best.merit /= tree.pool.blocks[block].weight
