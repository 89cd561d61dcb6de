"""What every learner over a hashed table shares: crosses, scratch memory and prefetching."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from _streamcore.core.intrinsics cimport prefetch
from _streamcore.linear.features cimport release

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
        finally:
            release(&features)
        return 0

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        self.hasher.expand(row, &self.features)
        return self.predict_features(&self.features, row.offset, out)

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        raise NotImplementedError

    cdef void prefetch(self, const Row* row) noexcept nogil:
        cdef Py_ssize_t i, stride = self.bytes_per_slot
        cdef uint32_t mask = self.hasher.mask
        for i in range(row.size):
            prefetch(self.table + (row.keys[i] & mask) * stride)


cdef int refuse_overflow() except -1 with gil:
    raise BadRow(
        "the model's arithmetic overflows on this row: a value is too large, or the learning "
        "rate is so high that the weights have diverged"
    )
