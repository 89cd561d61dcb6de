"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro 2009), in the paper's symbols."""

cimport cython
from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.dense.algebra cimport add_scaled, dot, dots
from _streamcore.dense.coordinates cimport MAX_DENSE, Coordinates
from _streamcore.dense.learner cimport DenseLearner

import numpy as np

cdef enum:
    MAX_SWEEPS = 200

# Coordinate descent stops once no entry moves by this share of the row's largest correlation.
cdef double LEARNING_TOLERANCE = 1e-2, CODING_TOLERANCE = 1e-5


@cython.final
cdef class DictionaryLearner(DenseLearner):
    """Predicts the code a that minimises ‖x − aᵀD‖²/2 + alpha·‖a‖₁, with the atoms as rows of D."""

    cdef double alpha
    cdef Py_ssize_t batch_size
    cdef double* atoms
    cdef double* gram  # D·Dᵀ
    cdef double* A     # Σ a·aᵀ
    cdef double* B     # Σ a·xᵀ
    cdef int64_t* rows

    def __init__(self, Py_ssize_t k, double alpha, Py_ssize_t batch_size):
        super().__init__(Coordinates(MAX_DENSE))
        self.transforms = True
        self.outputs, self.alpha, self.batch_size = k, alpha, batch_size
        self.arrays = {name: np.zeros((k, k)) for name in ("gram", "A")}
        self.arrays.update({name: np.zeros((k, self.coordinates.width)) for name in ("atoms", "B")})
        self.arrays["rows"] = np.zeros(1, np.int64)
        self.bind()

    cdef int widen(self) except -1:
        self.pad("atoms", (-1, self.coordinates.width))
        return self.pad("B", (-1, self.coordinates.width))

    cpdef bind(self):
        k, width = self.outputs, self.coordinates.width
        self.atoms = <double*> self.view("atoms", np.float64, (k, width))
        self.B = <double*> self.view("B", np.float64, (k, width))
        self.gram = <double*> self.view("gram", np.float64, (k, k))
        self.A = <double*> self.view("A", np.float64, (k, k))
        self.rows = <int64_t*> self.view("rows", np.int64, (1,))
        if not 0 <= self.rows[0] < 1LL << 62:
            raise ValueError("the number of rows is out of range")

    cdef void encode(self, const double* x, double tolerance, double* code) noexcept nogil:
        cdef double left[MAX_OUTPUTS]  # Each atom's correlation with the residual.
        cdef Py_ssize_t j, _, k = self.outputs
        cdef double pull, excess, step, moved, largest = 0
        dots(self.atoms, k, self.coordinates.width, x, left)
        for j in range(k):
            code[j], largest = 0, max(largest, fabs(left[j]))
        for _ in range(MAX_SWEEPS):
            moved = 0
            for j in range(k):
                pull = left[j] + self.gram[j * k + j] * code[j]
                excess = fabs(pull) - self.alpha
                if excess <= 0 and code[j] == 0:
                    continue
                step = -code[j]
                if excess > 0:
                    step += copysign(excess, pull) / self.gram[j * k + j]
                code[j] += step
                add_scaled(left, -step, self.gram + j * k, k)
                moved = max(moved, fabs(step))
            if moved <= tolerance * largest:
                break

    cdef int predict_dense(self, double* x, double offset, double* out) except -1 nogil:
        self.encode(x, CODING_TOLERANCE, out)
        return 0

    cdef int learn_dense(self, double* x, double offset, double y, double weight,
                         double* out) except -1 nogil:
        cdef double code[MAX_OUTPUTS]
        cdef Py_ssize_t j, k = self.outputs, width = self.coordinates.width
        self.rows[0] += 1
        if self.rows[0] <= k:
            self.restart_atom(self.rows[0] - 1, x)
        self.encode(x, LEARNING_TOLERANCE, code)
        for j in range(k):
            if code[j] != 0:
                add_scaled(self.A + j * k, weight * code[j], code, k)
                add_scaled(self.B + j * width, weight * code[j], x, width)
        if self.rows[0] % self.batch_size == 0:
            self.update_atoms()
            self.revive_an_atom(x)
            self.fade(self.rows[0] // self.batch_size)
        return 0

    cdef void update_atoms(self) noexcept nogil:
        """One round of block coordinate descent, with each atom kept in the unit ball."""
        cdef double u[MAX_DENSE]
        cdef Py_ssize_t i, j, k = self.outputs, width = self.coordinates.width
        cdef double length
        for j in range(k):
            if not self.A[j * k + j] > 1e-100:
                continue
            memcpy(u, self.B + j * width, width * sizeof(double))
            for i in range(k):
                if i != j and self.A[j * k + i] != 0:
                    add_scaled(u, -self.A[j * k + i], self.atoms + i * width, width)
            for i in range(width):
                u[i] /= self.A[j * k + j]
            length = max(sqrt(dot(u, u, width)), 1.0)
            for i in range(width):
                self.atoms[j * width + i] = u[i] / length
        for j in range(k):
            dots(self.atoms, k, width, self.atoms + j * width, self.gram + j * k)

    cdef void revive_an_atom(self, const double* x) noexcept nogil:
        """The first atom that codes hardly anything starts again from this row."""
        cdef Py_ssize_t j, k = self.outputs
        cdef double usage = 0
        for j in range(k):
            usage += self.A[j * k + j] / k
        for j in range(k):
            if self.A[j * k + j] <= 1e-6 * usage:
                self.restart_atom(j, x)
                return

    cdef void restart_atom(self, Py_ssize_t j, const double* x) noexcept nogil:
        cdef Py_ssize_t i, k = self.outputs, width = self.coordinates.width
        cdef double length = sqrt(dot(x, x, width))
        if length == 0:
            return
        for i in range(width):
            self.atoms[j * width + i] = x[i] / length
        memset(self.B + j * width, 0, width * sizeof(double))
        dots(self.atoms, k, width, self.atoms + j * width, self.gram + j * k)
        for i in range(k):
            self.gram[i * k + j] = self.gram[j * k + i]
            self.A[i * k + j] = self.A[j * k + i] = 0

    cdef void fade(self, double batches) noexcept nogil:
        """Early codes came from a poor dictionary, so batch t ends up with a weight like t⁸."""
        cdef double kept = batches / (batches + 8)
        cdef Py_ssize_t i
        for i in range(self.outputs * self.outputs):
            self.A[i] *= kept
        for i in range(self.outputs * self.coordinates.width):
            self.B[i] *= kept
