"""The numbering of features as they appear."""

cimport cython
from libc.math cimport fabs
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memcmp, memcpy, memset

from _streamcore.core.state cimport data_of
from _streamcore.dense.algebra cimport LANES, all_within

import numpy as np

from _streamcore.core.batch import BadRow

# Leaves room for a weighted sum of products of squares.
cdef double LARGEST = 1e50
# In a sum of squares, a value JUMP times all earlier ones rounds every one of them away.
# Magnitudes up to ORDINARY count as ORDINARY, so most rows need no record of them.
cdef double JUMP = 1e8


cdef Py_ssize_t width_for(Coordinates self, Py_ssize_t size) noexcept nogil:
    """Growth is geometric. Dense vectors pay for all their room, so theirs is an eighth at most."""
    cdef Py_ssize_t step = LANES, steps = 16 if self.limit <= MAX_DENSE else 1
    while steps * step < size:
        step *= 2
    return max(size + step - 1, step) // step * step


cdef int check_size(double value, const char* what) except -1 nogil:
    if fabs(value) > LARGEST:
        with gil:
            raise BadRow(f"this model takes a {what.decode()} within ±{LARGEST:g}, not {value:g}")
    return 0


cdef int is_large(double value) except -1 nogil:
    check_size(value, "value")
    return fabs(value) > ORDINARY


cdef int by_key(const void* a, const void* b) noexcept nogil:
    cdef uint32_t left = (<const uint32_t*> a)[0], right = (<const uint32_t*> b)[0]
    return (left > right) - (left < right)


cdef inline void sort_keys(uint32_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, n):
        if keys[i] < keys[i - 1]:  # The rows of arrays and of most matrices are sorted already.
            qsort(keys, n, sizeof(uint32_t), by_key)
            return


cdef inline bint counts(Coordinates self, const Row* row, Py_ssize_t i) noexcept nogil:
    if self.numbers_only and row.keys[i] != row.fields[i]:
        return False
    return row.values[i] != 0 and (self.keeps_missing or row.values[i] == row.values[i])


cdef inline double reach(Coordinates self, Py_ssize_t place) noexcept nogil:
    return max(self.largest[place], <double> ORDINARY)


cdef Py_ssize_t new_keys(Coordinates self, const Row* row, uint32_t** keys) except -1 nogil:
    """The row's distinct unknown keys, in order. The caller frees them."""
    cdef Py_ssize_t i, found = 0, distinct = 0
    cdef uint32_t* fresh = <uint32_t*> malloc((row.size + 1) * sizeof(uint32_t))
    if fresh == NULL:
        raise MemoryError
    for i in range(row.size):
        fresh[found] = row.keys[i]
        found += counts(self, row, i) & (place_of(self, row.keys[i]) < 0)
    sort_keys(fresh, found)
    for i in range(found):
        if i == 0 or fresh[i] != fresh[distinct - 1]:
            fresh[distinct] = fresh[i]
            distinct += 1
    keys[0] = fresh
    return distinct


