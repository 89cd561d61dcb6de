"""Factorization machines: pairs of features learn what a child model leaves over.

The child, a linear model or another machine, learns as if it were alone. A second-order online fit
of two numbers decides how much of its margin and of the pairs' sum to use, so pairs count only as
far as they have helped.
"""

from libc.math cimport fabs, isfinite, log, sqrt
from libc.stdint cimport uint32_t, uint64_t

from _streamcore.core cimport intrinsics
from _streamcore.core.batch cimport Row
from _streamcore.core.intrinsics cimport (
    avx2_void, baseline_void, outlined_void, unlikely, use_avx2,
)
from _streamcore.core.learner cimport MAX_MEMO, Learner
from _streamcore.core.loss cimport sigmoid
from _streamcore.core.random cimport random_uniform, scramble
from _streamcore.linear.features cimport LANES
from _streamcore.linear.hashed cimport refuse_overflow

import numpy as np

from _streamcore.core.batch import BadRow
from _streamcore.core.state import aligned_zeros

cdef enum:
    MAX_RANK = 256
    MAX_AWARE_ENTRIES = 1024

MAX_FACTORS = MAX_RANK

cdef bint AVX2 = use_avx2()
cdef double BLEND_PRIOR = 0.03
cdef double BLEND_FORGETTING = 1e-4
cdef double ERROR_CLIP = 8  # regression: an error counts for at most this many typical ones


# A vector's rate is learning_rate / G if it is bold, and learning_rate / √G (AdaGrad) if not.
# G is 1 plus the sum of its squared gradients.
cdef struct Pace:
    double start  # the expected length of a new vector
    double learning_rate
    double l2
    bint bold


cdef struct Summary:
    double weight      # of the rows so far
    double length_sum  # weighted sum of their squared lengths
    double unit        # regression: the child's typical error
    double blend[2]    # the child's share beyond 1, and the pairs' share
    double information[3]  # the blend's symmetric matrix


# A slot is a vector of `width` doubles, followed by its G, which is 0 until it is first learned.
cdef struct Factors:
    double* table
    uint32_t mask
    Py_ssize_t rank, width  # the width is the rank, padded with zeros to whole LANES
    bint field_aware
    uint64_t seed
    Pace pace


# A row in an order of its own. Entries that share a field share vectors, and pairs are learned one
# after another, so the order that a dict happened to have would change the model.
cdef struct SortedRow:
    Row row
    uint32_t keys[MAX_AWARE_ENTRIES]
    uint32_t fields[MAX_AWARE_ENTRIES]
    double values[MAX_AWARE_ENTRIES]


# One row on its way through the factors.
cdef struct Pass:
    Factors factors
    const Row* row
    SortedRow sorted  # where `row` points, if the model is field-aware
    bint updating
    double length  # Σ x²
    double pairs   # Σ over i < j of <v_i, v_j> x_i x_j
    double slope   # of the loss by `pairs`
    double decay
    double sums[MAX_RANK]     # Σ v_i x_i
    double squares[MAX_RANK]  # Σ (v_i x_i)²


