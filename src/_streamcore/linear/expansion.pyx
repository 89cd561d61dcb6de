"""Crossing rows on the threads that read them, which leaves the learner's thread only the step."""

from libc.stdlib cimport free
from libc.string cimport memcpy

from _streamcore.core.batch cimport Batch, Row, borrow_row
from _streamcore.core.hashing cimport bits_of
from _streamcore.linear.features cimport LANES, all_ones, enlarge, release, reserve

from _streamcore.core.batch import BadRow

cdef Py_ssize_t MOST_BYTES = 16 << 20  # for one batch; the learner expands any further rows itself


cdef class Expansion:
    def __dealloc__(self):
        free(self.spans)
        free(self.slots)
        free(self.odds)

    cdef int give(self, Py_ssize_t row, Features* features) except -1 nogil:
        cdef const Span* span = &self.spans[row]
        cdef Py_ssize_t i, size = span[1].first_slot - span.first_slot
        reserve(features, size)
        cdef double* values = features.values
        memcpy(features.slots, self.slots + span.first_slot, size * sizeof(uint32_t))
        for i in range(size):
            values[i] = 1
        for i in range(size, size + LANES):
            values[i] = 0
        for i in range(span.first_odd, span[1].first_odd):
            values[self.odds[i].place] = self.odds[i].value
        features.size, features.moderate, features.is_given = size, span.moderate, True
        return 0


cdef class Expander:
    """One thread's means to expand batches for the learner that owns `hasher`."""

    cdef Hasher owners, own
    cdef Features features

    def __init__(self, Hasher hasher not None):
        # The learner is told of a new column only when it reaches that batch.
        self.owners, self.own = hasher, hasher.copy()

    def __dealloc__(self):
        release(&self.features)

    def __call__(self, Batch batch not None):
        for name, field in batch.field_names.items():
            self.own.meet_field(name, field)
        if batch.expansion is None:
            batch.expansion = Expansion()
        cdef Expansion kept = batch.expansion
        cdef Row row
        kept.hasher, batch.expanded = self.owners, 0
        grow(<void**> &kept.spans, &kept.span_room, batch.size + 1, sizeof(Span))
        kept.spans[0] = Span(0, 0, True)
        try:
            with nogil:
                while batch.expanded < batch.size:
                    borrow_row(batch, batch.expanded, &row)
                    self.own.expand(&row, &self.features)
                    if not keep(kept, batch.expanded, &self.features):
                        break
                    batch.expanded += 1
        except BadRow:  # The learner will refuse that row in its turn.
            pass


cdef inline int keep(Expansion kept, Py_ssize_t row, const Features* features) except -1 nogil:
    """Whether there was room."""
    cdef Span* span = &kept.spans[row]
    cdef Py_ssize_t i, size = features.size, slots = span.first_slot + size, odds = span.first_odd
    if slots * sizeof(uint32_t) + (odds + size) * sizeof(Odd) > <size_t> MOST_BYTES:
        return False
    grow(<void**> &kept.slots, &kept.slot_room, slots + 1, sizeof(uint32_t))
    grow(<void**> &kept.odds, &kept.odd_room, odds + size, sizeof(Odd))
    memcpy(kept.slots + span.first_slot, features.slots, size * sizeof(uint32_t))
    for i in range(0 if all_ones(features.values, size) else size):
        if bits_of(features.values[i]) != bits_of(1):
            kept.odds[odds] = Odd(i, features.values[i])
            odds += 1
    span.moderate, span[1].first_slot, span[1].first_odd = features.moderate, slots, odds
    return True


cdef inline int grow(void** memory, Py_ssize_t* room, Py_ssize_t count,
                     size_t item_size) except -1 nogil:
    if count > room[0]:
        enlarge(memory, 2 * count * item_size)
        room[0] = 2 * count
    return 0
