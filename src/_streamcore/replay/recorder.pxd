from libc.stdint cimport int64_t

from _streamcore.core.state cimport Stateful
from _streamcore.replay.scores cimport Progress, Scores
from _streamcore.replay.slices cimport Slices


cdef struct Point:
    double rows
    double time
    Progress totals


cdef class Recorder(Stateful):
    cdef readonly Scores scores
    cdef public Slices slices  # or None
    cdef public double negatives_kept
    cdef Point* points
    cdef int64_t* spacing  # the number of points, the rows between two, and the row of the next
    cdef double* latest

    cdef void mark(self) noexcept nogil


# Score one prediction as it was served. `tags` come from the slices, or are NULL.
cdef inline int record(Recorder self, const double* out, Py_ssize_t outputs, double y,
                       double weight, double time, const double* tags) except -1 nogil:
    if self.negatives_kept != 1 and y == 0:
        weight /= self.negatives_kept
    self.scores.add(out, outputs, y, weight)
    self.latest[0] = time
    if self.scores.rows[0] >= self.spacing[2]:
        self.mark()
    return 0 if tags == NULL else self.slices.add(tags, out, outputs, y, weight)
