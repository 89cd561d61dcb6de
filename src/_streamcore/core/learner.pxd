from libc.stdint cimport uint32_t

from _streamcore.core.batch cimport Batch, Row
from _streamcore.core.state cimport Stateful

cdef enum:
    MAX_OUTPUTS = 1024  # the most classes, and so the room that every `out` has
    MAX_MEMO = 4


cdef class Learner(Stateful):
    # How many numbers a prediction has: 1 for regression, and one probability per class for
    # classification. Classes are numbered from 0; a learner that takes any number of them raises
    # `outputs` as it learns, and gives no probability to a class that it has not learned yet.
    cdef readonly Py_ssize_t outputs
    # Whether `amend` works, and how many numbers `serve` leaves in its memo.
    cdef readonly bint can_amend
    cdef readonly Py_ssize_t memo_size
    # Whether the learner looks at `Row.fields`, and whether it wants `meet_field` calls.
    cdef readonly bint reads_fields, reads_names

    # Write `outputs` numbers to `out`. Changes nothing, so many threads may call it at once.
    cdef int predict(self, const Row* row, double* out) except -1 nogil

    # Write to `out` what `predict` would have, then learn. y is a finite number or a class index
    # below MAX_OUTPUTS, and the weight is finite and positive. To refuse the row, raise BadRow
    # before changing anything.
    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil

    # `predict`, for the one caller that is also teaching the learner, so it may use the learner's
    # scratch memory. It leaves `memo_size` numbers for `learn_served` and `amend`.
    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil

    # `learn`, for a row that was served earlier. The memo lets a learner judge its parts by what
    # they said then, before they had seen the rows in between.
    cdef int learn_served(self, const Row* row, double y, double weight,
                          const double* memo) except -1 nogil

    # Under log loss, turn a row that was learned as a negative into a positive: a gradient of
    # -weight on the margin.
    cdef int amend(self, const Row* row, double weight, const double* memo) except -1 nogil

    # A hint that this row comes soon, where no `Row.upcoming` says so. Only keys and size are set.
    cdef void prefetch(self, const Row* row) noexcept nogil

    # Learn rows [start, stop) of a batch in order, or only predict those whose label is NaN or
    # whose weight is 0; skip those of negative weight. Row i's prediction goes to
    # out + (i - start) * stride; a stride of 0 means that the predictions are not wanted. `done`
    # counts the finished rows, also when a row raises. Override it to use several threads.
    cdef int run(self, Batch batch, Py_ssize_t start, Py_ssize_t stop, const Targets* targets,
                 double* out, Py_ssize_t stride, Py_ssize_t* done) except -1 nogil

    # Told the name of a field before the first row that has it. Not part of the state.
    cpdef meet_field(self, str name, uint32_t field)


# Row i's label and weight are labels[i * label_stride] and weights[i * weight_stride].
cdef struct Targets:
    const double* labels
    const double* weights
    Py_ssize_t label_stride
    Py_ssize_t weight_stride
