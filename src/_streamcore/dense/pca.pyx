"""Principal components, from the exact running covariance."""

from libc.stdint cimport int64_t

from _streamcore.core.state cimport data_of
from _streamcore.dense.algebra cimport add_scaled, dots
from _streamcore.dense.coordinates cimport Coordinates
from _streamcore.dense.learner cimport DenseLearner
from _streamcore.stats.blocks cimport (
    Blocks, block_rows, blocks_add, blocks_bind, blocks_scratch, blocks_summarise, widened_record
)
from _streamcore.stats.record cimport MEANS, WEIGHT, record_length

import numpy as np

from _streamcore.core.state import aligned_zeros

cdef Py_ssize_t MAX_FEATURES = 2048


cdef class PrincipalLearner(DenseLearner):
    """A basis is the mean and then each axis, as rows.

    With a `period`, predictions use the basis in the state. Without, they use that of all rows,
    which is computed when first needed.
    """

    cdef Py_ssize_t period
    cdef Blocks blocks
    cdef object scratch, exact
    cdef int64_t* rows
    cdef double* basis
    cdef bint stale

    def __init__(self, Py_ssize_t components, Py_ssize_t period):
        super().__init__(Coordinates(MAX_FEATURES))
        self.transforms = True
        self.outputs, self.period = components, period
        width = self.coordinates.width
        self.arrays = {
            "record": np.zeros(record_length(width)),
            "waiting": np.zeros((block_rows(width), width)),
            "filled": np.zeros(1, np.int64),
            "rows": np.zeros(1, np.int64),
            "basis": np.zeros((components + 1 if period else 0, width)),
        }
        self.bind()

    cdef int widen(self) except -1:
        width = self.coordinates.width
        self.arrays["record"] = widened_record(self.arrays["record"], self.blocks.d, width)
        self.pad("waiting", (-1, width))
        return self.pad("basis", (-1, width))

    cpdef bind(self):
        width = self.coordinates.width
        blocks_bind(&self.blocks, self, width)
        self.scratch = aligned_zeros(blocks_scratch(width))
        self.blocks.scratch = <double*> data_of(self.scratch)
        self.rows = <int64_t*> self.view("rows", np.int64, (1,))
        self.basis = <double*> self.view(
            "basis", np.float64, (self.outputs + 1 if self.period else 0, width)
        )
        self.stale = not self.period

    def spectrum(self):
        """The basis of all rows so far, the variance along each axis, and the total variance."""
        width, size = self.coordinates.width, self.coordinates.size
        record = np.zeros(record_length(width))
        blocks_summarise(&self.blocks, <double*> data_of(record))
        covariance = np.zeros((width, width))
        covariance[np.tril_indices(width)] = record[MEANS + width:]
        covariance /= record[WEIGHT] - 1 if record[WEIGHT] > 1 else 1
        values, vectors = np.linalg.eigh(covariance[:size, :size])
        basis, variances = aligned_zeros((self.outputs + 1, width)), np.zeros(self.outputs)
        basis[0] = record[MEANS:MEANS + width]
        for i in range(min(self.outputs, size)):
            axis, variances[i] = vectors[:, size - 1 - i], max(values[size - 1 - i], 0)
            basis[i + 1, :size] = axis * np.sign(axis[np.abs(axis).argmax()])
        return basis, variances, covariance.trace()

    def current_basis(self):
        if self.stale:
            basis = self.spectrum()[0]
            if self.stale:  # Otherwise another thread came first, and is reading its own.
                self.exact, self.basis = basis, <double*> data_of(basis)
                self.stale = False
        return self.arrays["basis"] if self.period else self.exact

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        cdef Py_ssize_t width = self.coordinates.width
        if self.stale:
            with gil:
                self.current_basis()
        add_scaled(x, -1, self.basis, width)
        dots(self.basis + width, self.outputs, width, x, out)
        return 0

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        blocks_add(&self.blocks, x, weight)
        self.rows[0] += 1
        cdef int64_t rows = self.rows[0]
        if not self.period:
            self.stale = True
        elif rows % self.period == 0 or (rows < self.period and rows & (rows - 1) == 0):
            self.refresh()
        return 0

    cdef int refresh(self) except -1 with gil:
        basis, old = self.spectrum()[0], self.arrays["basis"]
        # An axis keeps its direction, since a learner downstream has a weight for it.
        basis[1:][(basis[1:] * old[1:]).sum(axis=1) < 0] *= -1
        old[...] = basis
        return 0
