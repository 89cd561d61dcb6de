"""From a row's keys to slots of a table, with crosses."""

from libc.math cimport fabs
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memset

from _streamcore.core.intrinsics cimport (
    avx2_void, baseline_void, likely, outlined_void, unlikely, use_avx2,
)
from _streamcore.core.random cimport scramble
from _streamcore.core.state cimport data_of

import re

import numpy as np

from _streamcore.core.batch import BadRow

cdef bint AVX2 = use_avx2()

cdef enum:
    BLOCK = 8
    MAX_PATTERNS = 64
    FIELD_TABLE = 1 << 17
    MAX_CROSSED_FIELDS = FIELD_TABLE // 2
    SEEN_PER_FEATURE = 32  # sparse enough that a probe rarely meets another slot


# An entry that takes part in crosses, or the product of those chosen so far.
cdef struct Factor:
    uint64_t matches
    uint32_t key
    uint32_t rank  # among the endings
    double value


cdef struct Choice:
    Cross* cross
    Factor* factors
    Py_ssize_t factor_count
    # The factors that can be the cross's last part, side by side so that their loop vectorises.
    uint32_t* ending_keys
    double* ending_values
    Py_ssize_t ending_count
    Py_ssize_t chosen[MAX_ORDER]
    bint overlapping  # whether some entry fits two different patterns of the cross
    uint32_t mask


def pattern_matches(str pattern, str name):
    """Whole names, in any letter case; * stands for any text and ? for one character."""
    wildcards = {"*": ".*", "?": "."}
    expression = "".join([wildcards.get(c) or re.escape(c) for c in re.sub(r"\*+", "*", pattern)])
    return re.fullmatch(expression, name.strip(), re.IGNORECASE | re.DOTALL) is not None


