"""A learner that hands its child every number in units of that number's own spread.

Centring makes a row dense, so only the common numbers are centred: those that at least a quarter
of the first rows have. The others are divided by their root mean square. An entry that has only
ever been 1, such as a category, passes as it is.
"""

from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy, memset

from _streamcore.core.batch cimport Batch, Row
from _streamcore.core.intrinsics cimport likely
from _streamcore.core.learner cimport Learner, Targets
from _streamcore.core.random cimport scramble
from _streamcore.linear.features cimport all_ones
from _streamcore.linear.hashed cimport is_lesson
from _streamcore.linear.measures cimport (
    MAX_COMMON, Columns, Measure, clip_limit, clipped, load_columns, measure, measure_columns,
    score, score_columns, store_columns,
)

import numpy as np

cdef enum:
    PLACES = 1 << 14     # numbers that find no place are only clipped
    PROBES = 8
    TRIAL_ROWS = 32      # these rows decide which numbers are common
    SETTLED_ROWS = 1024  # after these, one row in 16 is measured
    STACK_ENTRIES = 2 * MAX_COMMON
    BLOCK_VALUES = 2 * MAX_COMMON  # of a dense batch, standardised at a time

cdef enum:
    FREE, RARE, COMMON  # COMMON + i stands for the ith common number


cdef struct Place:
    uint32_t key
    uint32_t kind


