# Naive Bayes in a leaf. Inline, so that a leaf's whole step compiles as one function.

from libc.math cimport INFINITY, M_LN2, log
from libc.stdint cimport int32_t, uint32_t, uint64_t

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport unlikely
from _streamcore.tree.features cimport LANES, MAX_FEATURES, Example
from _streamcore.tree.gaussians cimport gather, log_likelihoods, log_ratio
from _streamcore.tree.pool cimport (
    Cells, Pool, cell_of, cells_of, likely_cell, seen_by, tally_of, watched_codes,
)
from _streamcore.tree.splits cimport from_bits

cdef enum:
    PSEUDO_ROWS = 2  # Added to each category, in the leaf's class proportions.
    LOG_REACH = 300  # Log odds stop here, so that products neither overflow nor turn subnormal.


# What one block watches of a row: looked up once, to predict and then to record.
cdef struct Sight:
    const double* numbers  # By pick, padded with zeros to whole groups.
    Py_ssize_t tokens
    bint has_new_tokens
    uint64_t[MAX_FEATURES + 1] codes
    uint32_t[MAX_FEATURES] tallies  # Where each code's is among the block's; a zero one if new.
    double[MAX_FEATURES + LANES] gathered


# Room for one number per class in each. For two classes the compiler keeps it in registers.
cdef struct Workspace:
    double* odds
    double* logs
    double* rarity


cdef inline void look(Pool pool, int32_t block, const Example* example, bint picks_in_order,
                      Sight* sight) noexcept nogil:
    cdef Cells cells = cells_of(pool, block)
    cdef Py_ssize_t i
    cdef size_t at
    sight.numbers, sight.tokens, sight.has_new_tokens = example.x, 0, False
    if picks_in_order and pool.blocks[block].numbers == pool.features.count:
        return
    gather(pool, block, example.x, sight.gathered)
    sight.numbers, sight.tokens = sight.gathered, watched_codes(pool, block, example, sight.codes)
    for i in range(sight.tokens):
        at = likely_cell(&cells, sight.codes[i])
        if unlikely(cells.codes[at] != sight.codes[i]):
            at = cell_of(&cells, sight.codes[i])
            sight.has_new_tokens |= cells.codes[at] == 0
        sight.tallies[i] = at * cells.width


cdef inline double rough_exp(double x) noexcept nogil:
    """To a relative 4e-6 for |x| < 700, in a form that vectorises."""
    cdef double power = x * (1 / M_LN2)
    cdef double rounded = power + 6755399441055744.0  # Leaves the whole part in the lowest bits.
    cdef double r = (power - (rounded - 6755399441055744.0)) * M_LN2, square = r * r
    cdef double tail = (0.5 + r * (1 / 6.0)) + square * (1 / 24.0 + r * (1 / 120.0))
    return from_bits(bits_of((1 + r) + square * tail) + (bits_of(rounded) << 52))


cdef inline bint naive_bayes(Pool pool, int32_t leaf, int32_t block, const Sight* sight,
                             Workspace room, Py_ssize_t classes) noexcept nogil:
    """Write `odds` in proportion to each class's probability, unless the leaf knows too little.

    A likelihood is kept as odds[c]·exp(logs[c]), so that categories seldom need a logarithm.
    """
    cdef double* odds = room.odds
    cdef double* logs = room.logs
    cdef const double* seen = seen_by(pool, block)
    cdef const double* tally = tally_of(pool, leaf)
    cdef double prior, top, ratio = 0
    cdef bint has_logs = pool.blocks[block].numbers > 0
    cdef Py_ssize_t c
    for c in range(classes):
        prior = tally[c]
        odds[c], logs[c] = prior if seen[c] > 0 else 0, 0
    if has_logs and classes == 2:
        ratio = log_ratio(pool, block, sight.numbers)
    elif has_logs:
        log_likelihoods(pool, block, sight.numbers, classes, logs)
    if sight.tokens and unlikely(weigh_categories(pool, block, sight, room, classes)):
        has_logs = True
        if classes == 2:
            ratio += logs[1] - logs[0]
    if not has_logs:
        return True
    if classes == 2:
        odds[1] *= rough_exp(min(<double> LOG_REACH, max(<double> -LOG_REACH, ratio)))
        return ratio == ratio
    top = -INFINITY
    for c in range(classes):
        logs[c] = logs[c] if seen[c] > 0 else -INFINITY
    for c in range(classes):
        top = max(top, logs[c])
    for c in range(classes):
        odds[c] *= rough_exp(max(<double> -LOG_REACH, logs[c] - top))
    return -INFINITY < top < INFINITY


cdef inline bint weigh_categories(Pool pool, int32_t block, const Sight* sight, Workspace room,
                                  Py_ssize_t classes) noexcept nogil:
    """Multiply by P(class | token) / P(class), up to a factor that all classes share.

    Returns whether any of the product has moved into `logs`.
    """
    cdef double* odds = room.odds
    cdef double* logs = room.logs
    cdef double* rarity = room.rarity
    cdef Cells cells = cells_of(pool, block)
    cdef const double* seen = seen_by(pool, block)
    cdef const double* tally
    cdef double weight = pool.blocks[block].weight, bound = 1
    cdef bint has_logs = False
    cdef Py_ssize_t c, i
    for c in range(classes):
        rarity[c] = weight / seen[c] if seen[c] > 0 else 0
    for i in range(sight.tokens):
        tally = cells.tallies + sight.tallies[i]
        for c in range(classes):
            odds[c] *= tally[c] * rarity[c] + PSEUDO_ROWS
        bound *= weight + PSEUDO_ROWS
        if unlikely(bound > 1e100):
            for c in range(classes):
                logs[c], odds[c] = logs[c] + log(odds[c]), 1
            bound, has_logs = 1, True
    return has_logs
