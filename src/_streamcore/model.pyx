"""The compiled half of every model: the one-row methods, the batch loops and the busy flag."""

from libc.math cimport NAN, isinf
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from _streamcore.core.batch cimport Batch, borrow_row
from _streamcore.core.learner cimport MAX_OUTPUTS, Targets
from _streamcore.reading.records cimport RecordReader

from _streamcore.core.batch import BadRow

cdef enum:
    TOKEN_BITS = 12  # the table of `code_tokens` has room for every class, and as much to spare


def code_tokens(const int64_t[::1] tokens, const double[:] weights, double[::1] codes, code_of_row):
    """Write each row's code, or NaN if it has no weight. Rows with one token share one call."""
    cdef int64_t known[1 << TOKEN_BITS]
    cdef double known_codes[1 << TOKEN_BITS]
    cdef char taken[1 << TOKEN_BITS]
    cdef Py_ssize_t row, place, room = 1 << (TOKEN_BITS - 1)
    if not tokens.shape[0] == weights.shape[0] == codes.shape[0]:
        raise ValueError("the arrays differ in length")
    memset(taken, 0, sizeof(taken))
    for row in range(tokens.shape[0]):
        if weights[row] == 0:
            codes[row] = NAN
            continue
        place = <uint64_t> tokens[row] * 0x9E3779B97F4A7C15ULL >> (64 - TOKEN_BITS)
        while taken[place] and known[place] != tokens[row]:
            place = (place + 1) & ((1 << TOKEN_BITS) - 1)
        if not taken[place]:
            known[place], known_codes[place] = tokens[row], code_of_row(row)
            taken[place] = room > 0
            room -= 1
        codes[row] = known_codes[place]


cdef class Scratch:
    """What one call needs to encode one dict. Calls that overlap each take their own."""

    cdef RecordReader reader
    cdef Batch batch


# Called directly on the one-row paths, where a `cpdef` method would look for an override.
cdef inline int enter(ModelCore self, bint writing) except -1:
    if self._learner is None:
        raise TypeError(f"{type(self).__name__}.__init__ has not run")
    if self.readers < 0 or (writing and self.readers):
        raise RuntimeError("the model is in use by another call; learning needs it alone")
    self.readers = -1 if writing else self.readers + 1
    return 0


cdef inline void leave(ModelCore self, bint writing) noexcept:
    self.readers = 0 if writing else self.readers - 1


cdef class ModelCore(Stateful):
    """The Python half supplies `_record_reader()` and `_label_code(y, weight)`."""

    def __cinit__(self):
        self._codes, self._spare_scratch, self._negatives_kept = {}, [], 1

    def _use(self, Learner learner not None):
        self._learner = self.children["learner"] = learner

    def _forget_readers(self):
        self._spare_scratch, self.last_scratch = [], None

    cpdef _enter(self, bint writing):
        enter(self, writing)

    cpdef _leave(self, bint writing):
        leave(self, writing)

    cdef object encode(self, object x, Row* row):
        """Point `row` at x's entries. When done, hand the result back for reuse."""
        cdef Scratch scratch = self.last_scratch
        if scratch is not None:
            self.last_scratch = None
        elif self._spare_scratch:
            scratch = self._spare_scratch.pop()
        else:
            scratch = Scratch()
            scratch.reader, scratch.batch = self._record_reader(), Batch()
        scratch.reader.read_one(x, scratch.batch)
        if scratch.batch.field_names:
            self._meet_fields(scratch.batch)
        borrow_row(scratch.batch, 0, row)
        return scratch

    def _meet_fields(self, Batch batch):
        if self._learner.reads_names:
            for name, field in batch.field_names.items():
                self._learner.meet_field(name, field)
        batch.field_names = {}

    def learn_one(self, x, y=None, double weight=1.0):
        """Learn from the dict `x` and its label. A label of None or NaN changes nothing."""
        cdef double out[MAX_OUTPUTS]
        cdef double code
        cdef Row row
        if not weight >= 0 or isinf(weight):
            raise BadRow(f"a weight must be finite and not negative, not {weight}")
        enter(self, True)
        try:
            scratch = self.encode(x, &row)
            self._learner.prefetch(&row)
            if self._labels is None and type(y) is float and not isinf(y):
                code = y
            else:
                known = self._codes.get(y)
                code = self._label_code(y, weight) if known is None else known
            if code == code and weight > 0:
                self._learner.learn(&row, code, weight, out)
            self.last_scratch = scratch
        finally:
            leave(self, True)

    cdef int predict_row(self, object x, double* out) except -1:
        cdef Row row
        enter(self, False)
        try:
            scratch = self.encode(x, &row)
            self._learner.prefetch(&row)
            out[1] = 0
            self._learner.predict(&row, out)
            undo_sampling(out, self._negatives_kept)
            self.last_scratch = scratch
        finally:
            leave(self, False)
        return 0

    cdef object labelled(self, const double* out, Py_ssize_t outputs):
        """A prediction as users see it: a number, or each label's probability."""
        if self._labels is None:
            return out[0]
        return {self._labels[i]: out[i] for i in range(min(outputs, len(self._labels)))}

    def predict_one(self, x):
        """The predicted number, or the likeliest label (None before any has been seen)."""
        cdef double out[MAX_OUTPUTS]
        cdef Py_ssize_t i, best = 0
        self.predict_row(x, out)
        if self._labels is None:
            return out[0]
        for i in range(min(self._learner.outputs, len(self._labels))):
            if out[i] > out[best]:
                best = i
        return self._labels[best] if self._labels and self._learner.outputs else None

    def _outputs_one(self, x):
        """Everything that the learner predicts for x, as a list."""
        cdef double out[MAX_OUTPUTS]
        self.predict_row(x, out)
        return [out[i] for i in range(self._learner.outputs)]

    def _run(self, Batch batch not None, const double[:] labels, const double[:] weights,
             double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """Learn rows [start, stop), or only predict those whose label is NaN.

        Predictions go to the same rows of `out`, which may be None, and must otherwise have a
        column for each class among the labels. A BadRow gets the number of its `row`.
        """
        cdef double ignored[MAX_OUTPUTS]
        cdef double* first = ignored
        cdef Py_ssize_t i, stride = 0, done = 0
        if not 0 <= start < stop <= min(batch.size, labels.shape[0], weights.shape[0]):
            raise IndexError(stop)
        if out is not None:
            if out.shape[0] < stop or out.shape[1] < self._width():
                raise IndexError("the output is too small")
            first, stride = &out[start, 0], out.shape[1]
        cdef Targets targets = Targets(
            &labels[0], &weights[0], labels.strides[0] // 8, weights.strides[0] // 8
        )
        try:
            with nogil:
                self._learner.run(batch, start, stop, &targets, first, stride, &done)
        except BadRow as error:
            error.row = start + done
            raise
        finally:
            for i in range(done if stride > 1 and self._negatives_kept != 1 else 0):
                undo_sampling(first + i * stride, self._negatives_kept)

    def _width(self):
        """How many numbers a prediction can have while the known labels are learned."""
        return max(self._learner.outputs, len(self._labels or ()), 1)

    def _predict_proba_one(self, x):
        """Each label's probability for the dict `x`."""
        cdef double out[MAX_OUTPUTS]
        self.predict_row(x, out)
        return self.labelled(out, self._learner.outputs)
