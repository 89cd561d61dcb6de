"""Where each scored row goes: into the totals, the learning curve and the slices."""

from _streamcore.core.batch cimport Batch
from _streamcore.core.intrinsics cimport unlikely
from _streamcore.replay.slices cimport MAX_TAGS, count_shown

import numpy as np

cdef enum:
    POINTS = 512

POINT = ["rows", "time", *list(Progress(0, 0, 0, 0, 0, 0))]


cdef class Recorder(Stateful):
    """The curve is the totals at even steps. When it is full, every other point goes."""

    def __init__(self, Scores scores not None):
        self.scores, self.negatives_kept = scores, 1
        self.arrays = {
            "points": np.zeros((POINTS, len(POINT))),
            "spacing": np.array([0, 1, 1], np.int64),
            "latest": np.zeros(1),
        }
        self.bind()

    cpdef bind(self):
        self.points = <Point*> self.view("points", np.float64, (POINTS, len(POINT)))
        self.spacing = <int64_t*> self.view("spacing", np.int64, (3,))
        self.latest = <double*> self.view("latest", np.float64, (1,))
        if not (0 <= self.spacing[0] < POINTS and 1 <= self.spacing[1] < 2**56):
            raise ValueError("the learning curve is out of range")

    cdef void mark(self) noexcept nogil:
        cdef Py_ssize_t i
        self.points[self.spacing[0]] = now(self)
        self.spacing[0] += 1
        if self.spacing[0] == POINTS:
            for i in range(POINTS // 2):
                self.points[i] = self.points[2 * i + 1]
            self.spacing[0], self.spacing[1] = POINTS // 2, 2 * self.spacing[1]
        self.spacing[2] = <size_t> self.scores.rows[0] + self.spacing[1]

    def catch_up(self):
        """Extend the curve, after rows were added to the scores from elsewhere."""
        if self.scores.rows[0] >= self.spacing[2]:
            self.mark()

    def curve(self):
        """One row of POINT for each step, ending with the totals as they are."""
        cdef Point last = now(self)
        points = self.arrays["points"][:self.spacing[0]]
        if last.rows == (points[self.spacing[0] - 1, 0] if len(points) else 0):
            return points.copy()
        return np.vstack([points, <double[:len(POINT)]> <double*> &last])

    def add_rows(self, Batch batch not None, const double[:, ::1] out, const double[:] labels,
                 const double[:] weights, Py_ssize_t start, Py_ssize_t stop):
        """Take rows [start, stop) as shown, and score those with a label and a weight."""
        cdef double tags[MAX_TAGS]
        cdef double* tagged = NULL if self.slices is None else &tags[0]
        cdef Py_ssize_t i, outputs = out.shape[1]
        if batch.infos == NULL or not 0 <= start <= stop <= min(
            batch.size, out.shape[0], labels.shape[0], weights.shape[0]
        ):
            raise IndexError(stop)
        with nogil:
            for i in range(start, stop):
                self.scores.prefetch(&out[min(i + 16, stop - 1), 0], outputs)
                if unlikely(tagged != NULL) and weights[i] >= 0:
                    self.slices.tag(batch, i, tagged)
                    count_shown(self.slices)
                if labels[i] == labels[i] and weights[i] > 0:
                    record(self, &out[i, 0], outputs, labels[i], weights[i], batch.infos[i].time,
                           tagged)


cdef inline Point now(Recorder self) noexcept nogil:
    return Point(self.scores.rows[0], self.latest[0], self.scores.progress())
