"""The cells in which a table differs from its ancestor, and the merge of several such changes.

A shard that has moved a weight by Δₖ has had curvature hₖ to do it with. With P the weight's
stiffness (the inverse of its rate, or its precision), the merged move is

    Δ = Σ (Pₖ + c hₖ) Δₖ / (P + c Σ hₖ).

That is the sum for a rare feature and the mean for a frequent one. At c = 1 it is exact for one
Gaussian weight alone. The features of a row all correct the same error, so c grows with their
number; otherwise the rounds would overshoot and diverge.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    STRETCH = 1024  # slots that are merged at a time, so that their sums stay in the cache
    SUMS = 16
    FILTERS = 3
    UNIT = 3
    CERTAINTY = 4
    STEADY = 1      # the filter that forgets least, and so shows how much a cell has learned

cdef double UNIT_MEMORY = 1000


def take_changes(double[:, ::1] table, const double[:, ::1] ancestor, bint undo=False):
    """The slots that differ, in order, and their cells. `undo` puts the ancestor's back."""
    cdef Py_ssize_t slot, k, count = 0, size = table.shape[0], width = table.shape[1]
    if ancestor.shape[0] != size or ancestor.shape[1] != width:
        raise ValueError("the tables differ in shape")
    all_slots, all_cells = np.empty(size, np.uint32), np.empty((size, width))
    cdef uint32_t[::1] slots = all_slots
    cdef double[:, ::1] cells = all_cells
    cdef uint64_t* now
    cdef const uint64_t* before
    cdef uint64_t difference
    with nogil:
        for slot in range(size):
            now, before = <uint64_t*> &table[slot, 0], <const uint64_t*> &ancestor[slot, 0]
            difference = 0
            for k in range(width):
                difference |= now[k] ^ before[k]
            if difference:
                slots[count] = slot
                memcpy(&cells[count, 0], now, 8 * width)
                count += 1
                if undo:
                    memcpy(now, before, 8 * width)
    return all_slots[:count], all_cells[:count]


def put_changes(double[:, ::1] table, const uint32_t[::1] slots, const double[:, ::1] cells):
    cdef Py_ssize_t i
    check_changes(table, slots, cells)
    with nogil:
        for i in range(slots.shape[0]):
            memcpy(&table[slots[i], 0], &cells[i, 0], 8 * table.shape[1])


cdef int check_changes(const double[:, ::1] table, const uint32_t[::1] slots,
                       const double[:, ::1] cells) except -1:
    cdef Py_ssize_t i, last = -1
    cdef bint fits = cells.shape[0] == slots.shape[0] and cells.shape[1] == table.shape[1]
    for i in range(slots.shape[0]):
        fits &= slots[i] > last
        last = slots[i]
    if not fits or last >= table.shape[0]:
        raise ValueError("the changes do not fit the table")
    return 0


