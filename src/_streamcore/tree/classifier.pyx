"""The leaves of every tree for classes (Domingos and Hulten 2000).

A leaf summarises a numeric feature by one Gaussian per class, and a categorical one by counts.
"""

from libc.math cimport INFINITY, M_LN2, exp2, log, log2, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport baseline_void, unlikely
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.tree.features cimport MAX_FEATURES
from _streamcore.tree.gaussians cimport (
    GAUSSIAN_SIZE, add_numbers, choose_threshold, is_swamped, log_likelihoods, remove_numbers,
    restart_number, weight_beside,
)
from _streamcore.tree.hoeffding cimport ADAPTIVE, MODEL, PLAIN
from _streamcore.tree.pool cimport (
    BY_NUMBER, NONE, Block, Cells, block_at, cells_of, claim_tally, find_tally, node_at, picks_of,
    seen_by, tally_of, watched_codes,
)
from _streamcore.tree.splits cimport INFORMATION, Candidate, Contest, category_tally, enter

cdef enum:
    EXP_STEPS = 128
    # Naive Bayes adds this many rows, in the leaf's class proportions, to each category.
    PSEUDO_ROWS = 2

cdef double POWERS[EXP_STEPS]
POWERS[:] = [exp2(-step / <double> EXP_STEPS) for step in range(EXP_STEPS)]


cdef class ClassTree(Tree):
    def __init__(self, growth, Py_ssize_t max_bytes, Py_ssize_t extra_size=0, uint64_t seed=0):
        super().__init__(growth, max_bytes, True, GAUSSIAN_SIZE, extra_size, seed)

    cdef void leaf_predict(self, int32_t leaf, const Example* example, double* out) noexcept nogil:
        cdef const double* shares = tally_of(self.pool, leaf)
        if (uses_bayes(self, self.pool.nodes[leaf].block)
                and naive_bayes(self, leaf, example, out, self.outputs)):
            shares = out
        normalise(self, leaf, shares, out, self.outputs)

    cdef bint leaf_learn(self, int32_t leaf, const Example* example, Py_ssize_t label,
                         double weight, double* out) except -1 nogil:
        cdef bint wrong
        quiz_unrolled(self, leaf, example, label, weight, out, &wrong)
        node_at(self.pool, leaf).promise += <int> wrong * weight
        tally_of(self.pool, leaf)[label] += weight
        cdef int32_t block = self.prepare(leaf, example)
        if block != NONE:
            self.record(block, example, label, weight)
            if unlikely(self.pool.blocks[block].waited >= self.growth.grace_period):
                self.try_split(leaf)
        return wrong

    cdef void record(self, int32_t block, const Example* example, Py_ssize_t label,
                     double weight) noexcept nogil:
        cdef uint64_t codes[MAX_FEATURES]
        cdef Block* head = block_at(self.pool, block)
        cdef Cells cells = cells_of(self.pool, block)
        cdef double* tally
        cdef Py_ssize_t i
        if head.numbers:
            add_numbers(self.pool, block, example.x, label, weight)
        for i in range(watched_codes(self.pool, block, example, codes)):
            tally = claim_tally(&cells, codes[i])
            if tally != NULL:
                tally[label] += weight
        seen_by(self.pool, block)[label] += weight
        head.weight += weight
        head.waited += weight

    cdef void erase(self, int32_t block, const Example* example, Py_ssize_t label, double weight,
                    int64_t row) noexcept nogil:
        cdef Block* head = block_at(self.pool, block)
        cdef uint64_t codes[MAX_FEATURES]
        cdef Cells cells = cells_of(self.pool, block)
        cdef double* tally = seen_by(self.pool, block)
        cdef Py_ssize_t i
        tally[label], head.weight = max(tally[label] - weight, 0), max(head.weight - weight, 0)
        remove_numbers(self.pool, block, example.x, label, weight, row)
        for i in range(watched_codes(self.pool, block, example, codes)):
            tally = find_tally(&cells, codes[i])
            tally[label] = max(tally[label] - weight, 0)

    cdef void restart_pick(self, int32_t block, Py_ssize_t pick) noexcept nogil:
        restart_number(self.pool, block, pick)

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
        for pick in range(self.pool.blocks[block].numbers):
            if not picks_of(self.pool, block)[pick].high > picks_of(self.pool, block)[pick].low:
                continue
            if is_swamped(self.pool, block, pick):
                self.restart_pick(block, pick)
            else:
                choose_threshold(self.pool, block, pick, contest.criterion, &candidate)
                enter(contest, &candidate)

    cdef bint is_decisive(self, int32_t block, const Contest* contest) noexcept nogil:
        cdef double weight = self.pool.blocks[block].weight, reach = 1
        if contest.criterion == INFORMATION:
            reach = log2(max(classes_seen(self, block), 2))
        cdef double epsilon = reach * sqrt(-log(self.growth.delta) / (2 * weight))
        cdef double lead = contest.best.merit - contest.second, until_tie
        if lead > epsilon:
            return True
        if 2 * lead < epsilon and not self.keeps_blocks:
            # Searches are dear and this one was far off, so the next can wait, but not past a tie.
            until_tie = weight * ((epsilon / (self.growth.tie_threshold * reach)) ** 2 - 1)
            self.pool.blocks[block].waited = -max(
                min(weight / 2, until_tie) - self.growth.grace_period, 0
            )
        # A tie is worth breaking only if the best gain is well above that of a useless split.
        return (epsilon < self.growth.tie_threshold * reach
                and contest.best.merit * weight > 4 * contest.chance)

    cdef void branch_tally(self, int32_t block, const Candidate* split, int32_t branch,
                           double* tally) noexcept nogil:
        cdef Py_ssize_t c
        if split.test.kind != BY_NUMBER:
            category_tally(self.pool, block, &split.test, branch, tally)
            return
        for c in range(self.outputs):
            tally[c] = weight_beside(self.pool, block, split, branch, c)


