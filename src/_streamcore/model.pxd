from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport Learner
from _streamcore.core.state cimport Stateful


cdef class ModelCore(Stateful):
    cdef readonly Learner _learner
    cdef public list _labels  # by class number; None for a model of numbers
    cdef public dict _codes   # label -> class number, for the spellings met so far
    cdef public double _negatives_kept  # the share of negatives in what it learns from
    cdef list _spare_scratch
    cdef object last_scratch  # taken first, since a list that empties and fills reallocates
    cdef Py_ssize_t readers   # calls in progress; -1 while one is changing the model

    cdef object encode(self, object x, Row* row)
    cdef int predict_row(self, object x, double* out) except -1
    cdef object labelled(self, const double* out, Py_ssize_t outputs)
    cpdef _enter(self, bint writing)
    cpdef _leave(self, bint writing)


cdef inline void undo_sampling(double* out, double negatives_kept) noexcept nogil:
    """From two classes' probabilities in a thinned log to those in the whole (He et al. 2014)."""
    if negatives_kept != 1:
        out[1] = out[1] / (out[1] + (1 - out[1]) / negatives_kept)
        out[0] = 1 - out[1]
