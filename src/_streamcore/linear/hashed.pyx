"""What every learner over a hashed table shares: crosses, scratch memory and prefetching."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from _streamcore.linear.features cimport release, warm

from _streamcore.core.batch import BadRow


cdef class HashedLearner(Learner):
    def __init__(self, Hasher hasher not None):
        self.hasher = hasher
        self.reads_fields = self.reads_names = hasher.cross_count > 0

    def __dealloc__(self):
        release(&self.features)

    cpdef meet_field(self, str name, uint32_t field):
        self.hasher.meet_field(name, field)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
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


cdef int refuse_overflow() except -1 with gil:
    raise BadRow(
        "the model's arithmetic overflows on this row: a value is too large, or the learning "
        "rate is so high that the weights have diverged"
    )
