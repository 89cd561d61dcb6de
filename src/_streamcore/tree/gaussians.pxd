# A leaf's summary of numeric features: one Gaussian per feature and class (Pfahringer, Holmes and
# Kirkby 2008). It serves naive Bayes and the search for a threshold alike.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from _streamcore.core.intrinsics cimport likely, unlikely
from _streamcore.tree.features cimport LANES
from _streamcore.tree.pool cimport Norm, Pick, Pool, picks_of, records_of, seen_by

cdef enum:
    GAUSSIAN_SIZE = 6  # In doubles.
    STALE_PARTS = 16   # Naive Bayes takes new variances once one such part of a class is new.


# A few features side by side, so that the compiler vectorises the loops over them. A feature's
# weight is its class's, less `missing`. So zeros describe one that has always been 0.
cdef struct Gaussians:
    double[LANES] mean
    double[LANES] precision
    double[LANES] m2
    double[LANES] missing
    double[LANES] low
    double[LANES] high


# What the classes share. It takes the place of class -1.
cdef struct Scales:
    double[LANES] unit  # About 1 / the feature's squared range. 0 while it is constant.
    double[LANES] live  # 1 if `unit` is not 0.
    double[LANES] low
    double[LANES] high
    double[GAUSSIAN_SIZE - 4][LANES] unused


# Take back `add_numbers`, after the block's weights have let the row go. `x` is by slot.
cdef void remove_numbers(Pool pool, int32_t block, const double* x, Py_ssize_t label,
                         double weight, int64_t row) noexcept nogil
# Forget a feature, as if it had been missing so far.
cdef void restart_number(Pool pool, int32_t block, Py_ssize_t pick) noexcept nogil

# The rare paths of the inline functions below.
cdef void refresh(Pool pool, int32_t block, Py_ssize_t label, double seen) noexcept nogil
cdef void add_unusual(Pool pool, int32_t block, const double* values, Py_ssize_t label,
                      double weight) noexcept nogil
cdef double log_likelihood_with_gaps(Pool pool, int32_t block, const double* values,
                                     Py_ssize_t label) noexcept nogil


cdef inline Gaussians* groups_of(Pool pool, int32_t block, Py_ssize_t label) noexcept nogil:
    return <Gaussians*> records_of(pool, block, label)


cdef inline Scales* scales_of(Pool pool, int32_t block) noexcept nogil:
    return <Scales*> records_of(pool, block, -1)


cdef inline Py_ssize_t group_count(Pool pool, int32_t block) noexcept nogil:
    return <size_t> (pool.blocks[block].numbers + LANES - 1) // LANES


cdef inline void* group_at(Pool pool, const void* first, Py_ssize_t g) noexcept nogil:
    """first[g]. Given a constant stride, GCC would leave a loop's last group to scalar code."""
    return <double*> first + g * LANES * pool.record_size


cdef inline double lane_sum(const double* lanes) noexcept nogil:
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline void gather(Pool pool, int32_t block, const double* x, double* values) noexcept nogil:
    """Write a row's numbers by pick, padded with zeros. The functions below take those."""
    cdef const Pick* picks = picks_of(pool, block)
    cdef Py_ssize_t i, count = pool.blocks[block].numbers
    for i in range(count):
        values[i] = x[picks[i].slot]
    for i in range(LANES):
        values[count + i] = 0


cdef inline void add_to_group(Gaussians* group, const double* values, double seen,
                              double weight) noexcept nogil:
    """Welford's step. Results wait in `new`, since stores in between would stop vectorising."""
    cdef Gaussians new
    cdef double before, gap, step, low, high
    cdef Py_ssize_t k
    for k in range(LANES):
        before, gap = fabs(seen - group.missing[k]), values[k] - group.mean[k]
        step = gap * (weight / (before + weight))
        new.mean[k], new.m2[k] = group.mean[k] + step, group.m2[k] + before * step * gap
        low, high = min(group.low[k], values[k]), max(group.high[k], values[k])
        new.low[k] = low if seen > group.missing[k] else values[k]
        new.high[k] = high if seen > group.missing[k] else values[k]
    for k in range(LANES):
        group.mean[k], group.m2[k] = new.mean[k], new.m2[k]
        group.low[k], group.high[k] = new.low[k], new.high[k]


