"""What learners over coordinates share: reading a row, and growing with its features."""

from libc.math cimport fabs
from libc.string cimport memset

from _streamcore.core.batch cimport Batch, borrow_row
from _streamcore.core.learner cimport Targets
from _streamcore.dense.algebra cimport copy_rows
from _streamcore.dense.coordinates cimport MAX_DENSE, ORDINARY, check_size

from _streamcore.core.state import aligned_zeros

cdef enum:
    GROUP_VALUES = 1024  # A group of rows stays in the nearest cache.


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
            if batch.starts == NULL:
                self.run_dense(batch, start, stop, targets, out, done)
            else:
                Learner.run(self, batch, start, stop, targets, out, stride, done)
        finally:
            self.quiet = False
            self.settle()
        return 0

    cdef bint learn_whole(self, double* x, double offset, double y, double weight) except -1 nogil:
        return False

    cdef int run_dense(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                       double* out, Py_ssize_t* done) except -1 nogil:
        """The rows of an array share their keys, so they are checked and padded in groups."""
        cdef double room[MAX_DENSE + 8]
        cdef double* group = <double*> (<size_t> &room[7] & -64)  # On a cache line.
        cdef Row row
        cdef Py_ssize_t i, n, width, cleared_for = -1
        cdef double y, weight, offset
        while start < stop:
            width = self.coordinates.width
            n = min(max(GROUP_VALUES // width, 1), stop - start)
            borrow_row(batch, start, &row)
            if width <= MAX_DENSE and cleared_for != width:
                memset(group, 0, max(<Py_ssize_t> GROUP_VALUES, width) * sizeof(double))
                cleared_for = width
            if not (
                width <= MAX_DENSE
                and self.coordinates.is_in_order(&row)
                and copy_rows(group, width, row.values, row.size, n, ORDINARY)
            ):
                Learner.run(self, batch, start, start + n, targets, out, 0, done)
                start += n
                continue
            for i in range(start, start + n):
                y = targets.labels[i * targets.label_stride]
                weight = targets.weights[i * targets.weight_stride]
                offset = 0 if batch.infos == NULL else batch.infos[i].offset
                if fabs(y) <= ORDINARY and 0 < weight <= ORDINARY and self.learn_whole(
                    group + (i - start) * width, offset, y, weight
                ):
                    done[0] += 1
                else:
                    Learner.run(self, batch, i, i + 1, targets, out, 0, done)
            start += n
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

    cdef bint learn_whole(self, double* x, double offset, double y, double weight) except -1 nogil:
        self.learn_dense(x, offset, y, weight, NULL)
        return True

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