cdef class Hasher:
    """`crosses` is a list of lists of patterns."""

    def __init__(self, int bits, crosses=()):
        self.mask, self.merges = (1ULL << bits) - 1, True
        distinct = sorted({tuple(sorted([p.casefold() for p in cross])) for cross in crosses})
        self.patterns = sorted({pattern for cross in distinct for pattern in cross})
        if len(self.patterns) > MAX_PATTERNS:
            raise ValueError(f"crosses may use at most {MAX_PATTERNS} names; use wildcards")
        if any([len(cross) > MAX_ORDER for cross in distinct]):
            raise ValueError(f"a cross may have at most {MAX_ORDER} parts")
        self.distinct, self.cross_count = distinct, len(distinct)
        if not distinct:
            return
        self.buffers = (
            np.zeros(self.cross_count * sizeof(Cross), np.uint8),
            np.zeros(FIELD_TABLE, np.uint32),
            np.zeros(FIELD_TABLE, np.uint64),
        )
        self.crosses = <Cross*> data_of(self.buffers[0])
        self.known_fields = <uint32_t*> data_of(self.buffers[1])
        self.field_matches = <uint64_t*> data_of(self.buffers[2])
        for i, cross in enumerate(distinct):
            self.crosses[i].order = len(cross)
            for j, pattern in enumerate(cross):
                self.crosses[i].patterns[j] = self.patterns.index(pattern)
        for pattern in self.patterns:
            if pattern == "*":
                self.match_all = 1ULL << <int> self.patterns.index(pattern)
                memset(self.may_match, True, sizeof(self.may_match))
            elif pattern.isdecimal() and int(pattern) < 2**32:
                self.meet_field(pattern, int(pattern))  # A position is its own field.

    def copy(self):
        """One that knows the same fields so far, and prefetches from no table."""
        cdef Hasher twin = Hasher(int(self.mask).bit_length(), self.distinct)
        twin.merges, twin.field_count = self.merges, self.field_count
        twin.may_match = self.may_match
        for mine, theirs in zip(self.buffers or (), twin.buffers or ()):
            theirs[:] = mine
        return twin

    cpdef meet_field(self, str name, uint32_t field):
        cdef uint64_t matches = 0
        cdef int bit
        for bit, pattern in enumerate(self.patterns):
            if pattern != "*" and pattern_matches(pattern, name.casefold()):
                matches |= 1ULL << bit
        if not matches:
            return
        cdef Py_ssize_t place = self.place_of(field)
        if not self.field_matches[place]:
            if self.field_count == MAX_CROSSED_FIELDS:
                raise ValueError(f"crosses may cover at most {MAX_CROSSED_FIELDS:,} columns")
            self.field_count += 1
        self.known_fields[place], self.may_match[field & 1023] = field, True
        self.field_matches[place] |= matches

    cdef Py_ssize_t place_of(self, uint32_t field) noexcept nogil:
        cdef Py_ssize_t place = field & (FIELD_TABLE - 1)
        while self.field_matches[place] and self.known_fields[place] != field:
            place = (place + 1) & (FIELD_TABLE - 1)
        return place

    cdef int expand(self, const Row* row, Features* features) except -1 nogil:
        if features.is_given:
            return 0
        features.size = 0
        if self.cross_count:
            self.add_crosses(row, features)
        make_room(features, features.size + row.size)
        if AVX2:
            finish_with_avx2(row, self.mask, self.merges, features)
        else:
            finish_without_avx2(row, self.mask, self.merges, features)
        return 0

    cdef int add_crosses(self, const Row* row, Features* features) except -1 nogil:
        cdef Py_ssize_t room = row.size + BLOCK
        cdef Factor* factors = <Factor*> malloc(room * (sizeof(Factor) + 2 * sizeof(double)))
        if factors == NULL:
            raise MemoryError
        cdef Choice choice
        cdef Py_ssize_t i, j, count = 0
        cdef uint64_t wanted, fitting, present = 0
        for i in range(row.size):
            if not self.may_match[row.fields[i] & 1023]:
                continue
            factors[count].matches = self.field_matches[self.place_of(row.fields[i])]
            factors[count].matches |= self.match_all
            factors[count].key = <uint32_t> scramble(row.keys[i] + 1ULL)
            factors[count].value = row.values[i]
            if factors[count].matches and fabs(row.values[i]) > 0:
                present |= factors[count].matches
                count += 1
        choice.factors, choice.factor_count, choice.mask = factors, count, self.mask
        choice.ending_values = <double*> (factors + room)
        choice.ending_keys = <uint32_t*> (choice.ending_values + room)
        try:
            for i in range(self.cross_count):
                choice.cross, choice.overlapping, wanted = &self.crosses[i], False, 0
                for j in range(choice.cross.order):
                    wanted |= 1ULL << choice.cross.patterns[j]
                for j in range(count):
                    fitting = factors[j].matches & wanted
                    choice.overlapping |= fitting & (fitting - 1) != 0
                if present & wanted == wanted:
                    list_endings(&choice, 0, False)
                    choose(&choice, 0, 0, 1, features)
        finally:
            free(factors)
        # No earlier row could foretell these slots.
        if self.table != NULL:
            warm(self, features.slots, features.size)
        return 0


cdef int choose(Choice* choice, int depth, uint32_t key, double value,
                Features* features) except -1 nogil:
    """Add every set of distinct entries that fits the cross's patterns from `depth` on.

    Keys are added up, so a crossed key does not depend on the order of its parts.
    """
    cdef const int* patterns = choice.cross.patterns
    cdef const Factor* factors = choice.factors
    cdef bint repeats = depth > 0 and patterns[depth] == patterns[depth - 1]
    cdef Py_ssize_t i, first = choice.chosen[depth - 1] + 1 if repeats else 0
    if depth + 1 < choice.cross.order:
        for i in range(first, choice.factor_count):
            if fits(choice, depth, i, choice.overlapping):
                choice.chosen[depth] = i
                choose(choice, depth + 1, key + factors[i].key, value * factors[i].value, features)
        return 0
    if choice.overlapping:
        list_endings(choice, first, True)
    first = factors[first - 1].rank + 1 if repeats and not choice.overlapping else 0
    make_room(features, features.size + choice.ending_count - first + BLOCK)
    if AVX2:
        append_with_avx2(choice, first, key, value, features)
    else:
        append_without_avx2(choice, first, key, value, features)
    return 0