cdef class FactorizationLearner(Learner):
    """Expects numbers of about unit size. Two outputs of `child` mean log loss."""

    cdef Learner child
    cdef Factors factors
    cdef Summary* summary

    def __init__(self, Learner child not None, int bits, Py_ssize_t rank, bint field_aware,
                 Pace pace, uint64_t seed):
        if not 0 < rank <= MAX_RANK:
            raise ValueError(f"the rank must be from 1 to {MAX_RANK}")
        self.child = self.children["child"] = child
        self.outputs, self.reads_names = child.outputs, child.reads_names
        width, mask = (rank + LANES - 1) // LANES * LANES, (1ULL << bits) - 1
        self.factors = Factors(NULL, mask, rank, width, field_aware, scramble(seed), pace)
        self.arrays = {
            "factors": aligned_zeros((self.factors.mask + 1LL, width + 1)),
            "summary": np.zeros(sizeof(Summary) // sizeof(double)),
        }
        self.bind()

    cpdef bind(self):
        self.factors.table = <double*> self.view(
            "factors", np.float64, (self.factors.mask + 1LL, self.factors.width + 1)
        )
        self.summary = <Summary*> self.view(
            "summary", np.float64, (sizeof(Summary) // sizeof(double),)
        )

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        cdef Pass p
        cdef double parts[2]
        read_pairs(self, row, &p)
        self.child.predict(p.row, out)
        combine(self, &p, parts, out)
        return 0

    cdef int serve(self, const Row* row, double* out, double* memo) except -1 nogil:
        cdef Pass p
        cdef double parts[2]
        cdef double unused[MAX_MEMO]
        read_pairs(self, row, &p)
        self.child.serve(p.row, out, unused)
        combine(self, &p, parts, out)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        cdef Summary* s = self.summary
        cdef Pass p
        cdef double parts[2]
        cdef double error, own_error, curvature = 1
        if not weight < 1e100:
            refuse_overflow()
        read_pairs(self, row, &p)
        self.child.learn(p.row, y, weight, out)
        cdef double child_error = out[0] - y
        combine(self, &p, parts, out)
        if self.outputs == 2:
            error, curvature = out[1] - y, out[0] * out[1]
            own_error = sigmoid(parts[0] + parts[1]) - y
        else:
            measure_unit(s, child_error, weight)
            error = in_units(s, out[0] - y)
            own_error = in_units(s, child_error + parts[1] * s.unit)
        learn_blend(s, parts, weight * error, weight * curvature)
        p.slope, p.decay = weight * own_error * pair_scale(s, &p), weight * self.factors.pace.l2
        p.updating = True
        visit_factors(&p)
        s.weight += weight
        s.length_sum += weight * p.length
        return 0

    cdef void prefetch(self, const Row* row) noexcept nogil:
        self.child.prefetch(row)


cdef const Row* sort_row(const Row* row, SortedRow* s) noexcept nogil:
    """By field, key and value. Insertion costs less than the pairs will."""
    cdef Py_ssize_t i, at
    cdef uint64_t rank, other
    for i in range(row.size):
        at, rank = i, <uint64_t> row.fields[i] << 32 | row.keys[i]
        while at:
            other = <uint64_t> s.fields[at - 1] << 32 | s.keys[at - 1]
            if other < rank or (other == rank and s.values[at - 1] <= row.values[i]):
                break
            s.keys[at], s.fields[at] = s.keys[at - 1], s.fields[at - 1]
            s.values[at] = s.values[at - 1]
            at -= 1
        s.keys[at], s.fields[at], s.values[at] = row.keys[i], row.fields[i], row.values[i]
    s.row = row[0]
    s.row.keys, s.row.fields, s.row.values = s.keys, s.fields, s.values
    return &s.row


cdef inline int read_pairs(FactorizationLearner self, const Row* row, Pass* p) except -1 nogil:
    if self.factors.field_aware and row.size > MAX_AWARE_ENTRIES:
        with gil:
            raise BadRow(
                f"a field-aware model takes at most {MAX_AWARE_ENTRIES:,} features in a row, "
                f"not {row.size:,}"
            )
    p.factors, p.updating = self.factors, False
    p.row = sort_row(row, &p.sorted) if self.factors.field_aware else row
    visit_factors(p)
    if not isfinite(p.pairs):
        refuse_overflow()
    return 0


cdef inline double pair_scale(const Summary* s, const Pass* p) noexcept nogil:
    """Keeps the pairs' sum of one size, however many features the rows have."""
    return 1 / sqrt(max((s.length_sum + p.length) / (s.weight + 1), 1.0))


cdef inline void combine(FactorizationLearner self, const Pass* p, double* parts,
                         double* out) noexcept nogil:
    """Turn the child's prediction in `out` into the whole one. The blend's inputs go to `parts`."""
    cdef Summary* s = self.summary
    parts[0], parts[1] = 0, p.pairs * pair_scale(s, p)
    if self.outputs == 2:
        parts[0] = log(max(out[1], 1e-16) / max(out[0], 1e-16))
        out[1] = sigmoid((1 + s.blend[0]) * parts[0] + s.blend[1] * parts[1])
        out[0] = 1 - out[1]
    else:
        out[0] += s.blend[1] * parts[1] * s.unit


cdef inline void measure_unit(Summary* s, double error, double weight) noexcept nogil:
    cdef double size = min(fabs(error), ERROR_CLIP * s.unit if s.unit > 0 else 1e100)
    if s.weight > 0:  # The first error is only the first label.
        s.unit += (size - s.unit) * max(weight / (s.weight + weight), 1e-3)


cdef inline double in_units(const Summary* s, double error) noexcept nogil:
    return max(min(error / s.unit, ERROR_CLIP), -ERROR_CLIP) if s.unit > 0 else 0


cdef inline void learn_blend(Summary* s, const double* parts, double slope,
                             double curvature) noexcept nogil:
    cdef double* h = s.information
    cdef int i
    for i in range(3):
        h[i] += curvature * parts[i // 2] * parts[(i + 1) // 2] - BLEND_FORGETTING * h[i]
    cdef double ridge = 1 / BLEND_PRIOR + fabs(slope) * (fabs(parts[0]) + fabs(parts[1]))
    ridge += 1e-9 * (h[0] + h[2])
    cdef double step = slope / ((h[0] + ridge) * (h[2] + ridge) - h[1] * h[1])
    s.blend[0] -= step * ((h[2] + ridge) * parts[0] - h[1] * parts[1])
    s.blend[1] -= step * ((h[0] + ridge) * parts[1] - h[1] * parts[0])


cdef inline double* vector_of(const Factors* f, uint32_t key) noexcept nogil:
    return f.table + (key & f.mask) * (f.width + 1)


cdef inline double* vector_for(const Factors* f, const Row* row, Py_ssize_t i,
                               Py_ssize_t j) noexcept nogil:
    """Entry i's vector for the field of entry j."""
    return vector_of(f, row.keys[i] + ((row.fields[j] + 1ULL) * 0x9E3779B97F4A7C15ULL >> 32))


cdef outlined_void start_vector(Factors f, double* vector) noexcept nogil:
    """Random, but fixed by the seed and the slot."""
    cdef uint64_t state = scramble(f.seed + (vector - f.table))
    cdef Py_ssize_t k
    for k in range(f.rank):
        vector[k] = (2 * random_uniform(&state) - 1) * f.pace.start * sqrt(3.0 / f.rank)
    vector[f.width] = 1


cdef inline double inner(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    """Unlike `dot`, this unrolls to a few instructions when the width is a constant."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(0, width, 4):
        total += (a[k] * b[k] + a[k + 2] * b[k + 2]) + (a[k + 1] * b[k + 1] + a[k + 3] * b[k + 3])
    return total


cdef inline void descend(const Factors* f, double* vector, const double* gradient) noexcept nogil:
    """One rate serves the whole vector."""
    cdef Py_ssize_t k
    cdef double total = vector[f.width] + inner(gradient, gradient, f.width)
    cdef double rate = f.pace.learning_rate / (total if f.pace.bold else sqrt(total))
    for k in range(f.width):
        vector[k] -= rate * gradient[k]
    vector[f.width] = total


cdef inline void read_plain(Pass* p, const Factors* f) noexcept nogil:
    """Rendle's identity: the pairs' sum is (|Σ v x|² - Σ |v x|²) / 2."""
    cdef double sums[LANES]
    cdef double squares[LANES]
    cdef const double* vector
    cdef Row row = p.row[0]
    cdef Py_ssize_t i, k, first
    cdef double x, pairs = 0
    for first in range(0, f.width, 4):
        for k in range(LANES):
            sums[k] = squares[k] = 0
        for i in range(row.size):
            vector = vector_of(f, row.upcoming[i]) + first
            intrinsics.prefetch(vector)
            intrinsics.prefetch(vector + LANES)
            vector, x = vector_of(f, row.keys[i]) + first, row.values[i]
            for k in range(LANES):
                sums[k] += vector[k] * x
                squares[k] += (vector[k] * x) * (vector[k] * x)
        for k in range(LANES):
            p.sums[first + k], p.squares[first + k] = sums[k], squares[k]
    for k in range(f.width):
        pairs += p.sums[k] * p.sums[k] - p.squares[k]
    p.pairs = pairs / 2


cdef inline void update_plain(Pass* p, const Factors* f) noexcept nogil:
    cdef double gradient[MAX_RANK]
    cdef double sums[MAX_RANK]
    cdef double* vector
    cdef Row row = p.row[0]
    cdef Py_ssize_t i, k
    cdef double x, slope = p.slope, decay = p.decay
    for k in range(f.width):
        sums[k] = p.sums[k]
    for i in range(row.size):
        vector, x = vector_of(f, row.keys[i]), row.values[i]
        if x == 0:
            continue
        for k in range(f.width):
            gradient[k] = slope * x * sums[k] + (decay - slope * x * x) * vector[k]
        if unlikely(vector[f.width] == 0):
            start_vector(f[0], vector)
        descend(f, vector, gradient)


cdef inline void read_aware(Pass* p, const Factors* f) noexcept nogil:
    cdef Row row = p.row[0]
    cdef Py_ssize_t i, j
    cdef double pairs = 0
    for i in range(row.size):
        for j in range(i):
            pairs += row.values[i] * row.values[j] * inner(
                vector_for(f, &row, i, j), vector_for(f, &row, j, i), f.width
            )
    p.pairs = pairs


cdef inline void update_aware(Pass* p, const Factors* f) noexcept nogil:
    cdef double left_gradient[MAX_RANK]
    cdef double right_gradient[MAX_RANK]
    cdef double* left
    cdef double* right
    cdef Row row = p.row[0]
    cdef Py_ssize_t i, j, k
    cdef double slope, decay = p.decay
    for i in range(row.size):
        for j in range(i):
            left, right = vector_for(f, &row, i, j), vector_for(f, &row, j, i)
            slope = p.slope * row.values[i] * row.values[j]
            if slope == 0:
                continue
            if unlikely(left[f.width] == 0):
                start_vector(f[0], left)
            if unlikely(right[f.width] == 0):
                start_vector(f[0], right)
            for k in range(f.width):
                left_gradient[k] = slope * right[k] + decay * left[k]
                right_gradient[k] = slope * left[k] + decay * right[k]
            descend(f, left, left_gradient)
            descend(f, right, right_gradient)


cdef inline void visit_at_width(Pass* p, Py_ssize_t width) noexcept nogil:
    cdef Factors f = p.factors  # A copy, which writes to the table cannot alias.
    f.width = width
    if f.field_aware and p.updating:
        update_aware(p, &f)
    elif f.field_aware:
        read_aware(p, &f)
    elif p.updating:
        update_plain(p, &f)
    else:
        read_plain(p, &f)


cdef inline void visit(Pass* p) noexcept nogil:
    cdef Py_ssize_t i
    if not p.updating:
        p.length = 0
        for i in range(p.row.size):
            p.length += p.row.values[i] * p.row.values[i]
    # A constant width lets the compiler unroll the loops of the default rank.
    if p.factors.width == 4:
        visit_at_width(p, 4)
    else:
        visit_at_width(p, p.factors.width)


cdef avx2_void visit_with_avx2(Pass* p) noexcept nogil:
    visit(p)


cdef baseline_void visit_without_avx2(Pass* p) noexcept nogil:
    visit(p)


cdef inline void visit_factors(Pass* p) noexcept nogil:
    if AVX2:
        visit_with_avx2(p)
    else:
        visit_without_avx2(p)
