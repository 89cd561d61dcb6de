# A record whose rows of weight 1 join it a block at a time, which turns a chain of dependent
# updates into vector sums. The unfinished block is part of the state, so results do not depend on
# how the rows were handed over.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from _streamcore.core.state cimport Stateful
from _streamcore.dense.algebra cimport LANES, dots, mean_and_squares, total
from _streamcore.stats.record cimport (
    FADED_SQUARES, MEANS, record_add, record_add_point, record_copy, record_length
)


cdef struct Blocks:
    double* record
    double* waiting   # block_rows(d) × d
    int64_t* filled
    double* scratch   # blocks_scratch(d) doubles
    Py_ssize_t d


cdef inline Py_ssize_t block_rows(Py_ssize_t d) noexcept nogil:
    return 256 if d == 1 else 64


cdef inline Py_ssize_t blocks_scratch(Py_ssize_t d) noexcept nogil:
    return (block_rows(d) + 2) * d


cdef inline int blocks_bind(Blocks* self, Stateful owner, Py_ssize_t d) except -1:
    """Point at the owner's arrays 'record', 'waiting' and 'filled'."""
    self.d = d
    self.record = <double*> owner.view("record", "float64", (record_length(d),))
    self.waiting = <double*> owner.view("waiting", "float64", (block_rows(d), d))
    self.filled = <int64_t*> owner.view("filled", "int64", (1,))
    if not 0 <= self.filled[0] < block_rows(d):
        raise ValueError("the number of waiting rows is out of range")
    return 0


cdef inline double centre(double* column, Py_ssize_t width, const double* values, Py_ssize_t n,
                          Py_ssize_t stride) noexcept nogil:
    """Write n values less their mean, then zeros. The mean of a constant comes out exact."""
    cdef double first = values[0], shift
    cdef Py_ssize_t i
    for i in range(n):
        column[i] = values[i * stride] - first
    for i in range(n, width):
        column[i] = 0
    shift = total(column, width) / n
    for i in range(n):
        column[i] -= shift
    return first + shift


cdef inline void fold(double* record, const double* rows, Py_ssize_t n, Py_ssize_t d,
                      double* scratch) noexcept nogil:
    """Add up to a block of rows: their mean as one heavy point, and their scatter around it."""
    cdef double* mean = scratch
    cdef double* sums = scratch + d
    cdef double* centred = scratch + 2 * d  # Column by column.
    cdef double* products = record + MEANS + d
    cdef Py_ssize_t i, j, width = (n + LANES - 1) & -LANES
    if n == 0:
        return
    if d == 1 and n % 16 == 0:
        mean_and_squares(rows, n, mean)
        products[0] += sums[0]
    else:
        for j in range(d):
            mean[j] = centre(centred + j * width, width, rows + j, n, d)
        for i in range(d):
            dots(centred, i + 1, width, centred + i * width, sums)
            for j in range(i + 1):
                products[j] += sums[j]
            products += i + 1
    record[FADED_SQUARES] += n
    record_add_point(record, mean, n, d, sums)


cdef inline void blocks_flush(Blocks* self) noexcept nogil:
    fold(self.record, self.waiting, self.filled[0], self.d, self.scratch)
    # Cleared, so that equal histories have equal states even if some blocks never waited here.
    memset(self.waiting, 0, self.filled[0] * self.d * sizeof(double))
    self.filled[0] = 0


cdef inline void blocks_add(Blocks* self, const double* row, double weight) noexcept nogil:
    if weight != 1:
        record_add(self.record, row, weight, self.d, self.scratch)
        return
    memcpy(self.waiting + self.filled[0] * self.d, row, self.d * sizeof(double))
    self.filled[0] += 1
    if self.filled[0] == block_rows(self.d):
        blocks_flush(self)


cdef inline void blocks_summarise(const Blocks* self, double* record) noexcept nogil:
    """Write the record of every row so far."""
    record_copy(record, self.record, self.d)
    fold(record, self.waiting, self.filled[0], self.d, self.scratch)
