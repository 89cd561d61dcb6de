"""From a row's keys to slots of a table, with crosses."""

from libc.math cimport fabs
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memset

from _streamcore.core.intrinsics cimport (
    avx2_void, baseline_void, likely, outlined_void, prefetch, unlikely, use_avx2,
)
from _streamcore.core.random cimport scramble
from _streamcore.core.state cimport data_of

import re

import numpy as np

from _streamcore.core.batch import BadRow

cdef bint AVX2 = use_avx2()

cdef enum:
    MAX_PATTERNS = 64
    FIELD_TABLE = 1 << 17
    MAX_CROSSED_FIELDS = FIELD_TABLE // 2
    SEEN_PER_FEATURE = 32  # sparse enough that a probe rarely meets another slot


# An entry that takes part in crosses, or the product of those chosen so far.
cdef struct Factor:
    uint64_t matches
    uint32_t key
    double value


cdef struct Choice:
    Cross* cross
    const Factor* factors
    Py_ssize_t factor_count
    Py_ssize_t chosen[MAX_ORDER]
    bint overlapping  # whether some entry fits two different patterns of the cross
    uint32_t mask
    const char* table
    Py_ssize_t bytes_per_slot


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
        self.cross_count = len(distinct)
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
            elif pattern.isdecimal() and int(pattern) < 2**32:
                self.meet_field(pattern, int(pattern))  # A position is its own field.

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
        self.known_fields[place] = field
        self.field_matches[place] |= matches

    cdef Py_ssize_t place_of(self, uint32_t field) noexcept nogil:
        cdef Py_ssize_t place = field & (FIELD_TABLE - 1)
        while self.field_matches[place] and self.known_fields[place] != field:
            place = (place + 1) & (FIELD_TABLE - 1)
        return place

    cdef int expand(self, const Row* row, Features* features) except -1 nogil:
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
        cdef Factor* factors = <Factor*> malloc((row.size + 1) * sizeof(Factor))
        if factors == NULL:
            raise MemoryError
        cdef Choice choice
        cdef Py_ssize_t i, j, count = 0
        cdef uint64_t wanted, fitting, present = 0
        for i in range(row.size):
            factors[count].matches = self.field_matches[self.place_of(row.fields[i])]
            factors[count].matches |= self.match_all
            factors[count].key = <uint32_t> scramble(row.keys[i] + 1ULL)
            factors[count].value = row.values[i]
            if factors[count].matches and fabs(row.values[i]) > 0:
                present |= factors[count].matches
                count += 1
        choice.factors, choice.factor_count, choice.mask = factors, count, self.mask
        choice.table, choice.bytes_per_slot = self.table, self.bytes_per_slot
        try:
            for i in range(self.cross_count):
                choice.cross, choice.overlapping, wanted = &self.crosses[i], False, 0
                for j in range(choice.cross.order):
                    wanted |= 1ULL << choice.cross.patterns[j]
                for j in range(count):
                    fitting = factors[j].matches & wanted
                    choice.overlapping |= fitting & (fitting - 1) != 0
                if present & wanted == wanted:
                    choose(&choice, 0, 0, 1, features)
        finally:
            free(factors)
        return 0


cdef int choose(Choice* choice, int depth, uint32_t key, double value,
                Features* features) except -1 nogil:
    """Add every set of distinct entries that fits the cross's patterns from `depth` on.

    Keys are added up, so a crossed key does not depend on the order of its parts.
    """
    cdef const int* patterns = choice.cross.patterns
    cdef const Factor* factors = choice.factors
    cdef bint last = depth + 1 == choice.cross.order
    cdef bint repeats = depth > 0 and patterns[depth] == patterns[depth - 1]
    cdef Py_ssize_t i, first = choice.chosen[depth - 1] + 1 if repeats else 0
    cdef uint32_t crossed
    if last:
        make_room(features, features.size + choice.factor_count - first)
    cdef Py_ssize_t size = features.size
    for i in range(first, choice.factor_count):
        if not factors[i].matches >> patterns[depth] & 1:
            continue
        if choice.overlapping and chosen_otherwise(choice, depth, i):
            continue
        if last:
            crossed = (key + factors[i].key) * 0x9E3779B1U
            features.slots[size] = (crossed ^ (crossed >> 15)) & choice.mask
            features.values[size] = value * factors[i].value
            # No earlier row could foretell this slot.
            prefetch(choice.table + features.slots[size] * choice.bytes_per_slot)
            size += 1
        else:
            choice.chosen[depth] = i
            choose(choice, depth + 1, key + factors[i].key, value * factors[i].value, features)
    if last:
        features.size = size
    return 0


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
