"""The contract between models and everything that drives them. learner.pxd documents it."""

from _streamcore.core.batch cimport borrow_row, fetch_later_rows
from _streamcore.core.intrinsics cimport prefetch as prefetch_line

MAX_CLASSES = MAX_OUTPUTS


cdef class Learner(Stateful):
    def __cinit__(self):
        self.outputs, self.reads_fields = 1, True

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        return self.predict(row, out)

    cdef int learn_served(self, const Row* row, double y, double weight,
                          const double* memo) except -1 nogil:
        cdef double out[MAX_OUTPUTS]
        return self.learn(row, y, weight, out)

    cdef int amend(self, const Row* row, double weight, const double* memo) except -1 nogil:
        raise NotImplementedError

    cdef void prefetch(self, const Row* row) noexcept nogil:
        pass

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        cdef Row row
        cdef Py_ssize_t i
        cdef double y, weight
        for i in range(start, stop):
            borrow_row(batch, i, &row)
            prefetch_line(&targets.labels[(i + 8) * targets.label_stride])
            fetch_later_rows(batch, &row)
            y = targets.labels[i * targets.label_stride]
            weight = targets.weights[i * targets.weight_stride]
            if y == y and weight > 0:
                self.learn(&row, y, weight, out)
            elif weight >= 0:
                self.predict(&row, out)
            out += stride
            done[0] += 1
        return 0

    cpdef meet_field(self, str name, uint32_t field):
        for child in self.children.values():
            if isinstance(child, Learner):
                child.meet_field(name, field)

    def preparer(self):
        """None, or a function for one reader's thread that does part of the work on its batches.

        It may run while the learner is learning, and changes no result.
        """