@cython.final
cdef class Coordinates(Stateful):
    def __init__(self, Py_ssize_t limit, bint numbers_only=False, bint keeps_missing=False):
        self.limit, self.numbers_only, self.keeps_missing = limit, numbers_only, keeps_missing
        self.arrays = {
            "keys": np.zeros(LANES, np.uint32),
            "largest": np.zeros(LANES),
            "size": np.zeros(1, np.int64),
        }
        self.bind()

    cpdef bind(self):
        cdef Py_ssize_t i
        self.stored_size = <int64_t*> self.view("size", np.int64, (1,))
        if not 0 <= self.stored_size[0] <= self.limit:
            raise ValueError("the number of features is out of range")
        self.size, self.width = self.stored_size[0], width_for(self, self.stored_size[0])
        self.keys = <uint32_t*> self.view("keys", np.uint32, (self.width,))
        self.largest = <double*> self.view("largest", np.float64, (self.width,))
        self.index()
        for i in range(self.size):
            if place_of(self, self.keys[i]) != i:
                raise ValueError("a feature has two coordinates")

    def index(self):
        cdef Py_ssize_t i
        bits = int(2 * self.width - 1).bit_length()
        self.slot_memory = np.full((1 << bits, 2), -1, np.int32)
        self.slots, self.shift = <Slot*> data_of(self.slot_memory), 32 - bits
        for i in range(self.size):
            slot_of(self, self.keys[i])[0] = Slot(self.keys[i], i)

    def places(self, keys):
        """The coordinate of each key, or -1."""
        return np.array([place_of(self, key) for key in keys], np.intp)

    def joined(self, Coordinates other not None):
        """Coordinates that number these features as now, and then the other's new ones."""
        cdef Coordinates both = Coordinates(self.limit, self.numbers_only, self.keeps_missing)
        theirs = other.known_keys()
        keys = np.append(self.known_keys(), theirs[self.places(theirs) < 0])
        if len(keys) > self.limit:
            raise ValueError(
                f"together they have {len(keys):,} features, over the limit of {self.limit:,}"
            )
        both.arrays.update(keys=keys, size=np.array([len(keys)], np.int64))
        for name in "keys", "largest":
            both.resize(name, width_for(self, len(keys)))
        both.bind()
        largest = both.arrays["largest"]
        largest[:self.size] = self.arrays["largest"][:self.size]
        np.maximum.at(largest, both.places(theirs), other.arrays["largest"][:other.size])
        return both

    def known_keys(self):
        return self.arrays["keys"][:self.size]

    cdef bint is_in_order(self, const Row* row) noexcept nogil:
        return (
            row.size == self.size and memcmp(row.keys, self.keys, row.size * sizeof(uint32_t)) == 0
        )

    cdef int spread(self, const Row* row, double* x) except -1 nogil:
        cdef Py_ssize_t i, place
        cdef double value
        cdef bint notable = False
        if self.is_in_order(row) and all_within(row.values, row.size, ORDINARY):
            for i in range(self.width - LANES if self.width <= 64 else row.size, self.width):
                x[i] = 0
            for i in range(row.size):
                x[i] = row.values[i] + 0.0  # Turns -0 into the 0 that a sparse row gives.
            return False
        memset(x, 0, self.width * sizeof(double))
        for i in range(row.size):
            if not counts(self, row, i):
                continue
            value, place = row.values[i], place_of(self, row.keys[i])
            if fabs(value) > ORDINARY:
                notable |= is_large(value)
            if place < 0:
                notable = True
            else:
                x[place] += value
        return notable

    cdef int vet(self, const Row* row) except -1 nogil:
        cdef uint32_t* fresh
        cdef Py_ssize_t i, place, total = self.size + row.size
        if total > self.limit:
            total = self.size + new_keys(self, row, &fresh)
            free(fresh)
        if total > self.limit:
            with gil:
                raise BadRow(
                    f"this row would make {total:,} features, but the model takes at most "
                    f"{self.limit:,}, and each category counts as one; drop columns, or use a "
                    "hashed linear model"
                )
        for i in range(row.size):
            if fabs(row.values[i]) > ORDINARY and counts(self, row, i):
                check_size(row.values[i], "value")
                place = place_of(self, row.keys[i])
                if place >= 0 and fabs(row.values[i]) > JUMP * reach(self, place):
                    with gil:
                        raise BadRow(
                            f"the value {row.values[i]:g} is over {JUMP:g} times any that its "
                            "feature has had, and would erase what the model has learned"
                        )
        return 0

    cdef Py_ssize_t admit(self, const Row* row) except -1 nogil:
        cdef uint32_t* fresh
        cdef Py_ssize_t i, place, width, added = new_keys(self, row, &fresh)
        try:
            if self.size + added > self.width:
                with gil:
                    width = width_for(self, self.size + added)
                    self.resize("keys", width)
                    self.resize("largest", width)
                    self.width = width
                    self.keys = <uint32_t*> data_of(self.arrays["keys"])
                    self.largest = <double*> data_of(self.arrays["largest"])
                    self.index()
            memcpy(self.keys + self.size, fresh, added * sizeof(uint32_t))
        finally:
            free(fresh)
        for place in range(self.size, self.size + added):
            slot_of(self, self.keys[place])[0] = Slot(self.keys[place], place)
        self.size = self.stored_size[0] = self.size + added
        for i in range(row.size):
            if fabs(row.values[i]) > ORDINARY and counts(self, row, i):
                place = place_of(self, row.keys[i])
                self.largest[place] = max(self.largest[place], fabs(row.values[i]))
        return added
