# A leaf's summary of numeric features: one Gaussian per feature and class (Pfahringer, Holmes and
# Kirkby 2008). It serves naive Bayes and the search for a threshold alike.

from libc.stdint cimport int32_t, int64_t

from _streamcore.tree.pool cimport Pool
from _streamcore.tree.splits cimport Candidate, Criterion

cdef enum:
    GAUSSIAN_SIZE = 6  # In doubles.

# `x` is a row by slot. These go before the block's weights take the row in, and after they have
# let it go.
cdef void add_numbers(Pool pool, int32_t block, const double* x, Py_ssize_t label,
                      double weight) noexcept nogil
cdef void remove_numbers(Pool pool, int32_t block, const double* x, Py_ssize_t label,
                         double weight, int64_t row) noexcept nogil
# Forget a feature, as if it had been missing so far.
cdef void restart_number(Pool pool, int32_t block, Py_ssize_t pick) noexcept nogil

# Each class's log likelihood, up to a term that all share. Meaningless for a class not seen here.
cdef void log_likelihoods(Pool pool, int32_t block, const double* x, Py_ssize_t classes,
                          double* logs) noexcept nogil

# Whether a few wild values in one class hide the feature, as they would for ever.
cdef bint is_swamped(Pool pool, int32_t block, Py_ssize_t pick) noexcept nogil
cdef void choose_threshold(Pool pool, int32_t block, Py_ssize_t pick, Criterion criterion,
                           Candidate* best) noexcept nogil
# The estimated weight of a class on one side of a threshold.
cdef double weight_beside(Pool pool, int32_t block, const Candidate* split, int32_t branch,
                          Py_ssize_t label) noexcept nogil