cdef inline bint uses_bayes(ClassTree tree, int32_t block) noexcept nogil:
    return block != NONE and (
        tree.growth.leaves == MODEL
        or tree.growth.leaves == ADAPTIVE and tree.pool.blocks[block].lead >= 0
    )


cdef baseline_void quiz_unrolled(ClassTree tree, int32_t leaf, const Example* example,
                                 Py_ssize_t label, double weight, double* out,
                                 bint* wrong) noexcept nogil:
    """Two classes get their own copy of the code, whose loops unroll into registers."""
    cdef double pair[2]
    if tree.outputs == 2:
        wrong[0] = quiz(tree, leaf, example, label, weight, pair, 2)
        out[0], out[1] = pair[0], pair[1]
    else:
        wrong[0] = quiz(tree, leaf, example, label, weight, out, tree.outputs)


cdef inline bint quiz(ClassTree tree, int32_t leaf, const Example* example, Py_ssize_t label,
                      double weight, double* out, Py_ssize_t classes) noexcept nogil:
    """Predict, and score naive Bayes against the majority. Returns whether the leaf was wrong."""
    cdef int32_t block = tree.pool.nodes[leaf].block
    cdef const double* tally = tally_of(tree.pool, leaf)
    cdef bint trusts_bayes = False
    cdef Py_ssize_t c, lead
    if (block != NONE and tree.growth.leaves != PLAIN
            and naive_bayes(tree, leaf, example, out, classes)):
        trusts_bayes = uses_bayes(tree, block)
        lead = likeliest(out, classes) == label
        lead -= likeliest(tally, classes) == label
        block_at(tree.pool, block).lead += lead * weight
    for c in range(classes):
        out[c] = out[c] if trusts_bayes else tally[c]
    normalise(tree, leaf, out, out, classes)
    return likeliest(out, classes) != label


cdef inline void normalise(ClassTree tree, int32_t leaf, const double* shares, double* out,
                           Py_ssize_t classes) noexcept nogil:
    """Mix in one row's worth of the stream's classes, so that no known class is impossible."""
    cdef const double* tally = tally_of(tree.pool, leaf)
    cdef const double* totals = tree.pool.totals
    cdef double weight = 0, total = 0, stream = 0
    cdef Py_ssize_t c
    for c in range(classes):
        weight += tally[c]
        total += shares[c]
        stream += totals[c]
    cdef double doubt = 1 / (weight + 1) if total > 1e-300 else 1
    cdef double own = (1 - doubt) / total if total > 1e-300 else 0
    cdef double common = doubt / stream if stream > 0 else 0
    for c in range(classes):
        out[c] = shares[c] * own + totals[c] * common


cdef inline double decay(double distance) noexcept nogil:
    """exp(-distance), to a relative 3e-8 and with no jumps. It bottoms out at exp(-400)."""
    cdef double at = (distance if distance < 400 else 400) * (EXP_STEPS / M_LN2), power
    cdef uint64_t step = <int64_t> at
    cdef uint64_t bits = bits_of(POWERS[step % EXP_STEPS]) - (step // EXP_STEPS << 52)
    memcpy(&power, &bits, 8)
    at = (at - <int64_t> step) * (M_LN2 / EXP_STEPS)
    return power * (1 - at + 0.5 * at * at)


cdef inline bint naive_bayes(ClassTree tree, int32_t leaf, const Example* example, double* out,
                             Py_ssize_t classes) noexcept nogil:
    """Write numbers in proportion to each class's probability, unless the leaf knows too little.

    A likelihood is kept as out[c]·exp(logs[c]), so that categories seldom need a logarithm.
    """
    cdef double logs[MAX_OUTPUTS]
    cdef int32_t block = tree.pool.nodes[leaf].block
    cdef const Block* head = block_at(tree.pool, block)
    cdef const double* seen = seen_by(tree.pool, block)
    cdef const double* tally = tally_of(tree.pool, leaf)
    cdef double top = -INFINITY
    cdef Py_ssize_t c
    if head.numbers:
        log_likelihoods(tree.pool, block, example.x, classes, logs)
    else:
        memset(logs, 0, classes * sizeof(double))
    for c in range(classes):
        out[c] = tally[c] if seen[c] > 0 else 0
        logs[c] = logs[c] if seen[c] > 0 else -INFINITY
    if head.picks > head.numbers:
        weigh_categories(tree, block, example, out, logs, classes)
    for c in range(classes):
        top = max(top, logs[c])
    for c in range(classes):
        out[c] *= decay(top - logs[c])
    return -INFINITY < top < INFINITY


cdef inline void weigh_categories(ClassTree tree, int32_t block, const Example* example,
                                  double* out, double* logs, Py_ssize_t classes) noexcept nogil:
    """Multiply by P(class | token) / P(class), up to a factor that all classes share."""
    cdef double rarity[MAX_OUTPUTS]
    cdef uint64_t codes[MAX_FEATURES]
    cdef Cells cells = cells_of(tree.pool, block)
    cdef const double* seen = seen_by(tree.pool, block)
    cdef const double* tally
    cdef double weight = tree.pool.blocks[block].weight, bound = 1
    cdef Py_ssize_t c, i
    for c in range(classes):
        rarity[c] = weight / seen[c] if seen[c] > 0 else 0
    for i in range(watched_codes(tree.pool, block, example, codes)):
        tally = find_tally(&cells, codes[i])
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
