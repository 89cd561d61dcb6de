# The merit of a split, and the search among a block's categories. Shared by all kinds of tree.

from libc.stdint cimport int32_t

from _streamcore.tree.pool cimport Pool, Test

cpdef enum Criterion:
    INFORMATION
    GINI
    VARIANCE

cdef struct Candidate:
    Test test
    Py_ssize_t pick
    double merit

# The best split so far, and the merit of the best on any other feature. Not splitting has merit 0.
cdef struct Contest:
    Criterion criterion
    Candidate best
    double second
    double chance  # What one more branch gains by luck alone, times the weight.


# Times the tally's weight. For VARIANCE, less a term that no split changes.
cdef double impurity(Criterion criterion, const double* tally, Py_ssize_t width) noexcept nogil
cdef void enter(Contest* contest, const Candidate* candidate) noexcept nogil
cdef int enter_categories(Contest* contest, Pool pool, int32_t block) except -1 nogil
# The tally of one branch of a test by category.
cdef void category_tally(Pool pool, int32_t block, const Test* test, int32_t branch,
                         double* tally) noexcept nogil
