"""Metrics by window and by segment, in bounded memory."""

from libc.math cimport fabs, floor

from _streamcore.core.hashing cimport bits_of
from _streamcore.core.random cimport scramble
from _streamcore.core.state cimport data_of
from _streamcore.replay.scores cimport Outcome, class_outcome, surprise

import numpy as np

cdef enum:
    MAX_SEGMENTS = 4096  # for each column; later values share place 0
    MAX_WINDOWS = 16384  # then neighbours are joined
    # Odds from 2^-20 to 2^8, in bins that are 2% wide.
    BIN_BITS = 5
    LOWEST_OCTAVE = 1023 - 20
    BINS = 28 << BIN_BITS

MOST_SPELLINGS = 500_000
MOST_COLUMNS, SUMS = MAX_COLUMNS, list(Sums(0, 0, 0, 0, 0, 0, 0))


cdef extern from "Python.h":
    void* item_at "PyTuple_GET_ITEM"(tuple items, Py_ssize_t i) nogil


cdef class Tallies(Stateful):
    def __init__(self, Py_ssize_t most, bint ranked):
        self.most, self.bin_count = most, BINS * ranked
        self.clear()

    def clear(self):
        self.arrays = {
            "count": np.zeros(1, np.int64),
            "keys": np.zeros(4, np.uint64),
            "sums": np.zeros((4, len(SUMS))),
            "bins": np.zeros((4, self.bin_count, 2)),
        }
        self.bind()

    cpdef bind(self):
        self.count = <int64_t*> self.view("count", np.int64, (1,))
        self.keys = <uint64_t*> self.view("keys", np.uint64, (-1,))
        self.capacity = len(self.arrays["keys"])
        self.sums = <Sums*> self.view("sums", np.float64, (self.capacity, len(SUMS)))
        self.bins = <double*> self.view("bins", np.float64, (self.capacity, self.bin_count, 2))
        fits = 0 <= self.count[0] <= self.capacity <= self.most
        if not fits or not self.capacity or self.capacity & (self.capacity - 1):
            raise ValueError("the count of slices is out of range")
        self.index_memory = np.zeros(4 * self.capacity, np.int32)
        self.index = <int32_t*> data_of(self.index_memory)
        for place in range(self.count[0]):
            entry_of(self, self.keys[place])[0] = place + 1

    def __len__(self):
        return self.count[0]

    cdef Py_ssize_t find(self, uint64_t key) noexcept nogil:
        return entry_of(self, key)[0] - 1

    cpdef Py_ssize_t admit(self, uint64_t key) except -1:
        """The key's place, which is new if need be."""
        if self.find(key) < 0:
            if self.count[0] == self.capacity:
                for name in "keys", "sums", "bins":
                    self.resize(name, 2 * self.capacity)
                self.bind()
            self.keys[self.count[0]] = key
            entry_of(self, key)[0] = self.count[0] + 1
            self.count[0] += 1
        return self.find(key)

    def contents(self):
        """The keys, their sums, and their weights of negatives and positives by score."""
        return [self.arrays[name][:self.count[0]] for name in ("keys", "sums", "bins")]

    def add(self, keys, sums, bins):
        """Add `contents`, perhaps under other keys."""
        for key, more_sums, more_bins in zip(keys.tolist(), sums, bins):
            place = self.admit(key)
            self.arrays["sums"][place] += more_sums
            self.arrays["bins"][place] += more_bins


cdef inline int32_t* entry_of(Tallies self, uint64_t key) noexcept nogil:
    cdef uint64_t mask = 4 * self.capacity - 1, at = scramble(key) & mask
    while self.index[at] and self.keys[self.index[at] - 1] != key:
        at = (at + 1) & mask
    return &self.index[at]


