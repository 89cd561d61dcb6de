# Trees read a row as one value per slot. A feature gets its slot when it first has a value other
# than 0, so dense and sparse rows build the same tree.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from _streamcore.core.bounds cimport tamed
from _streamcore.core.batch cimport Row
from _streamcore.core.hashing cimport bits_of
from _streamcore.core.intrinsics cimport likely, unlikely
from _streamcore.core.state cimport Stateful

cdef enum:
    MAX_FEATURES = 16384
    LANES = 4  # Numbers are worked on in groups of this many.
    MAX_TOKENS = 256  # Of one field in one row; the rest are not read.

cdef enum FeatureKind:
    NUMERIC
    VALUED       # A token that has had a value other than 1, and is a number ever since.
    CATEGORICAL
    SET          # A field that has had several tokens in one row.

cdef struct Feature:
    uint32_t key
    uint32_t kind

cdef struct Place:
    uint64_t code  # 0 if the place is empty.
    Py_ssize_t slot

cdef struct Example:
    double* x  # By slot: a number, or the key of a field's first token. 0 if absent.
    const Feature* features
    const Row* row
    Py_ssize_t tokens
    bint has_sets  # Whether `row` has tokens that are not in `x`.
    bint is_novel  # Whether `extended` would differ from the table.


cdef class FeatureMap(Stateful):
    cdef readonly Py_ssize_t count
    cdef Feature* features
    cdef bint has_valued, all_numeric, all_categorical
    cdef const uint32_t* keys   # By slot, side by side.
    cdef const int64_t* by_key  # The slots in an order that is the same for any order of columns.
    cdef Place* places
    cdef size_t mask
    cdef tuple derived  # Owns `keys`, `by_key` and `places`.
    cdef dict met

    # The table with this row's features added. Changes nothing; raises BadRow past the limit.
    cdef object extended(self, const Row* row)
    cdef int adopt(self, object table) except -1


cdef inline size_t spread(uint64_t code) noexcept nogil:
    return (code * 0x9E3779B97F4A7C15ULL) >> 40


cdef inline uint64_t code_of(uint32_t key, bint categorical) noexcept nogil:
    return (<uint64_t> key << 2) + 1 + categorical


cdef inline Place* place_of(Place* places, size_t mask, uint64_t code) noexcept nogil:
    cdef size_t at = spread(code) & mask
    while unlikely(places[at].code != code) and places[at].code:
        at = (at + 1) & mask
    return &places[at]


cdef inline bint is_number(FeatureMap self, const Row* row, Py_ssize_t i) noexcept nogil:
    return (
        row.keys[i] == row.fields[i] or row.values[i] != 1
        or self.has_valued and place_of(self.places, self.mask, code_of(row.keys[i], False)).code
    )


cdef inline bint copy_in_order(FeatureMap self, const Row* row, double* x) noexcept nogil:
    """Needs no look-ups for a table's row: one entry per slot, in order, and all of one kind."""
    cdef const uint32_t* keys = row.keys
    cdef const uint32_t* fields = row.fields
    cdef const uint32_t* known = self.keys
    cdef const double* values = row.values
    cdef uint32_t differs = 0
    cdef uint64_t odd_values = 0
    cdef Py_ssize_t i, size = row.size
    if size != self.count:
        return False
    if self.all_numeric:
        for i in range(size):
            differs |= (keys[i] ^ known[i]) | (keys[i] ^ fields[i])
        for i in range(size):
            x[i] = tamed(0.0 + values[i])
    elif self.all_categorical:
        for i in range(size):
            differs |= (fields[i] ^ known[i]) | (keys[i] == fields[i])
        for i in range(size):
            odd_values |= bits_of(values[i]) ^ bits_of(1)
            x[i] = keys[i]
    else:
        return False
    return not (differs | odd_values)


cdef inline void encode(FeatureMap self, const Row* row, double* x,
                        Example* example) noexcept nogil:
    """Features without a slot are left out. `x` gets LANES zeros after the last slot."""
    cdef const Place* place
    cdef Py_ssize_t i, tokens = 0
    cdef bint is_novel = False, has_sets = False
    example.x, example.features, example.row = x, self.features, row
    memset(x + self.count, 0, LANES * sizeof(double))
    if copy_in_order(self, row, x):
        example.tokens = 0 if self.all_numeric else row.size
        example.has_sets = example.is_novel = False
        return
    memset(x, 0, self.count * sizeof(double))
    for i in range(row.size):
        if is_number(self, row, i):
            place = place_of(self.places, self.mask, code_of(row.keys[i], False))
            if likely(place.code != 0):
                x[place.slot] = tamed(x[place.slot] + row.values[i])
            elif row.values[i] != 0:
                is_novel = True
            continue
        place = place_of(self.places, self.mask, code_of(row.fields[i], True))
        tokens += 1
        if unlikely(place.code == 0):
            is_novel = True
        elif likely(x[place.slot] == 0):
            x[place.slot] = row.keys[i]
        else:
            has_sets = True
            is_novel |= self.features[place.slot].kind != SET
    example.tokens, example.has_sets, example.is_novel = tokens, has_sets, is_novel


cdef inline Py_ssize_t tokens_of(const Example* example, int32_t slot,
                                 uint32_t* keys) noexcept nogil:
    """Write the keys of a categorical feature's tokens, and return how many there are."""
    cdef const Row* row = example.row
    cdef Py_ssize_t i, count = 0
    if likely(not example.has_sets):
        keys[0] = <uint32_t> example.x[slot]
        return keys[0] != 0
    for i in range(row.size):
        if (row.fields[i] == example.features[slot].key != row.keys[i] and row.values[i] == 1
                and count < MAX_TOKENS):
            keys[count] = row.keys[i]
            count += 1
    return count
