"""The guard's view of learning: a sample of the rows that the model is taught in a window."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from _streamcore.core.batch cimport Batch, Row, borrow_row
from _streamcore.core.learner cimport MAX_MEMO, MAX_OUTPUTS, Learner, Targets
from _streamcore.core.random cimport random_word
from _streamcore.model cimport ModelCore
from _streamcore.replay.pending cimport (
    Pending, PendingRows, keys_of, notes_of, pending_at, words_of,
)

import numpy as np

from _streamcore.core.batch import BadRow

cdef enum:
    SAMPLED = 3000  # about this many rows of each stratum

cdef enum Lesson:
    NEW_ROW
    SERVED_ROW
    AMENDMENT


# Of two classes each is sampled on its own, because positives are often rare.
cdef struct Stratum:
    int64_t seen
    int64_t seen_before  # in the last window
    int64_t next
    int64_t stride


cdef class Witness(Learner):
    """Stands in for a model's learner, and passes every call on to it.

    `trusted` and `spare` are learners like it. While `shadowing`, the spare is taught as well.
    """

    cdef Learner live
    cdef readonly Learner trusted, spare
    cdef public bint shadowing
    cdef bint two_classes
    cdef PendingRows sample
    cdef Stratum* strata
    cdef uint64_t* random
    cdef list other_scratch
    cdef object other_last_scratch

    def __init__(self, Learner trusted not None, Learner spare not None, bint two_classes):
        self.trusted, self.spare, self.two_classes = trusted, spare, two_classes
        self.sample, self.other_scratch = PendingRows(2**62), []
        self.can_amend, self.memo_size = spare.can_amend, spare.memo_size
        self.reads_fields, self.reads_names = spare.reads_fields, spare.reads_names
        self.children = {"trusted": trusted, "spare": spare, "sample": self.sample}
        self.arrays = {"strata": np.zeros((2, 4), np.int64), "random": np.zeros(1, np.uint64)}
        self.bind()

    cpdef bind(self):
        self.strata = <Stratum*> self.view("strata", np.int64, (2, 4))
        self.random = <uint64_t*> self.view("random", np.uint64, (1,))
        if not ((0 <= self.arrays["strata"]) & (self.arrays["strata"] < 2**60)).all():
            raise ValueError("the guard's counts are out of range")

    def stand_in(self, ModelCore model not None):
        """The model's readers change too, since each tells a name to one learner only."""
        if model._learner is self:
            raise RuntimeError("the model is in use by another call; learning needs it alone")
        self.live, model._learner = model._learner, self
        self.outputs = self.live.outputs
        swap_readers(self, model)

    def step_aside(self, ModelCore model not None):
        model._learner = self.live
        swap_readers(self, model)

    @property
    def taught(self):
        """The number of lessons in this window."""
        return self.strata[0].seen + self.strata[1].seen

    def start_window(self):
        for i in range(2):
            self.strata[i] = Stratum(0, self.strata[i].seen, 0, 0)
        self.sample.extent.head = self.sample.extent.tail

    def follow(self):
        """To be called after the live learner's state has been replaced."""
        if self.live is not None:
            self.outputs = self.live.outputs

    def verdicts(self, Learner judge not None):
        """For each sampled row: the label, the weight, the number of rows that it stands for,
        whether it is an amendment, and then the judge's prediction, or zeros if it has none."""
        cdef double out[MAX_OUTPUTS]
        cdef double memo[MAX_MEMO]
        cdef int64_t position = self.sample.extent.head
        cdef Py_ssize_t k, count = 0, width = max(judge.outputs, 2)
        while position < self.sample.extent.tail:
            position, count = position + words_of(pending_at(self.sample, position)), count + 1
        table = np.zeros((count, 4 + width))
        cdef double[:, ::1] rows = table
        cdef const Pending* kept
        cdef Row row
        position, count = self.sample.extent.head, 0
        while position < self.sample.extent.tail:
            try:
                with nogil:
                    while position < self.sample.extent.tail:
                        kept = pending_at(self.sample, position)
                        position, count = position + words_of(kept), count + 1
                        rows[count - 1, 0], rows[count - 1, 1] = kept.label, kept.weight
                        for k in range(min(kept.memo_size, 2)):
                            rows[count - 1, 2 + k] = notes_of(kept)[k]
                        self.sample.borrow(kept, &row)
                        if position < self.sample.extent.tail:
                            if pending_at(self.sample, position).size >= kept.size:
                                row.upcoming = keys_of(pending_at(self.sample, position))
                        memset(out, 0, width * sizeof(double))
                        judge.serve(&row, out, memo)
                        for k in range(width):
                            rows[count - 1, 4 + k] = out[k]
            except BadRow:
                pass
        return table

    cpdef meet_field(self, str name, uint32_t field):
        Learner.meet_field(self, name, field)
        if self.live is not None:
            self.live.meet_field(name, field)

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        return self.live.predict(row, out)

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        return self.live.serve(row, out, memo)

    cdef void prefetch(self, const Row* row) noexcept nogil:
        self.live.prefetch(row)

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        self.live.learn(row, y, weight, out)
        return overhear(self, NEW_ROW, row, y, weight, NULL)

    cdef int learn_served(self, const Row* row, double y, double weight,
                          const double* memo) except -1 nogil:
        self.live.learn_served(row, y, weight, memo)
        return overhear(self, SERVED_ROW, row, y, weight, memo)

    cdef int amend(self, const Row* row, double weight, const double* memo) except -1 nogil:
        self.live.amend(row, weight, memo)
        return overhear(self, AMENDMENT, row, 1, weight, memo)

    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil:
        cdef Py_ssize_t i, before = done[0]
        cdef double y, weight
        cdef Row row
        try:
            self.live.run(batch, start, stop, targets, out, stride, done)
        finally:
            for i in range(start, start + done[0] - before):
                y = targets.labels[i * targets.label_stride]
                weight = targets.weights[i * targets.weight_stride]
                if y == y and weight > 0:
                    borrow_row(batch, i, &row)
                    overhear(self, NEW_ROW, &row, y, weight, NULL)
        return 0


