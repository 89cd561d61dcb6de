"""The leaves of every tree for classes (Domingos and Hulten 2000).

A leaf summarises a numeric feature by one Gaussian per class, and a categorical one by counts.
"""

from libc.math cimport M_LN2, log, log2, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from _streamcore.core.intrinsics cimport avx2_void, baseline_void, likely, unlikely, use_avx2
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.tree.bayes cimport Sight, Workspace, look, naive_bayes
from _streamcore.tree.features cimport LANES, MAX_FEATURES
from _streamcore.tree.gaussians cimport (
    GAUSSIAN_SIZE, Scales, add_numbers, remove_numbers, restart_number, scales_of,
)
from _streamcore.tree.hoeffding cimport MODEL, PLAIN, is_prepared
from _streamcore.tree.pool cimport (
    BY_NUMBER, NONE, Block, Cells, Pool, block_at, cells_of, claim_tally, find_tally, node_at,
    seen_by, tally_of, watched_codes,
)
from _streamcore.tree.splits cimport INFORMATION, Candidate, Contest, category_tally, enter
from _streamcore.tree.thresholds cimport choose_threshold, is_swamped, weight_beside

# An adaptive leaf gives naive Bayes the share FIRST_SHARE + `lead` of its prediction.
cdef double FIRST_SHARE = 0.7, LEAST_SHARE = 0.02, MOST_SHARE = 0.98
# It may pass MOST_SHARE, so that a few unlucky rows do not dilute a model that is clearly better.
# Not in a forest, whose heavy rows would carry it there by luck.
cdef double MOST_LEAD = 0.7
# These bound the step size of that share, which must keep up as naive Bayes improves or drifts.
cdef double LEAST_EVIDENCE = 10, MOST_EVIDENCE = 25

cdef bint AVX2 = use_avx2()


# One row's visit to a leaf.
cdef struct Visit:
    const Example* example
    Py_ssize_t label
    double weight
    double* out
    int32_t leaf
    bint was_wrong
    bint is_recorded


# The weights of a prediction's parts.
cdef struct Blend:
    double share  # Of naive Bayes; 0 if it took no part.
    double per_row
    double per_stream_row


cdef class ClassTree(Tree):
    def __init__(self, growth, Py_ssize_t max_bytes, Py_ssize_t extra_size=0, uint64_t seed=0):
        super().__init__(growth, max_bytes, True, GAUSSIAN_SIZE, extra_size, seed)

    cdef void leaf_predict(self, int32_t leaf, const Example* example, double* out) noexcept nogil:
        cdef double[MAX_OUTPUTS] odds, logs, rarity
        cdef Workspace room = Workspace(&odds[0], &logs[0], &rarity[0])
        cdef Sight sight
        cdef int32_t block = self.pool.nodes[leaf].block
        if block != NONE:
            look(self.pool, block, example, not self.growth.max_features, &sight)
        blend(self, leaf, &sight, room, out, self.outputs)

    cdef bint leaf_learn(self, int32_t leaf, const Example* example, Py_ssize_t label,
                         double weight, double* out) except -1 nogil:
        cdef Visit visit = Visit(example, label, weight, out, leaf, False, False)
        if AVX2:
            quiz_avx2(self, &visit)
        else:
            quiz_baseline(self, &visit)
        cdef int32_t block = self.pool.nodes[leaf].block
        if unlikely(not visit.is_recorded):
            block = self.prepare(leaf, example)
            if block == NONE:
                return visit.was_wrong
            self.record(block, example, label, weight)
        if unlikely(self.pool.blocks[block].waited >= self.growth.grace_period):
            self.try_split(leaf)
        return visit.was_wrong

    cdef void record(self, int32_t block, const Example* example, Py_ssize_t label,
                     double weight) noexcept nogil:
        cdef Sight sight
        look(self.pool, block, example, not self.growth.max_features, &sight)
        record_sight(self.pool, block, &sight, label, weight)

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
        cdef const Scales* scales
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
            scales = scales_of(self.pool, block) + pick // LANES
            if not scales.high[pick % LANES] > scales.low[pick % LANES]:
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
        cdef double strictness = -log(self.growth.delta)
        if self.growth.max_features:
            # A forest splits hastily, and a wrong split into many branches scatters the rows.
            strictness *= log2(contest.best.test.branches)
        cdef double epsilon = reach * sqrt(strictness / (2 * weight))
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


cdef avx2_void quiz_avx2(ClassTree tree, Visit* visit) noexcept nogil:
    quiz_unrolled(tree, visit)


cdef baseline_void quiz_baseline(ClassTree tree, Visit* visit) noexcept nogil:
    quiz_unrolled(tree, visit)


