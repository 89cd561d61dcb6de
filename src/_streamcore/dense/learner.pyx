"""What learners over coordinates share: reading a row, and growing with its features."""

from _streamcore.core.batch cimport Batch
from _streamcore.core.learner cimport Targets
from _streamcore.dense.coordinates cimport MAX_DENSE, check_size

from _streamcore.core.state import aligned_zeros


cdef class CoordinateLearner(Learner):
    def __init__(self, Coordinates coordinates not None):
        self.coordinates = self.children["coordinates"] = coordinates
        self.reads_fields = coordinates.numbers_only

    cdef int widen(self) except -1:
        raise NotImplementedError

    cdef int pad(self, str name, tuple shape) except -1:
        old = self.arrays[name]
        new = aligned_zeros([max(pair) for pair in zip(shape, old.shape)], old.dtype)
        new[tuple(map(slice, old.shape))] = old
        self.arrays[name] = new
        return 0

    cdef Py_ssize_t admit(self, const Row* row) except -1 nogil:
        cdef Py_ssize_t width = self.coordinates.width, added = self.coordinates.admit(row)
        if self.coordinates.width != width:
            with gil:
                self.widen()
                self.bind()
        return added

    cdef void settle(self) noexcept nogil:
        pass

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        if stride:
            return Learner.run(self, batch, start, stop, targets, out, stride, done)
        self.quiet = True
        try:
            Learner.run(self, batch, start, stop, targets, out, stride, done)
        finally:
            self.quiet = False
            self.settle()
        return 0


cdef class DenseLearner(CoordinateLearner):
    def __init__(self, Coordinates coordinates not None):
        if coordinates.limit > MAX_DENSE:
            raise ValueError(f"a dense learner takes at most {MAX_DENSE} features")
        super().__init__(coordinates)

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        raise NotImplementedError

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        cdef double x[MAX_DENSE]
        self.coordinates.spread(row, x)
        return self.predict_dense(x, row.offset, out)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef double x[MAX_DENSE]
        check_size(y, "label")
        cdef bint notable = self.read(row, weight, x)
        return self.commit(row, notable, x, y, weight, NULL if self.quiet else out)

    cdef int read(self, const Row* row, double weight, double* x) except -1 nogil:
        cdef bint notable = self.coordinates.spread(row, x)
        check_size(weight, "weight")
        if notable:
            self.coordinates.vet(row)
        return notable

    cdef int commit(self, const Row* row, bint notable, double* x, double y, double weight,
                    double* out) except -1 nogil:
        if notable:
            if out != NULL and not self.transforms:
                self.predict_dense(x, row.offset, out)
                out = NULL
            self.admit(row)
            self.coordinates.spread(row, x)
        return self.learn_dense(x, row.offset, y, weight, out)
