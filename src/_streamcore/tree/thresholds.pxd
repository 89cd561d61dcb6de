# The search for a threshold among a leaf's Gaussians.

from libc.stdint cimport int32_t

from _streamcore.tree.pool cimport Pool
from _streamcore.tree.splits cimport Candidate, Criterion


# Whether a few wild values in one class hide the feature, as they would for ever.
cdef bint is_swamped(Pool pool, int32_t block, Py_ssize_t pick) noexcept nogil
cdef void choose_threshold(Pool pool, int32_t block, Py_ssize_t pick, Criterion criterion,
                           Candidate* best) noexcept nogil
# The estimated weight of a class on one side of a threshold.
cdef double weight_beside(Pool pool, int32_t block, const Candidate* split, int32_t branch,
                          Py_ssize_t label) noexcept nogil
