"""A linear model: any loss under any optimizer."""

from libc.math cimport isfinite

from _streamcore.core.batch cimport Row
from _streamcore.core.loss cimport LogLoss, Loss
from _streamcore.linear.features cimport Features, Hasher, warm
from _streamcore.linear.hashed cimport HashedLearner, refuse_overflow
from _streamcore.linear.weights cimport Weights


cdef class LinearLearner(HashedLearner):
    cdef Weights weights
    cdef Loss loss

    def __init__(self, Hasher hasher not None, Loss loss not None, Weights weights not None):
        super().__init__(hasher)
        if weights.slots <= hasher.mask:
            raise ValueError("the table is smaller than the hasher's range")
        self.loss, self.outputs = loss, loss.outputs
        self.can_amend = isinstance(loss, LogLoss)
        self.weights = self.children["weights"] = weights
        self.bind()

    cpdef bind(self):
        self.hasher.table = <const char*> self.weights.cells
        self.hasher.bytes_per_slot = self.weights.cell_size * sizeof(double)

    def to_array(self):
        return self.weights.to_array()

    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil:
        cdef double margin
        return forward(self, features, offset, &margin, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double margin
        self.hasher.expand(row, &self.features)
        forward(self, &self.features, row.offset, &margin, out)
        # Here the prefetches overlap the wait for the loss.
        warm(self.hasher, row.upcoming, row.size)
        return self.weights.descend(&self.features, weight * self.loss.slope(margin, y, out))

    cdef int amend(self, const Row* row, double weight, const double* memo) except -1 nogil:
        self.hasher.expand(row, &self.features)
        self.weights.margin(&self.features)
        return self.weights.descend(&self.features, -weight)


cdef inline int forward(LinearLearner self, Features* features, double offset, double* margin,
                        double* out) except -1 nogil:
    margin[0] = self.weights.margin(features) + offset
    if not isfinite(margin[0]):
        refuse_overflow()
    self.loss.link(margin[0], out)
    return 0