cdef class StandardisingLearner(Learner):
    cdef Learner inner
    cdef Py_ssize_t most_common
    cdef Place* places
    cdef Measure* rare    # by place
    cdef Measure* common
    cdef uint32_t* common_keys
    cdef uint32_t* common_fields
    cdef uint32_t* valued_tokens  # whether a token has had another value than 1
    cdef uint64_t* rows
    cdef uint32_t* common_count
    cdef bint has_numbers  # whether any place is taken

    def __init__(self, Learner inner not None, bint centre=True):
        self.most_common = MAX_COMMON if centre else 0
        self.inner = self.children["inner"] = inner
        self.reads_names = inner.reads_names
        self.arrays = {
            "places": np.zeros((PLACES, 2), np.uint32),
            "measures": np.zeros((PLACES + MAX_COMMON, sizeof(Measure) // sizeof(double))),
            "common keys": np.zeros((2, MAX_COMMON), np.uint32),
            "valued tokens": np.zeros(1, np.uint32),
            "common count": np.zeros(1, np.uint32),
            "rows": np.zeros(1, np.uint64),
        }
        self.bind()

    cpdef bind(self):
        self.places = <Place*> self.view("places", np.uint32, (PLACES, 2))
        self.rare = <Measure*> self.view(
            "measures", np.float64, (PLACES + MAX_COMMON, sizeof(Measure) // sizeof(double))
        )
        self.common = self.rare + PLACES
        self.common_keys = <uint32_t*> self.view("common keys", np.uint32, (2, MAX_COMMON))
        self.common_fields = self.common_keys + MAX_COMMON
        self.valued_tokens = <uint32_t*> self.view("valued tokens", np.uint32, (1,))
        self.common_count = <uint32_t*> self.view("common count", np.uint32, (1,))
        self.rows = <uint64_t*> self.view("rows", np.uint64, (1,))
        count = self.common_count[0]
        if count > MAX_COMMON or self.arrays["places"][:, 1].max() >= COMMON + count:
            raise ValueError("the list of common numbers is inconsistent")
        self.outputs, self.has_numbers = self.inner.outputs, self.arrays["places"][:, 1].any()

    def to_array(self):
        """A linear child's weights by slot, then its intercept, for the numbers as they come."""
        weights = self.inner.to_array()
        cdef Py_ssize_t place, slots = len(weights) - 1
        cdef Place found
        cdef Measure* m
        for place in range(PLACES):
            found = self.places[place]
            if found.kind != FREE:
                m = &self.rare[place] if found.kind == RARE else &self.common[found.kind - COMMON]
                weights[found.key % slots] *= m.per_unit
                weights[slots] -= weights[found.key % slots] * m.mean
        return weights

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        return forward(self, row, 0, 0, out, NULL)

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        cdef double unused
        return forward(self, row, 0, 0, out, &unused)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        forward(self, row, y, weight, out, NULL)
        self.outputs = self.inner.outputs
        if is_measured(self.rows[0]):
            if row.size == self.common_count[0] and starts_with_common(self, row.keys, row.fields):
                measure_common(self, row.values)
            elif self.has_numbers or not all_ones(row.values, row.size):
                measure_row(self, row)
        self.rows[0] += 1
        if self.rows[0] == TRIAL_ROWS:
            keep_common(self)
        return 0

    cdef void prefetch(self, const Row* row) noexcept nogil:
        self.inner.prefetch(row)

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        if batch.starts != NULL or batch.infos != NULL:
            return Learner.run(self, batch, start, stop, targets, out, stride, done)
        while start < stop and self.rows[0] < TRIAL_ROWS:
            Learner.run(self, batch, start, start + 1, targets, out, stride, done)
            start += 1
            out += stride
        if not 0 < batch.width == self.common_count[0] or not starts_with_common(
            self, batch.keys, batch.fields
        ):
            return Learner.run(self, batch, start, stop, targets, out, stride, done)
        with gil:
            shape = BLOCK_VALUES // batch.width, batch.width
            block = Batch.over(np.empty(shape), batch.buffers["keys"])
            with nogil:
                run_in_blocks(self, batch, <Batch> block, start, stop, targets, out, stride, done)
        return 0


cdef inline bint is_measured(uint64_t row) noexcept nogil:
    """Sampled at random, so that no cycle in the data is met at one phase only."""
    return row < SETTLED_ROWS or scramble(row) & 15 == 0


cdef inline bint starts_with_common(StandardisingLearner self, const uint32_t* keys,
                                    const uint32_t* fields) noexcept nogil:
    cdef size_t size = self.common_count[0] * sizeof(uint32_t)
    return not (memcmp(keys, self.common_keys, size) or memcmp(fields, self.common_fields, size))


cdef int run_in_blocks(StandardisingLearner self, Batch batch, Batch block, Py_ssize_t start,
                       Py_ssize_t stop, const Targets* targets, double* out, Py_ssize_t stride,
                       Py_ssize_t* done) except -1 nogil:
    """`run` for rows of just the common numbers. A block ends at a row that moves the measures."""
    cdef Columns columns
    cdef Targets ahead = targets[0]
    cdef Py_ssize_t i, size, finished, width = batch.width
    cdef uint64_t rows, first_row = self.rows[0]
    cdef bint measures
    load_columns(&columns, self.common, width)
    try:
        while start < stop:
            ahead.labels = targets.labels + start * targets.label_stride
            ahead.weights = targets.weights + start * targets.weight_stride
            size, finished, measures, rows = 0, 0, False, self.rows[0]
            while size < min(block.size, stop - start) and not measures:
                if teaches(&ahead, size):
                    measures = is_measured(rows)
                    rows += 1
                size += 1
            score_columns(&columns, batch.values + start * width, size, block.values)
            try:
                self.inner.run(block, 0, size, &ahead, out, stride, &finished)
            finally:
                for i in range(finished, size):
                    rows -= teaches(&ahead, i)
                if rows != first_row:  # Many threads may be predicting at once.
                    self.rows[0], self.outputs = rows, self.inner.outputs
                done[0] += finished
            start += size
            out += size * stride
            if measures:
                measure_columns(&columns, batch.values + (start - 1) * width)
    finally:
        if self.rows[0] != first_row:
            store_columns(&columns, self.common)
    return 0


cdef inline bint teaches(const Targets* targets, Py_ssize_t i) noexcept nogil:
    return is_lesson(
        targets.labels[i * targets.label_stride], targets.weights[i * targets.weight_stride]
    )


cdef int forward(StandardisingLearner self, const Row* row, double y, double weight, double* out,
                 double* memo) except -1 nogil:
    """Learn the standardised row if it has weight, or else serve it if there is a memo."""
    if not self.has_numbers and all_ones(row.values, row.size):
        return hand_over(self.inner, row, y, weight, out, memo)
    cdef double stack[2 * STACK_ENTRIES]
    cdef Py_ssize_t room = row.size + self.common_count[0]
    cdef double* memory = &stack[0] if room <= STACK_ENTRIES else <double*> malloc(16 * room)
    if memory == NULL:
        raise MemoryError
    cdef uint32_t* keys = <uint32_t*> (memory + room)
    cdef Row scaled
    scaled.keys, scaled.fields, scaled.values = keys, keys + room, memory
    scaled.size = standardise(self, row, keys, keys + room, memory)
    scaled.offset = row.offset
    scaled.upcoming = row.upcoming if scaled.size <= row.size else scaled.keys
    try:
        hand_over(self.inner, &scaled, y, weight, out, memo)
    finally:
        if memory != stack:
            free(memory)
    return 0


cdef inline int hand_over(Learner inner, const Row* row, double y, double weight, double* out,
                          double* memo) except -1 nogil:
    if weight > 0:
        return inner.learn(row, y, weight, out)
    return inner.predict(row, out) if memo == NULL else inner.serve(row, out, memo)


cdef inline Py_ssize_t standardise(StandardisingLearner self, const Row* row, uint32_t* keys,
                                   uint32_t* fields, double* values) noexcept nogil:
    cdef Py_ssize_t i, place, common = self.common_count[0], size = common
    cdef const uint32_t* common_keys = self.common_keys
    cdef Row source = row[0]
    cdef uint32_t key, kind
    cdef double x, clip = clip_limit()
    cdef const Measure* measures = self.common
    cdef size_t key_bytes = common * sizeof(uint32_t)
    # A dense row starts with the common numbers in their order, and needs no search for them.
    cdef bint dense = source.size >= common and starts_with_common(self, source.keys, source.fields)
    memcpy(keys, common_keys, key_bytes)
    memcpy(fields, self.common_fields, key_bytes)
    if dense:
        memcpy(values, source.values, common * sizeof(double))
    else:
        memset(values, 0, common * sizeof(double))
    for i in range(common if dense else 0, source.size):
        key, x = source.keys[i], source.values[i]
        if x != 1 or key == source.fields[i] or self.valued_tokens[0]:
            place = place_of(self.places, key)
            kind = FREE if place < 0 else self.places[place].kind
            if kind >= COMMON:
                values[kind - COMMON] += x
                continue
            if not fabs(x) > 0:
                continue
            if kind == RARE:
                x *= self.rare[place].per_unit
            # A number that has not been measured yet is its own unit.
            x = copysign(1, x) if kind == FREE and place >= 0 else clipped(x, clip)
        keys[size], fields[size], values[size] = key, source.fields[i], x
        size += 1
    for i in range(common):
        values[i] = score(values[i], measures[i].mean, measures[i].per_unit, clip)
    return size


cdef inline Py_ssize_t place_of(const Place* places, uint32_t key) noexcept nogil:
    """The key's place, or else a free one for it, or else -1."""
    cdef uint32_t place = key & (PLACES - 1)
    cdef int _probe
    for _probe in range(PROBES):
        if likely(places[place].key == key or places[place].kind == FREE):
            return place
        place = (place + (key * 0x9E3779B1U >> 18 | 1)) & (PLACES - 1)
    return -1


cdef void measure_row(StandardisingLearner self, const Row* row) noexcept nogil:
    cdef double values[MAX_COMMON]
    cdef Py_ssize_t i, place
    cdef Place* found
    for i in range(self.common_count[0]):
        values[i] = 0
    for i in range(row.size):
        if row.values[i] == 0:
            continue
        if row.keys[i] != row.fields[i] and not self.valued_tokens[0]:
            if row.values[i] == 1 or row.values[i] != row.values[i]:
                continue
            self.valued_tokens[0] = True
        place = place_of(self.places, row.keys[i])
        if place < 0:
            continue
        found = &self.places[place]
        if found.kind == FREE:
            if row.values[i] == 1 or row.values[i] != row.values[i]:
                continue
            found.key, found.kind, self.has_numbers = row.keys[i], RARE, True
            if self.rows[0] < TRIAL_ROWS and self.common_count[0] < self.most_common:
                place = self.common_count[0]
                found.kind, values[place] = COMMON + place, 0
                self.common_keys[place], self.common_fields[place] = found.key, row.fields[i]
                self.common_count[0] += 1
        if found.kind >= COMMON:
            values[found.kind - COMMON] += row.values[i]
        else:
            measure(&self.rare[place], row.values[i])
    measure_common(self, values)


cdef void measure_common(StandardisingLearner self, const double* values) noexcept nogil:
    cdef Columns columns
    load_columns(&columns, self.common, self.common_count[0])
    measure_columns(&columns, values)
    store_columns(&columns, self.common)


cdef void keep_common(StandardisingLearner self) noexcept nogil:
    cdef Py_ssize_t i, place
    cdef uint32_t kept = 0
    cdef Measure m
    cdef uint32_t kinds[MAX_COMMON]
    for i in range(self.common_count[0]):
        m, kinds[i] = self.common[i], RARE
        place = place_of(self.places, self.common_keys[i])
        if 4 * m.nonzero >= TRIAL_ROWS:
            self.common[kept], self.common_keys[kept] = m, self.common_keys[i]
            self.common_fields[kept], kinds[i] = self.common_fields[i], COMMON + kept
            kept += 1
        elif place >= 0:
            # The root mean square of the values that were not zero.
            measure(&self.rare[place], sqrt((m.variance + m.mean**2) * m.count / m.nonzero))
    for place in range(PLACES):
        if self.places[place].kind >= COMMON:
            self.places[place].kind = kinds[self.places[place].kind - COMMON]
    self.common_count[0] = kept
