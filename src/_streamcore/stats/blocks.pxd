# A record whose rows of weight 1 join it a block at a time, which turns a chain of dependent
# updates into vector sums. The unfinished block is part of the state, so results do not depend on
# how the rows were handed over.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from _streamcore.core.state cimport Stateful
from _streamcore.dense.algebra cimport PANEL, add_products, mean_and_squares
from _streamcore.stats.record cimport MEANS, record_add, record_copy, record_length


cdef struct Blocks:
    double* record
    double* waiting   # block_rows(d) × d
    int64_t* filled
    double* scratch   # blocks_scratch(d) doubles
    Py_ssize_t d


cdef inline Py_ssize_t block_rows(Py_ssize_t d) noexcept nogil:
    return 256 if d == 1 else 64


cdef inline Py_ssize_t fold_scratch(Py_ssize_t n, Py_ssize_t d) noexcept nogil:
    return (n + 2) * ((d + PANEL - 1) & -PANEL)


cdef inline Py_ssize_t blocks_scratch(Py_ssize_t d) noexcept nogil:
    return fold_scratch(block_rows(d), d)


cdef inline int blocks_bind(Blocks* self, Stateful owner, Py_ssize_t d) except -1:
    """Point at the owner's arrays 'record', 'waiting' and 'filled'."""
    self.d = d
    self.record = <double*> owner.view("record", "float64", (record_length(d),))
    self.waiting = <double*> owner.view("waiting", "float64", (block_rows(d), d))
    self.filled = <int64_t*> owner.view("filled", "int64", (1,))
    if not 0 <= self.filled[0] < block_rows(d):
        raise ValueError("the number of waiting rows is out of range")
    return 0


cdef inline void fold(double* record, const double* rows, const double* weights, Py_ssize_t n,
                      Py_ssize_t d, double* scratch) noexcept nogil:
    """Add n rows: their mean as one heavy point, and their scatter around it.

    `weights` may be NULL.
    """
    cdef double* mean = scratch
    cdef double* products = record + MEANS + d
    cdef double weight = n
    if n == 0:
        return
    if d == 1 and n % 16 == 0 and weights == NULL:
        mean_and_squares(rows, n, mean)
        products[0] += mean[1]
    else:
        weight = add_products(products, mean, rows, weights, n, d, scratch + fold_scratch(0, d))
    record_add(record, mean, weight, d, scratch + d)


cdef inline void blocks_flush(Blocks* self) noexcept nogil:
    fold(self.record, self.waiting, NULL, self.filled[0], self.d, self.scratch)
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


cdef inline void blocks_add_number(Blocks* self, double value) noexcept nogil:
    """`blocks_add` for one column and a weight of 1."""
    self.waiting[self.filled[0]] = value
    self.filled[0] += 1
    if self.filled[0] == block_rows(1):
        blocks_flush(self)


cdef inline void blocks_summarise(const Blocks* self, double* record) noexcept nogil:
    """Write the record of every row so far."""
    record_copy(record, self.record, self.d)
    fold(record, self.waiting, NULL, self.filled[0], self.d, self.scratch)


cdef inline object widened_record(object old, Py_ssize_t before, Py_ssize_t d):
    """A record of `before` columns as one of d, in which the new columns have always been 0."""
    import numpy as np

    record, means_end = np.zeros(record_length(d)), MEANS + before
    record[:means_end] = old[:means_end]
    record[MEANS + d:][:len(old) - means_end] = old[means_end:]
    return record
