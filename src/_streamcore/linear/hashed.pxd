from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport Learner
from _streamcore.linear.features cimport Features, Hasher


cdef class HashedLearner(Learner):
    cdef Hasher hasher
    # Reused from one learned row to the next. `predict` may run in many threads, and has its own.
    cdef Features features
    # Whether its step prefetches `features.later` as it goes. Hundreds at once would stall it.
    cdef bint paces_prefetch

    # `predict`, once the row has been expanded.
    cdef int predict_features(self, Features* features, double offset, double* out) except -1 nogil


cdef int refuse_overflow() except -1 with gil


cdef inline bint is_lesson(double y, double weight) noexcept nogil:
    """Whether `Learner.run` learns from a row with this label and weight."""
    return y == y and weight > 0