cdef class Merger:
    """Averages each cell over the shards that touched it. Subclasses know their cells better."""

    cdef Py_ssize_t width

    def __init__(self, Py_ssize_t width):
        if not 0 < width <= SUMS:
            raise ValueError(f"a cell has from 1 to {SUMS} numbers")
        self.width = width

    cdef void add(self, const double* old, const double* new, double* sums) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.width):
            sums[k] += new[k]

    cdef void settle(self, double* cell, const double* sums, double shards) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.width):
            cell[k] = sums[k] / shards

    def merge(self, double[:, ::1] table, list changes):
        """Merge (slots, cells) pairs into their ancestor `table`. Returns its own changes."""
        cdef Py_ssize_t size = table.shape[0], width = table.shape[1], shards = len(changes)
        if width != self.width:
            raise ValueError("the table has another kind of cell")
        cdef const uint32_t[::1] slots
        cdef const double[:, ::1] cells
        # For each shard: its next slot, the end of its slots, and its next cell.
        cdef size_t[:, ::1] cursors = np.zeros((shards, 3), np.uintp)
        cdef Py_ssize_t shard, stretch, i, count = 0
        for shard in range(shards):
            slots, cells = changes[shard]
            check_changes(table, slots, cells)
            if slots.shape[0]:
                cursors[shard, 0], cursors[shard, 2] = <size_t> &slots[0], <size_t> &cells[0, 0]
                cursors[shard, 1] = <size_t> (&slots[0] + slots.shape[0])
        all_slots, all_cells = np.empty(size, np.uint32), np.empty((size, width))
        cdef uint32_t[::1] merged_slots = all_slots
        cdef double[:, ::1] merged = all_cells
        cdef double[:, ::1] sums = np.zeros((STRETCH, SUMS))
        cdef int touches[STRETCH]
        cdef const double* first[STRETCH]
        cdef const uint32_t* slot
        cdef const double* cell
        cdef double* old
        with nogil:
            for stretch in range((size + STRETCH - 1) // STRETCH):
                memset(touches, 0, sizeof(touches))
                for shard in range(shards):
                    slot = <const uint32_t*> cursors[shard, 0]
                    cell = <const double*> cursors[shard, 2]
                    while <size_t> slot < cursors[shard, 1] and slot[0] // STRETCH == stretch:
                        i, old = slot[0] % STRETCH, &table[slot[0], 0]
                        if touches[i] == 0:
                            first[i] = cell
                        else:
                            if touches[i] == 1:
                                memset(&sums[i, 0], 0, SUMS * 8)
                                self.add(old, first[i], &sums[i, 0])
                            self.add(old, cell, &sums[i, 0])
                        touches[i] += 1
                        slot, cell = slot + 1, cell + width
                    cursors[shard, 0], cursors[shard, 2] = <size_t> slot, <size_t> cell
                for i in range(STRETCH):
                    if touches[i] == 0:
                        continue
                    merged_slots[count] = stretch * STRETCH + i
                    old = &table[merged_slots[count], 0]
                    if touches[i] == 1:  # One shard's cell is taken as it is.
                        memcpy(old, first[i], 8 * width)
                    else:
                        self.settle(old, &sums[i, 0], touches[i])
                    memcpy(&merged[count, 0], old, 8 * width)
                    count += 1
        return all_slots[:count], all_cells[:count]


cdef class AdaGradMerger(Merger):
    """`coupling` is c times the curvature that one unit of squared gradient stands for."""

    cdef double per_rate, beta, l2, coupling

    def __init__(self, double rate, double beta, double coupling, double l2=0):
        super().__init__(2)
        self.per_rate, self.beta, self.coupling, self.l2 = 1 / rate, beta, coupling, l2

    cdef inline double stiffness(self, double old_root, double root, double gain) noexcept nogil:
        """The inverse of the mean rate while the accumulator grew by `gain`, plus c h."""
        return (self.beta + (old_root + root) / 2) * self.per_rate + self.l2 + self.coupling * gain

    cdef void add(self, const double* old, const double* new, double* sums) noexcept nogil:
        cdef double gain = max(new[1] - old[1], 0.0)
        sums[0] += self.stiffness(sqrt(old[1]), sqrt(new[1]), gain) * (new[0] - old[0])
        sums[1] += gain

    cdef void settle(self, double* cell, const double* sums, double shards) noexcept nogil:
        cell[0] += sums[0] / self.stiffness(sqrt(cell[1]), sqrt(cell[1] + sums[1]), sums[1])
        cell[1] += sums[1]


cdef class FTRLMerger(AdaGradMerger):
    """Merges the weight as it is before L1 clips it, so that evidence below λ₁ adds up too."""

    cdef inline double divisor(self, double root) noexcept nogil:
        return (self.beta + root) * self.per_rate + self.l2

    cdef void add(self, const double* old, const double* new, double* sums) noexcept nogil:
        cdef double gain = max(new[1] * new[1] - old[1] * old[1], 0.0)
        cdef double move = new[0] / self.divisor(new[1]) - old[0] / self.divisor(old[1])
        sums[0] += self.stiffness(old[1], new[1], gain) * move
        sums[1] += gain

    cdef void settle(self, double* cell, const double* sums, double shards) noexcept nogil:
        cdef double root = sqrt(cell[1] * cell[1] + sums[1])
        cdef double move = sums[0] / self.stiffness(cell[1], root, sums[1])
        cell[0], cell[1] = (cell[0] / self.divisor(cell[1]) + move) * self.divisor(root), root


cdef class FilterMerger(Merger):
    """For the cells of linear/selftuning.pyx. `priors` are the variances of one feature."""

    cdef double priors[FILTERS]
    cdef double forgetting[FILTERS]
    cdef double coupling, per_prior, per_ceiling, memory

    def __init__(self, priors, forgetting, double coupling):
        super().__init__(2 * CERTAINTY)
        self.priors, self.forgetting, self.coupling = priors, forgetting, coupling
        self.per_prior = 1 / self.priors[STEADY]
        # Forgetting holds a precision below this ceiling, which takes this much curvature to near.
        self.per_ceiling = sqrt(self.forgetting[STEADY] * self.per_prior)
        self.memory = self.per_prior / self.per_ceiling

    cdef void add(self, const double* old, const double* new, double* sums) noexcept nogil:
        cdef double before[FILTERS]
        cdef double after[FILTERS]
        cdef int k
        for k in range(FILTERS):
            before[k], after[k] = precision(old, k), precision(new, k)
        # Near its ceiling a precision no longer shows what was learned, so much is assumed.
        cdef double fullness = min(after[STEADY] * self.per_ceiling, 1.0)
        cdef double curvature = max(after[STEADY] - before[STEADY], 0.0) * self.per_prior
        curvature += self.memory * (fullness * fullness) * (fullness * fullness)
        for k in range(FILTERS):
            sums[k] += self.stiffness(k, before[k], curvature) * (new[k] - old[k])
            sums[CERTAINTY + k] += self.settling(k, before[k], curvature) * (after[k] - before[k])
            sums[2 * CERTAINTY + 1 + k] = max(sums[2 * CERTAINTY + 1 + k], after[k])
        sums[2 * CERTAINTY] += curvature
        sums[UNIT] += new[UNIT] * new[CERTAINTY + UNIT]
        sums[CERTAINTY + UNIT] += new[CERTAINTY + UNIT]

    cdef inline double stiffness(self, int k, double before, double curvature) noexcept nogil:
        return before + self.coupling * self.priors[k] * curvature

    cdef inline double settling(self, int k, double before, double curvature) noexcept nogil:
        """Precisions add up, but less so as forgetting pulls each to the same level."""
        return 1 + 2 * self.forgetting[k] * before * curvature

    cdef void settle(self, double* cell, const double* sums, double shards) noexcept nogil:
        cdef double before, after, ceiling, curvature = sums[2 * CERTAINTY]
        cdef int k
        for k in range(FILTERS):
            before = precision(cell, k)
            cell[k] += sums[k] / self.stiffness(k, before, curvature)
            after = before + sums[CERTAINTY + k] / self.settling(k, before, curvature)
            ceiling = max(sums[2 * CERTAINTY + 1 + k], sqrt(self.priors[k] / self.forgetting[k]))
            cell[CERTAINTY + k] = 1 - 1 / max(min(after, ceiling), 1.0)
        cdef double measured = sums[CERTAINTY + UNIT], known = cell[CERTAINTY + UNIT]
        if measured > 0:
            cell[UNIT] = sums[UNIT] / measured
            cell[CERTAINTY + UNIT] = min(measured - (shards - 1) * known, UNIT_MEMORY)


cdef inline double precision(const double* cell, int k) noexcept nogil:
    """In units of the prior's."""
    return 1 / max(1 - cell[CERTAINTY + k], 1e-16)