cdef inline void age(Pool pool, int32_t block, Py_ssize_t label, double weight,
                     double seen) noexcept nogil:
    """Note a weight that has come or gone, and left the class with `seen`."""
    cdef Norm* norm = pool.norms + block * pool.shape.width + label
    norm.stale += weight
    if unlikely(norm.stale * STALE_PARTS >= seen):
        refresh(pool, block, label, seen)


cdef inline void add_numbers(Pool pool, int32_t block, const double* values, Py_ssize_t label,
                             double weight) noexcept nogil:
    """Goes before the block's weights take the row in."""
    cdef double outside[LANES]
    cdef Gaussians* group = groups_of(pool, block, label)
    cdef const Scales* scales
    cdef double inside, seen = seen_by(pool, block)[label]
    cdef Py_ssize_t g, k, groups = group_count(pool, block)
    for k in range(LANES):
        outside[k] = 0
    for g in range(groups):
        scales = <Scales*> group_at(pool, scales_of(pool, block), g)
        for k in range(LANES):
            inside = ((values[g * LANES + k] - scales.low[k])
                      * (scales.high[k] - values[g * LANES + k]))
            outside[k] += inside - fabs(inside)
    if unlikely(lane_sum(outside) != 0):
        add_unusual(pool, block, values, label, weight)
    else:
        for g in range(groups):
            add_to_group(group + g, values + g * LANES, seen, weight)
    age(pool, block, label, weight, seen + weight)


cdef inline double distance(const Gaussians* group, const double* values,
                            Py_ssize_t k) noexcept nogil:
    return (values[k] - group.mean[k]) * (values[k] - group.mean[k]) * group.precision[k]


cdef inline void log_likelihoods(Pool pool, int32_t block, const double* values,
                                 Py_ssize_t classes, double* logs) noexcept nogil:
    """Up to a term that all classes share. Meaningless for a class not seen here."""
    cdef double lanes[LANES]
    cdef const Norm* norms = pool.norms + block * pool.shape.width
    cdef const Gaussians* first = groups_of(pool, block, 0)
    cdef const Gaussians* group
    cdef Py_ssize_t c, g, k, groups = group_count(pool, block)
    cdef Py_ssize_t stride = <size_t> pool.shape.picks // LANES
    for c in range(classes):
        for k in range(LANES):
            lanes[k] = 0
        for g in range(groups):
            group = <Gaussians*> group_at(pool, first + c * stride, g)
            for k in range(LANES):
                lanes[k] += distance(group, values + g * LANES, k)
        logs[c] = (norms[c].log_scale - lane_sum(lanes)) / 2
    if unlikely(logs[0] != logs[0]):
        for c in range(classes):
            logs[c] = log_likelihood_with_gaps(pool, block, values, c)


cdef inline double log_ratio(Pool pool, int32_t block, const double* values) noexcept nogil:
    """The log likelihood of class 1 less that of class 0, in one loop."""
    cdef double lanes[LANES]
    cdef const Norm* norms = pool.norms + block * pool.shape.width
    cdef const Gaussians* zero
    cdef const Gaussians* one
    cdef Py_ssize_t g, k
    for k in range(LANES):
        lanes[k] = 0
    for g in range(group_count(pool, block)):
        zero = <Gaussians*> group_at(pool, groups_of(pool, block, 0), g)
        one = <Gaussians*> group_at(pool, groups_of(pool, block, 1), g)
        for k in range(LANES):
            lanes[k] += distance(one, values + g * LANES, k) - distance(zero, values + g * LANES, k)
    cdef double ratio = (norms[1].log_scale - norms[0].log_scale - lane_sum(lanes)) / 2
    if likely(ratio == ratio):
        return ratio
    return (log_likelihood_with_gaps(pool, block, values, 1)
            - log_likelihood_with_gaps(pool, block, values, 0))
