"""Any loss through a least-squares learner: iteratively reweighted least squares, done online."""

from libc.math cimport fabs

from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport MAX_MEMO, Learner
from _streamcore.core.loss cimport Loss, Parabola, check_label
from _streamcore.linear.hashed cimport refuse_overflow

import numpy as np

cdef double MEMORY = 100  # rows, for the spread
cdef double CLIP = 4      # an error counts for at most this many spreads
cdef double CURVATURE_CLIP = 100


cdef struct Summary:
    double rows
    double spread     # the mean absolute error
    double curvature  # its mean


cdef class ReweightingLearner(Learner):
    """Teaches `inner` the parabola that has the loss's slope at each row's margin."""

    cdef Learner inner
    cdef Loss loss
    cdef Summary* summary

    def __init__(self, Learner inner not None, Loss loss not None):
        if inner.outputs != 1:
            raise ValueError("the inner learner must be a regressor")
        self.inner = self.children["inner"] = inner
        self.loss, self.outputs = loss, loss.outputs
        self.reads_fields, self.reads_names = inner.reads_fields, inner.reads_names
        self.arrays = {"summary": np.zeros(3)}
        self.bind()

    cpdef bind(self):
        self.summary = <Summary*> self.view("summary", np.float64, (3,))

    def to_array(self):
        return self.inner.to_array()

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        self.inner.predict(row, out)
        self.loss.link(out[0], out)
        return 0

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        serve_margin(self, row, out)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        check_label(self.loss, y)
        cdef double margin = serve_margin(self, row, out), unused
        cdef Summary s = self.summary[0]
        cdef double error = fabs(out[0] - y)
        s.rows += 1
        if s.spread == 0 or s.rows == 2:  # The first error is only the first label.
            s.spread = error
        s.spread += (min(error, CLIP * s.spread) - s.spread) / min(s.rows, MEMORY)
        cdef Parabola parabola = self.loss.parabola(margin, y, out, max(s.spread, 1e-300))
        # Weights average 1, whatever the scale of the labels, as the inner learner's prior expects.
        if s.rows > 1:
            parabola.curvature = min(parabola.curvature, CURVATURE_CLIP * s.curvature)
        s.curvature += (parabola.curvature - s.curvature) / s.rows
        if not fabs(parabola.target) + s.spread < 1e200:
            refuse_overflow()
        self.inner.learn(row, parabola.target, weight * parabola.curvature / s.curvature, &unused)
        self.summary[0] = s
        return 0

    cdef void prefetch(self, const Row* row) noexcept nogil:
        self.inner.prefetch(row)


cdef inline double serve_margin(ReweightingLearner self, const Row* row,
                                double* out) except? -1e308 nogil:
    cdef double margin
    cdef double unused[MAX_MEMO]
    self.inner.serve(row, &margin, unused)
    self.loss.link(margin, out)
    return margin
