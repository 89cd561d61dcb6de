"""Split criteria, and splits by category."""

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.tree.features cimport SET
from _streamcore.tree.pool cimport (
    BY_CATEGORY, MAX_BRANCHES, Cells, cell_code, cells_of, find_tally, picks_of, seen_by,
    weight_of,
)

# A category gets a branch only with this share of the leaf's weight, so that ids do not shatter it.
cdef double MIN_SHARE = 0.005


cdef struct Category:
    uint64_t code
    double weight
    const double* tally


cdef double impurity(Criterion criterion, const double* tally, Py_ssize_t width) noexcept nogil:
    cdef double total = 0, terms = 0
    cdef Py_ssize_t c
    if criterion == VARIANCE:
        return -tally[1] * (tally[1] / tally[0]) if tally[0] > 1e-9 else 0
    for c in range(width):
        total += tally[c]
        terms += impurity_term(criterion, tally[c])
    return impurity_from(criterion, total, terms)


cdef void enter(Contest* contest, const Candidate* candidate) noexcept nogil:
    if candidate.merit > contest.best.merit or candidate.merit == contest.best.merit > 0 and (
        contest.features[candidate.test.slot].key < contest.features[contest.best.test.slot].key
    ):
        contest.second = contest.best.merit
        contest.best = candidate[0]
    elif candidate.merit > contest.second:
        contest.second = candidate.merit


cdef inline void take_out(Pool pool, double* rest, const double* part) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(pool.shape.width):
        rest[c] -= part[c]
        if pool.by_class:
            rest[c] = max(rest[c], 0)


cdef double merit_of(const Contest* contest, Pool pool, int32_t block, const Category* categories,
                     Py_ssize_t count) noexcept nogil:
    """Of a branch for each of these categories and one for the rest.

    Branches beyond two are charged what they gain by chance, or many values would always win.
    """
    cdef double rest[MAX_OUTPUTS]
    cdef Py_ssize_t i, width = pool.shape.width
    memcpy(rest, seen_by(pool, block), width * sizeof(double))
    cdef double gain = impurity(contest.criterion, rest, width)
    for i in range(count):
        gain -= impurity(contest.criterion, categories[i].tally, width)
        take_out(pool, rest, categories[i].tally)
    gain -= impurity(contest.criterion, rest, width) + (count - 1) * contest.chance
    return gain / pool.blocks[block].weight


cdef void choose_categories(const Contest* contest, Pool pool, int32_t block, Category* categories,
                            Py_ssize_t count, Candidate* best) noexcept nogil:
    """The better of the commonest categories each apart, and of one against the rest."""
    cdef Py_ssize_t i, j, taken = min(count, MAX_BRANCHES - 1)
    cdef double merit
    for i in range(count):
        merit = merit_of(contest, pool, block, &categories[i], 1)
        if merit > best.merit:
            best.merit, best.test.branches = merit, 2
            best.test.keys[1] = <uint32_t> categories[i].code
    # The tokens of a set overlap, so their tallies do not divide the rows.
    if count < 2 or pool.features.features[best.test.slot].kind == SET:
        return
    for i in range(taken):
        for j in range(i + 1, count):
            if categories[j].weight > categories[i].weight:
                categories[i], categories[j] = categories[j], categories[i]
    merit = merit_of(contest, pool, block, categories, taken)
    if merit > best.merit:
        best.merit, best.test.branches = merit, taken + 1
        for i in range(taken):
            best.test.keys[i + 1] = <uint32_t> categories[i].code


cdef int enter_categories(Contest* contest, Pool pool, int32_t block) except -1 nogil:
    cdef Py_ssize_t i, pick, cell, first = 0, end, count = 0
    cdef double floor = MIN_SHARE * pool.blocks[block].weight
    cdef Candidate candidate
    if pool.blocks[block].categories == 0:
        return 0
    cdef size_t room = pool.blocks[block].categories + 1
    cdef Category* common = <Category*> malloc(room * sizeof(Category))
    if common == NULL:
        raise MemoryError
    for cell in range(block * pool.shape.cells, (block + 1) * pool.shape.cells):
        common[count].code = pool.cell_codes[cell]
        common[count].tally = pool.cell_tallies + cell * pool.shape.width
        common[count].weight = weight_of(pool, common[count].tally)
        count += (common[count].code != 0) & (common[count].weight > floor)
    for pick in range(pool.blocks[block].numbers, pool.blocks[block].picks):
        memset(&candidate, 0, sizeof(Candidate))
        candidate.test.kind, candidate.test.slot = BY_CATEGORY, picks_of(pool, block)[pick].slot
        end = first
        for i in range(first, count):
            if common[i].code >> 32 == cell_code(candidate.test.slot, 0) >> 32:
                common[end], common[i] = common[i], common[end]
                end += 1
        choose_categories(contest, pool, block, common + first, end - first, &candidate)
        enter(contest, &candidate)
        first = end
    free(common)
    return 0


cdef void category_tally(Pool pool, int32_t block, const Test* test, int32_t branch,
                         double* tally) noexcept nogil:
    cdef Py_ssize_t i, width = pool.shape.width
    cdef Cells cells = cells_of(pool, block)
    cdef const double* part
    memcpy(tally, seen_by(pool, block), width * sizeof(double))
    for i in range(1, test.branches):
        part = find_tally(&cells, cell_code(test.slot, test.keys[i]))
        if branch == 0:
            take_out(pool, tally, part)
        elif branch == i:
            memcpy(tally, part, width * sizeof(double))
