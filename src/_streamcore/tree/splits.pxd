# The merit of a split, and the search among a block's categories. Shared by all kinds of tree.

from libc.math cimport M_LN2, M_SQRT2
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from _streamcore.core.hashing cimport bits_of
from _streamcore.tree.features cimport Feature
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
    const Feature* features  # Their keys break ties, so that the order of columns does not.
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


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double x_log_x(double x) noexcept nogil:
    """With log2 to within 5e-8, in a form that vectorises. 0 at 0."""
    cdef double mantissa = from_bits(bits_of(x) << 12 >> 12 | bits_of(1))
    cdef double power = from_bits(bits_of(x) << 1 >> 53 | bits_of(2.0 ** 52)) - (2.0 ** 52 + 1023)
    cdef double s = (mantissa - M_SQRT2) / (mantissa + M_SQRT2), square = s * s
    cdef double atanh = s * (1 + square * (1 / 3.0 + square * (1 / 5.0 + square * (1 / 7.0))))
    return x * (power + 0.5 + atanh * (2 / M_LN2))


# An impurity of classes is `impurity_from` their total and the sum of their terms.
cdef inline double impurity_term(Criterion criterion, double weight) noexcept nogil:
    return x_log_x(weight) if criterion == INFORMATION else weight * weight


cdef inline double impurity_from(Criterion criterion, double total, double terms) noexcept nogil:
    if criterion == INFORMATION:
        return x_log_x(total) - terms
    return total - terms / total if total > 0 else 0