cdef inline void quiz_unrolled(ClassTree tree, Visit* visit) noexcept nogil:
    """Two classes get their own copy of the code, whose loops unroll into registers."""
    cdef double[MAX_OUTPUTS] odds, logs, rarity
    cdef double[2] two_odds, two_logs, two_rarities
    cdef Sight sight
    if tree.outputs == 2:
        quiz(tree, visit, &sight, Workspace(&two_odds[0], &two_logs[0], &two_rarities[0]), 2)
    else:
        quiz(tree, visit, &sight, Workspace(&odds[0], &logs[0], &rarity[0]), tree.outputs)


cdef inline void quiz(ClassTree tree, Visit* visit, Sight* sight, Workspace room,
                      Py_ssize_t classes) noexcept nogil:
    """Predict, and learn what needs no allocation."""
    cdef int32_t leaf = visit.leaf, block = tree.pool.nodes[leaf].block
    cdef Py_ssize_t label = visit.label
    cdef double weight = visit.weight
    cdef double* tally = tally_of(tree.pool, leaf)
    if block != NONE:
        look(tree.pool, block, visit.example, not tree.growth.max_features, sight)
    cdef Blend mix = blend(tree, leaf, sight, room, visit.out, classes)
    cdef double plain = tally[label] * mix.per_row + tree.pool.totals[label] * mix.per_stream_row
    tally[label] += weight
    if likely(block != NONE and is_prepared(tree, block, visit.example)):
        record_sight(tree.pool, block, sight, label, weight)
        visit.is_recorded = True
    if mix.share > 0:
        reweigh(tree, block, mix.share, visit.out[label], plain, weight)
    visit.was_wrong = likeliest(visit.out, classes) != label
    node_at(tree.pool, leaf).promise += <int> visit.was_wrong * weight


cdef inline Blend blend(ClassTree tree, int32_t leaf, const Sight* sight, Workspace room,
                        double* out, Py_ssize_t classes) noexcept nogil:
    """Mix naive Bayes, the leaf's own classes, and one row's worth of the stream's classes."""
    cdef int32_t block = tree.pool.nodes[leaf].block
    cdef const double* tally = tally_of(tree.pool, leaf)
    cdef const double* totals = tree.pool.totals
    cdef double weight = 0, total = 0, stream = 0, per_odds = 0
    cdef Py_ssize_t c
    if not (block != NONE and classes and tree.growth.leaves != PLAIN
            and naive_bayes(tree.pool, leaf, block, sight, room, classes)):
        for c in range(classes):
            room.odds[c] = 0
    for c in range(classes):
        weight += tally[c]
        total += room.odds[c]
        stream += totals[c]
    cdef Blend mix = Blend(0, 1 / (weight + 1), 1 / ((weight + 1) * stream) if stream > 0 else 0)
    if likely(total > 1e-250):
        mix.share = min(FIRST_SHARE + tree.pool.blocks[block].lead, MOST_SHARE)
        if tree.growth.leaves == MODEL:
            mix.share = 1
        per_odds = mix.share * weight * mix.per_row / total
    for c in range(classes):
        out[c] = room.odds[c] * per_odds + (
            tally[c] * ((1 - mix.share) * mix.per_row) + totals[c] * mix.per_stream_row
        )
    return mix


cdef inline void reweigh(ClassTree tree, int32_t block, double share, double mixed, double plain,
                         double weight) noexcept nogil:
    """An online Newton step on the log loss, since naive Bayes alone is far too sure of itself.

    `mixed` and `plain` are the label's probability with its share of naive Bayes, and with none.
    The slope of log(mixed) in the share is rise / run.
    """
    cdef Block* head = block_at(tree.pool, block)
    cdef double most = MOST_SHARE - FIRST_SHARE if tree.growth.max_features else MOST_LEAD
    cdef double rise = mixed - plain, run = share * mixed + 1e-100
    cdef double before = min(head.evidence, MOST_EVIDENCE), pull = weight * rise
    cdef double step = pull * run / ((before + LEAST_EVIDENCE) * run * run + pull * rise)
    head.evidence = before + pull * rise / (run * run)
    head.lead = min(max(head.lead + step, LEAST_SHARE - FIRST_SHARE), most)


cdef inline void record_sight(Pool pool, int32_t block, const Sight* sight, Py_ssize_t label,
                              double weight) noexcept nogil:
    cdef Block* head = block_at(pool, block)
    cdef Cells cells = cells_of(pool, block)
    cdef double* tally
    cdef Py_ssize_t i
    if head.numbers:
        add_numbers(pool, block, sight.numbers, label, weight)
    if likely(not sight.has_new_tokens):
        for i in range(sight.tokens):
            cells.tallies[sight.tallies[i] + label] += weight
    else:
        for i in range(sight.tokens):
            tally = claim_tally(&cells, sight.codes[i])
            if tally != NULL:
                tally[label] += weight
    seen_by(pool, block)[label] += weight
    head.weight += weight
    head.waited += weight


cdef Py_ssize_t classes_seen(ClassTree tree, int32_t block) noexcept nogil:
    cdef Py_ssize_t c, count = 0
    for c in range(tree.outputs):
        count += seen_by(tree.pool, block)[c] > 0
    return count