cdef inline int overhear(Witness self, Lesson lesson, const Row* row, double y, double weight,
                         const double* memo) except -1 nogil:
    cdef Stratum* stratum = &self.strata[self.two_classes & (y == 1)]
    cdef Pending* kept
    self.outputs = self.live.outputs
    if self.shadowing:
        teach_spare(self, lesson, row, y, weight, memo)
    stratum.seen += 1
    if stratum.seen > stratum.next:
        kept = self.sample.append(row, self.reads_fields, 0, 2)
        kept.label, kept.weight = y, weight
        notes_of(kept)[0], notes_of(kept)[1] = max(stratum.stride, 1), lesson == AMENDMENT
        # Random gaps, since a log may have a period. They widen if the window outgrows the last.
        stratum.stride = max(stratum.seen, stratum.seen_before) // SAMPLED + 1
        stratum.next = stratum.seen + random_word(self.random) % (2 * stratum.stride - 1)
    return 0


cdef int teach_spare(Witness self, Lesson lesson, const Row* row, double y, double weight,
                     const double* memo) except -1 with gil:
    cdef double out[MAX_OUTPUTS]
    try:
        if lesson == NEW_ROW:
            self.spare.learn(row, y, weight, out)
        elif lesson == SERVED_ROW:
            self.spare.learn_served(row, y, weight, memo)
        else:
            self.spare.amend(row, weight, memo)
    except BadRow:  # The model took the row, so it is no fault of the row's.
        pass
    return 0


cdef void swap_readers(Witness self, ModelCore model) noexcept:
    self.other_scratch, model._spare_scratch = model._spare_scratch, self.other_scratch
    self.other_last_scratch, model.last_scratch = model.last_scratch, self.other_last_scratch