cdef inline bint fits(const Choice* choice, int depth, Py_ssize_t entry,
                      bint checks_others) noexcept nogil:
    return choice.factors[entry].matches >> choice.cross.patterns[depth] & 1 and not (
        checks_others and chosen_otherwise(choice, depth, entry)
    )


cdef inline void list_endings(Choice* choice, Py_ssize_t first, bint checks_others) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(first, choice.factor_count):
        choice.factors[i].rank = count
        choice.ending_keys[count] = choice.factors[i].key
        choice.ending_values[count] = choice.factors[i].value
        count += fits(choice, choice.cross.order - 1, i, checks_others)
    choice.ending_count = count
    for i in range(count, count + BLOCK):
        choice.ending_keys[i], choice.ending_values[i] = 0, 0


cdef inline void append(const Choice* choice, Py_ssize_t first, uint32_t key, double value,
                        Features* features) noexcept nogil:
    """The products with the endings from `first` on. Writes whole blocks, and so past the end."""
    cdef const uint32_t* keys = choice.ending_keys + first
    cdef const double* values = choice.ending_values + first
    cdef uint32_t* slots = features.slots + features.size
    cdef double* products = features.values + features.size
    cdef Py_ssize_t block, i, count = choice.ending_count - first
    cdef uint32_t mask = choice.mask
    cdef uint32_t crossed[BLOCK]
    cdef double scaled[BLOCK]
    features.size += count
    for block in range((count + BLOCK - 1) // BLOCK):
        for i in range(BLOCK):
            crossed[i] = (key + keys[BLOCK * block + i]) * 0x9E3779B1U
            scaled[i] = value * values[BLOCK * block + i]
        for i in range(BLOCK):
            slots[BLOCK * block + i] = (crossed[i] ^ (crossed[i] >> 15)) & mask
        for i in range(BLOCK):
            products[BLOCK * block + i] = scaled[i]


cdef avx2_void append_with_avx2(const Choice* choice, Py_ssize_t first, uint32_t key, double value,
                                Features* features) noexcept nogil:
    append(choice, first, key, value, features)


cdef baseline_void append_without_avx2(const Choice* choice, Py_ssize_t first, uint32_t key,
                                       double value, Features* features) noexcept nogil:
    append(choice, first, key, value, features)


cdef bint chosen_otherwise(const Choice* choice, int depth, Py_ssize_t entry) noexcept nogil:
    """Whether the entry is taken, or swapping it with an earlier pick gives the same set."""
    cdef const int* patterns = choice.cross.patterns
    cdef Py_ssize_t other
    cdef int earlier
    for earlier in range(depth):
        other = choice.chosen[earlier]
        if other == entry or (
            other > entry
            and choice.factors[other].matches >> patterns[depth] & 1
            and choice.factors[entry].matches >> patterns[earlier] & 1
        ):
            return True
    return False


cdef inline void finish(const Row* row, uint32_t mask, bint merges,
                        Features* features) noexcept nogil:
    """Append the row's own entries, add up those that share a slot, and drop the empty ones."""
    cdef const uint32_t* keys = row.keys
    cdef const double* row_values = row.values
    cdef Py_ssize_t i, kept, crossed = features.size, own = row.size, size = crossed + own
    cdef uint32_t* slots = features.slots
    cdef double* values = features.values
    cdef uint64_t gaps = 0
    for i in range(crossed):
        gaps |= unusual_bit(values[i])
    # One loop for all three, since each loop's end is a mispredicted branch when sizes vary.
    for i in range(own):
        slots[crossed + i], values[crossed + i] = keys[i] & mask, row_values[i]
        gaps |= unusual_bit(row_values[i])

    # The columns of a matrix mostly come in order, and then none can share a slot.
    if merges and row.keys == row.fields and not crossed:
        merges = not ascending(slots, size)
    if unlikely(features.base >> 31):
        forget_seen(features)
    cdef uint32_t* seen = features.seen
    cdef uint32_t base = features.base, seen_mask = features.seen_mask
    for i in range(size * merges):
        if likely(seen[slots[i] & seen_mask] < base):
            seen[slots[i] & seen_mask] = base + i
        else:
            settle_collision(features, i)
            gaps |= unusual_bit(values[i])
    features.base += size

    features.size, features.moderate = size, not gaps >> 63
    if unlikely(gaps >> 63):
        kept = 0
        for i in range(size):
            slots[kept], values[kept] = slots[i], values[i]
            kept += fabs(values[kept]) > 0
        features.size = kept
    for i in range(LANES):
        values[features.size + i] = 0


cdef inline bint ascending(const uint32_t* slots, Py_ssize_t size) noexcept nogil:
    cdef uint32_t falls = 0
    cdef Py_ssize_t i
    for i in range(1, size):
        falls |= slots[i] - slots[i - 1] - 1
    return not falls >> 31


cdef avx2_void finish_with_avx2(const Row* row, uint32_t mask, bint merges,
                                Features* features) noexcept nogil:
    finish(row, mask, merges, features)


cdef baseline_void finish_without_avx2(const Row* row, uint32_t mask, bint merges,
                                       Features* features) noexcept nogil:
    finish(row, mask, merges, features)


cdef outlined_void settle_collision(Features* features, Py_ssize_t i) noexcept nogil:
    """Give entry i another place in `seen`, or move its value to an earlier one with its slot."""
    cdef uint32_t* seen = features.seen
    cdef uint32_t slot = features.slots[i], base = features.base, place = slot & features.seen_mask
    cdef double* first
    while seen[place] >= base and features.slots[seen[place] - base] != slot:
        # An odd step that depends on the slot keeps positions 2^k apart from piling up.
        place = (place + ((slot * 0x9E3779B1U) >> 5 | 1)) & features.seen_mask
    if seen[place] < base:
        seen[place] = base + i
    elif features.values[i] == features.values[i]:
        first = &features.values[seen[place] - base]
        first[0] = features.values[i] + (first[0] if first[0] == first[0] else 0)
        features.values[i] = 0


cdef inline int make_room(Features* features, Py_ssize_t size) except -1 nogil:
    return 0 if likely(size < features.capacity) else reserve(features, size)


cdef int reserve(Features* features, Py_ssize_t size) except -1 nogil:
    if size < features.capacity:
        return 0
    if size > MAX_FEATURES:
        with gil:
            raise BadRow(f"the row has more than {MAX_FEATURES:,} features, crosses included")
    cdef Py_ssize_t capacity = 16
    while capacity <= size:
        capacity *= 2
    cdef Py_ssize_t room = capacity + LANES
    cdef Py_ssize_t seen = min(capacity * SEEN_PER_FEATURE, 4 * MAX_FEATURES)
    enlarge(<void**> &features.slots, room * sizeof(uint32_t))
    enlarge(<void**> &features.values, room * sizeof(double))
    enlarge(<void**> &features.work, room * WORK_PER_FEATURE * sizeof(double))
    enlarge(<void**> &features.seen, seen * sizeof(uint32_t))
    features.capacity, features.seen_mask = capacity, seen - 1
    forget_seen(features)
    return 0


cdef int enlarge(void** memory, size_t size) except -1 nogil:
    cdef void* larger = realloc(memory[0], size)
    if larger == NULL:
        raise MemoryError
    memory[0] = larger
    return 0


cdef inline void forget_seen(Features* features) noexcept nogil:
    memset(features.seen, 0, (features.seen_mask + 1ULL) * sizeof(uint32_t))
    features.base = 1


cdef void release(Features* features) noexcept nogil:
    free(features.slots)
    free(features.values)
    free(features.work)
    free(features.seen)
