"""What every learner over a hashed table shares: crosses, scratch memory and prefetching."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from _streamcore.core.batch cimport Batch
from _streamcore.core.intrinsics cimport prefetch as prefetch_line
from _streamcore.core.learner cimport Targets
from _streamcore.linear.expansion cimport Expansion, Span
from _streamcore.linear.features cimport LANES, WORK_PER_FEATURE, release, warm

from _streamcore.core.batch import BadRow
from _streamcore.linear.expansion import Expander

cdef enum:
    SHORT_ROW = 256  # rows below this size are predicted in memory on the stack
    SEEN_PER_FEATURE = 16


cdef class HashedLearner(Learner):
    def __init__(self, Hasher hasher not None):
        self.hasher = hasher
        self.reads_fields = self.reads_names = hasher.cross_count > 0

    def __dealloc__(self):
        release(&self.features)

    cpdef meet_field(self, str name, uint32_t field):
        self.hasher.meet_field(name, field)

    def preparer(self):
        return Expander(self.hasher) if self.hasher.cross_count else None

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        cdef Py_ssize_t end = min(stop, batch.expanded)
        if start < end and (<Expansion> batch.expansion).hasher is self.hasher:
            try:
                while start < end:
                    (<Expansion> batch.expansion).give(start, &self.features)
                    warm_next(self, <Expansion> batch.expansion, start + 1, end)
                    Learner.run(self, batch, start, start + 1, targets, out, stride, done)
                    start, out = start + 1, out + stride
            finally:
                self.features.is_given = self.features.later_size = 0
        return Learner.run(self, batch, start, stop, targets, out, stride, done)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        if row.size < SHORT_ROW and not self.hasher.cross_count:
            return predict_short_row(self, row, out)
        cdef Features features
        memset(&features, 0, sizeof(Features))
        try:
            self.hasher.expand(row, &features)
            self.predict_features(&features, row.offset, out)
            warm(self.hasher, row.upcoming, row.size)
        finally:
            release(&features)
        return 0

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        self.hasher.expand(row, &self.features)
        self.predict_features(&self.features, row.offset, out)
        warm(self.hasher, row.upcoming, row.size)
        return 0

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        raise NotImplementedError

    cdef void prefetch(self, const Row* row) noexcept nogil:
        warm(self.hasher, row.keys, row.size)


cdef inline void warm_next(HashedLearner self, Expansion expansion, Py_ssize_t row,
                           Py_ssize_t end) noexcept nogil:
    """Prefetch a row's cells, and the slots of the row after it."""
    cdef const Span* span = &expansion.spans[row]
    cdef const uint32_t* slots = expansion.slots + span.first_slot
    cdef Py_ssize_t line, size = span[1].first_slot - span.first_slot if row < end else 0
    for line in range((size + 15) >> 4):
        prefetch_line(slots + size + 16 * line)
    if self.paces_prefetch:
        self.features.later, self.features.later_size = slots, size
    else:
        warm(self.hasher, slots, size)


cdef int predict_short_row(HashedLearner self, const Row* row, double* out) except -1 nogil:
    cdef uint32_t slots[SHORT_ROW + LANES]
    cdef double values[SHORT_ROW + LANES]
    cdef double work[(SHORT_ROW + LANES) * WORK_PER_FEATURE]
    cdef uint32_t seen[SHORT_ROW * SEEN_PER_FEATURE]
    cdef uint32_t places = 16 * SEEN_PER_FEATURE
    while places < row.size * SEEN_PER_FEATURE:
        places *= 2
    memset(seen, 0, places * sizeof(uint32_t))
    cdef Features features
    features.slots, features.values, features.work, features.seen = slots, values, work, seen
    features.capacity, features.seen_mask, features.base = SHORT_ROW, places - 1, 1
    features.is_given, features.later_size = False, 0
    self.hasher.expand(row, &features)
    self.predict_features(&features, row.offset, out)
    if row.upcoming != row.keys:
        warm(self.hasher, row.upcoming, row.size)
    return 0


cdef int refuse_overflow() except -1 with gil:
    raise BadRow(
        "the model's arithmetic overflows on this row: a value is too large, or the learning "
        "rate is so high that the weights have diverged"
    )
