from _streamcore.core.batch cimport Batch, Row
from _streamcore.core.learner cimport Learner, Targets
from _streamcore.dense.coordinates cimport Coordinates


cdef class CoordinateLearner(Learner):
    cdef readonly Coordinates coordinates
    # Set during a batch whose predictions nobody reads, so that `learn` need not make them.
    cdef bint quiet

    # Bring the arrays to the coordinates' width. `bind` follows.
    cdef int widen(self) except -1
    # Pad arrays[name] with zeros to this shape. -1 keeps a length.
    cdef int pad(self, str name, tuple shape) except -1
    # `Coordinates.admit`, then `widen` if need be.
    cdef Py_ssize_t admit(self, const Row* row) except -1 nogil
    # Catch up on whatever was put off while `quiet`.
    cdef void settle(self) noexcept nogil
    # A short cut while `quiet`, for a row that has every feature and no large or missing number,
    # padded with zeros to the width. Returns False to send the row to `learn`.
    cdef bint learn_whole(self, double* x, double offset, double y, double weight) except -1 nogil
    cdef int run_dense(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                       double* out, Py_ssize_t* done) except -1 nogil


# A learner of dense vectors. x has `coordinates.width` numbers, which only `predict_dense` may
# overwrite. Features that have not been learned are left out of a prediction.
cdef class DenseLearner(CoordinateLearner):
    # A transformer's `learn` writes no prediction: a pipeline asks `predict` for that.
    cdef bint transforms

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil
    # `out` may be NULL.
    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil

    # `learn` in two halves, for wrappers. `read` fills x and refuses a bad row, changing nothing;
    # `commit` takes the x and the result of `read`.
    cdef int read(self, const Row* row, double weight, double* x) except -1 nogil
    cdef int commit(self, const Row* row, bint notable, double* x, double y, double weight,
                    double* out) except -1 nogil