cdef class Slices(Stateful):
    """`classes` is 0, 2 or more. Windows are `length` rows or microseconds long; 0 means none.

    They start after `rows` rows, and pass over those that earlier slices have tagged.
    """

    def __init__(self, int classes, Py_ssize_t columns, double length, bint by_time, double rows):
        if not 0 <= columns <= MAX_COLUMNS:
            raise ValueError(f"--by takes at most {MOST_COLUMNS} columns")
        self.classes, self.columns, self.by_time = classes, columns, by_time
        self.tag_count, self.spellings = 2 + columns, {}
        self.windows = Tallies(MAX_WINDOWS, classes == 2)
        self.segments = tuple([Tallies(MAX_SEGMENTS, classes == 2) for _ in range(columns)])
        for tallies in self.segments:
            tallies.admit(0)
        self.children = {"windows": self.windows} | dict(
            zip(map(str, range(columns)), self.segments)
        )
        self.facts = {"names": [[None] for _ in range(columns)]}
        self.arrays = {"clock": np.array([rows, rows, length])}
        self.bind()

    cpdef bind(self):
        self.clock = <double*> self.view("clock", np.float64, (3,))
        counts = [len(tallies) for tallies in self.segments]
        if [len(names) for names in self.facts["names"]] != counts or 0 in counts:
            raise ValueError("the segments and their names do not agree")
        if not (self.clock[2] == 0 or 1 <= self.clock[2] < 1e18):
            raise ValueError("the length of a window is out of range")

    @property
    def length(self):
        return self.clock[2]

    def name_segment(self, key, text):
        if len(self.spellings) < MOST_SPELLINGS:
            self.spellings.setdefault(key, text)

    cdef int tag(self, Batch batch, Py_ssize_t i, double* tags) except -1 nogil:
        cdef Py_ssize_t column, place
        cdef uint64_t key
        if batch.segment_count != self.columns:
            raise ValueError("the batch was read without its segments")
        tags[0], tags[1] = self.clock[0], batch.infos[i].time if self.by_time else self.clock[1]
        for column in range(self.columns):
            key = batch.segments[i * self.columns + column]
            place = (<Tallies> item_at(self.segments, column)).find(key)
            if place < 0 and (<Tallies> item_at(self.segments, column)).count[0] < MAX_SEGMENTS:
                place = open_segment(self, column, key)
            tags[2 + column] = max(place, 0)
        return 0

    cdef int add(self, const double* tags, const double* out, Py_ssize_t outputs, double y,
                 double weight) except -1 nogil:
        if tags[0] != self.clock[0]:
            return 0
        cdef Sums row = Sums(1, y == 1, weight, weight * y, weight * out[0], 0, 0)
        cdef Py_ssize_t column, at = 0
        cdef Outcome outcome
        if self.classes:
            outcome = class_outcome(out, outputs, y, weight)
            row.predicted, row.hits = weight * outcome.score, weight * outcome.correct
            row.loss = weight * surprise(outcome.p)
            at = <int64_t> (bits_of(outcome.score / (1 - outcome.score)) >> (52 - BIN_BITS))
            at = 2 * min(max(at - (LOWEST_OCTAVE << BIN_BITS), 0), BINS - 1) + (y == 1)
        else:
            row.loss, row.hits = weight * (out[0] - y) ** 2, weight * fabs(out[0] - y)
        if self.clock[2]:
            add_row(self.windows, window_of(self, tags[1]), &row, at)
        for column in range(self.columns):
            add_row(<Tallies> item_at(self.segments, column), tags[2 + column], &row, at)
        return 0


cdef inline int add_row(Tallies tallies, double place, const Sums* row,
                        Py_ssize_t at) except -1 nogil:
    if not 0 <= place < tallies.count[0]:
        raise ValueError("the saved pending rows are damaged")
    cdef double* sums = <double*> &tallies.sums[<Py_ssize_t> place]
    cdef Py_ssize_t k
    for k in range(<Py_ssize_t> (sizeof(Sums) // sizeof(double))):
        sums[k] += (<const double*> row)[k]
    if tallies.bin_count:
        tallies.bins[2 * BINS * <Py_ssize_t> place + at] += row.weight
    return 0


cdef Py_ssize_t open_segment(Slices self, Py_ssize_t column, uint64_t key) except -1 with gil:
    if key not in self.spellings:
        return 0
    self.facts["names"][column].append(self.spellings[key])
    return (<Tallies> self.segments[column]).admit(key)


cdef inline Py_ssize_t window_of(Slices self, double position) except -1 nogil:
    """A window's key is the bits of its number, as a double."""
    cdef Py_ssize_t place = self.windows.count[0] - 1
    cdef uint64_t key = bits_of(floor(position / self.clock[2]) + 0.0)
    if place < 0 or self.windows.keys[place] != key:
        place = self.windows.find(key)
    return place if place >= 0 else open_window(self, position)


cdef Py_ssize_t open_window(Slices self, double position) except -1 with gil:
    while self.windows.count[0] == MAX_WINDOWS and self.clock[2] < 5e17:
        keys, sums, bins = self.windows.contents()
        self.windows.clear()
        self.windows.add((keys.view(np.float64) // 2 + 0.0).view(np.uint64), sums, bins)
        self.clock[2] *= 2
    return self.windows.admit(bits_of(floor(position / self.clock[2]) + 0.0))
