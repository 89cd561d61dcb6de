"""Gaussians of numeric features. gaussians.pxd describes the functions."""

from libc.math cimport M_SQRT1_2, erfc, fabs, log, sqrt

from _streamcore.core.intrinsics cimport likely, unlikely
from _streamcore.core.learner cimport MAX_OUTPUTS
from _streamcore.tree.features cimport MAX_FEATURES
from _streamcore.tree.pool cimport LANES, Pick, picks_of, records_of, seen_by
from _streamcore.tree.splits cimport impurity

cdef enum:
    THRESHOLDS = 10  # Tried per feature, evenly spaced over its range.
    CDF_STEPS = 64   # Per standard deviation.
    CDF_REACH = 6
    GROUPS_PER_LOG = 8  # A feature's factor is below 1e9, so this many groups cannot overflow.

cdef double CDF[2 * CDF_REACH * CDF_STEPS + 2]
CDF[:] = [
    erfc((CDF_REACH - step / <double> CDF_STEPS) * M_SQRT1_2) / 2
    for step in range(2 * CDF_REACH * CDF_STEPS + 2)
]

cdef double MIN_BRANCH_SHARE = 0.01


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
    double[GAUSSIAN_SIZE - 2][LANES] unused


# One feature's, for the code that is not vectorised.
cdef struct Gaussian:
    double weight
    double mean
    double m2
    double low
    double high


cdef inline Gaussians* groups_of(Pool pool, int32_t block, Py_ssize_t label) noexcept nogil:
    return <Gaussians*> records_of(pool, block, label)


cdef inline Scales* scales_of(Pool pool, int32_t block) noexcept nogil:
    return <Scales*> records_of(pool, block, -1)


cdef inline Gaussian gaussian_of(Pool pool, int32_t block, Py_ssize_t label,
                                 size_t pick) noexcept nogil:
    cdef const Gaussians* group = groups_of(pool, block, label) + pick // LANES
    cdef size_t k = pick % LANES
    cdef double weight = max(seen_by(pool, block)[label] - group.missing[k], 0)
    return Gaussian(weight, group.mean[k], group.m2[k], group.low[k], group.high[k])


cdef inline Py_ssize_t gather(Pool pool, int32_t block, const double* x,
                              double* values) noexcept nogil:
    """Write the block's numbers, padded with zeros, and return how many groups they fill."""
    cdef const Pick* picks = picks_of(pool, block)
    cdef Py_ssize_t i, count = pool.blocks[block].numbers
    for i in range(count):
        values[i] = x[picks[i].slot]
    for i in range(LANES - 1):
        values[count + i] = 0
    return (count + LANES - 1) // LANES


cdef inline void refresh(Pool pool, int32_t block, Py_ssize_t label, double seen) noexcept nogil:
    """Bring a class's precisions and its normalising term up to date.

    A thousandth of a row that spans the feature's range joins each variance, so that none is 0.
    """
    cdef Gaussians* group = groups_of(pool, block, label)
    cdef const Scales* scales = scales_of(pool, block)
    cdef double products[LANES]
    cdef double precisions[LANES]
    cdef double weight, factor, norm = 0
    cdef Py_ssize_t g, k, first = 0, groups = (pool.blocks[block].numbers + LANES - 1) // LANES
    while first < groups:
        for k in range(LANES):
            products[k] = 1
        for g in range(first, min(first + GROUPS_PER_LOG, groups)):
            for k in range(LANES):
                weight = fabs(seen - group[g].missing[k]) + 0.001
                factor = weight / (group[g].m2[k] * scales[g].unit[k] + 0.001 + 1e-9 * weight)
                precisions[k] = factor * scales[g].unit[k]
                products[k] *= 1 + scales[g].live[k] * (factor - 1)
            for k in range(LANES):
                group[g].precision[k] = precisions[k]
        norm += log((products[0] * products[2]) * (products[1] * products[3]))
        first += GROUPS_PER_LOG
    pool.norms[block * pool.shape.width + label] = norm


cdef void refresh_all(Pool pool, int32_t block) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(pool.shape.width):
        if seen_by(pool, block)[c] > 0:
            refresh(pool, block, c, seen_by(pool, block)[c])


cdef void add_numbers(Pool pool, int32_t block, const double* x, Py_ssize_t label,
                      double weight) noexcept nogil:
    cdef double values[MAX_FEATURES + LANES]
    cdef double outside[LANES]
    cdef double means[LANES]
    cdef double m2s[LANES]
    cdef Gaussians* group = groups_of(pool, block, label)
    cdef double inside, before, gap, step, seen = seen_by(pool, block)[label]
    cdef Py_ssize_t g, k, groups = gather(pool, block, x, values)
    for k in range(LANES):
        outside[k] = 0
    for g in range(groups):
        for k in range(LANES):
            inside = ((values[g * LANES + k] - group[g].low[k])
                      * (group[g].high[k] - values[g * LANES + k]))
            outside[k] += inside - fabs(inside)
    if unlikely((outside[0] + outside[2]) + (outside[1] + outside[3]) != 0 or seen == 0):
        stretch(pool, block, values, label, weight)
    for g in range(groups):
        for k in range(LANES):  # Welford's step.
            before, gap = fabs(seen - group[g].missing[k]), values[g * LANES + k] - group[g].mean[k]
            step = gap * (weight / (before + weight))
            means[k], m2s[k] = group[g].mean[k] + step, group[g].m2[k] + before * step * gap
        for k in range(LANES):
            group[g].mean[k], group[g].m2[k] = means[k], m2s[k]
    refresh(pool, block, label, seen + weight)


cdef void stretch(Pool pool, int32_t block, double* values, Py_ssize_t label,
                  double weight) noexcept nogil:
    """Widen the ranges to take in a row. A missing value becomes the mean, which moves nothing."""
    cdef Pick* pick
    cdef Gaussians* group
    cdef Scales* scales
    cdef double reach, seen = seen_by(pool, block)[label]
    cdef bint is_stale = False
    cdef size_t i, k
    for i in range(<size_t> pool.blocks[block].numbers):
        pick, k = picks_of(pool, block) + i, i % LANES
        group = groups_of(pool, block, label) + i // LANES
        scales = scales_of(pool, block) + i // LANES
        if unlikely(values[i] != values[i]):
            values[i] = group.mean[k]
            pick.missing += weight
            group.missing[k] += weight
            continue
        if unlikely(seen <= group.missing[k]):
            group.low[k] = group.high[k] = values[i]
            if pool.blocks[block].weight <= pick.missing:
                pick.low = pick.high = values[i]
        group.low[k], group.high[k] = min(group.low[k], values[i]), max(group.high[k], values[i])
        pick.low, pick.high = min(pick.low, values[i]), max(pick.high, values[i])
        reach = (pick.high - pick.low) * (pick.high - pick.low)
        if unlikely(reach * scales.unit[k] > 4 or scales.unit[k] == 0 and reach > 1e-200):
            scales.unit[k], scales.live[k], is_stale = 1 / reach, 1, True
    if is_stale:
        refresh_all(pool, block)


cdef void remove_numbers(Pool pool, int32_t block, const double* x, Py_ssize_t label,
                         double weight, int64_t row) noexcept nogil:
    """Welford's step backwards. Ranges cannot shrink."""
    cdef Pick* pick
    cdef Gaussians* group
    cdef double value, gap, rest, seen = seen_by(pool, block)[label]
    cdef size_t i, k
    for i in range(<size_t> pool.blocks[block].numbers):
        pick, k = picks_of(pool, block) + i, i % LANES
        group = groups_of(pool, block, label) + i // LANES
        value, rest = x[pick.slot], seen - group.missing[k]
        if value != value or row <= pick.born:
            pick.missing = max(pick.missing - weight, 0)
            group.missing[k] = max(group.missing[k] - weight, 0)
        elif rest > 1e-9 * weight:
            gap = value - group.mean[k]
            group.mean[k] -= gap * (weight / rest)
            group.m2[k] = max(group.m2[k] - weight * gap * (value - group.mean[k]), 0)
        else:
            clear_lane(group, k, seen)
    refresh(pool, block, label, seen)


cdef inline void clear_lane(Gaussians* group, size_t k, double seen) noexcept nogil:
    group.mean[k] = group.precision[k] = group.m2[k] = group.low[k] = group.high[k] = 0
    group.missing[k] = seen


cdef void restart_number(Pool pool, int32_t block, Py_ssize_t pick) noexcept nogil:
    cdef Pick* watched = picks_of(pool, block) + pick
    cdef Scales* scales = scales_of(pool, block) + pick // LANES
    cdef Py_ssize_t c
    watched.missing, watched.born = pool.blocks[block].weight, pool.counters.rows
    watched.low = watched.high = scales.unit[pick % LANES] = scales.live[pick % LANES] = 0
    for c in range(pool.shape.width):
        clear_lane(groups_of(pool, block, c) + pick // LANES, pick % LANES, seen_by(pool, block)[c])
    refresh_all(pool, block)


cdef void log_likelihoods(Pool pool, int32_t block, const double* x, Py_ssize_t classes,
                          double* logs) noexcept nogil:
    cdef double values[MAX_FEATURES + LANES]
    cdef double distances[LANES]
    cdef const Gaussians* group = groups_of(pool, block, 0)
    cdef const double* norms = pool.norms + block * pool.shape.width
    cdef double gap
    cdef Py_ssize_t g, k, groups = gather(pool, block, x, values)
    cdef Py_ssize_t c, stride = pool.shape.picks // LANES
    for c in range(classes):
        for k in range(LANES):
            distances[k] = 0
        for g in range(groups):
            for k in range(LANES):
                gap = values[g * LANES + k] - group[g].mean[k]
                distances[k] += gap * gap * group[g].precision[k]
        logs[c] = (norms[c] - ((distances[0] + distances[2]) + (distances[1] + distances[3]))) / 2
        group += stride
    if likely(classes == 0 or logs[0] == logs[0]):
        return
    for c in range(classes):
        logs[c] = (norms[c] - distance_without_gaps(pool, block, values, c)) / 2


cdef double distance_without_gaps(Pool pool, int32_t block, const double* values,
                                  Py_ssize_t label) noexcept nogil:
    """A missing feature also takes its part back out of the normalising term."""
    cdef const Gaussians* group = groups_of(pool, block, label)
    cdef double gap, precision, distance = 0
    cdef size_t i
    for i in range(<size_t> pool.blocks[block].numbers):
        gap = values[i] - group[i // LANES].mean[i % LANES]
        precision = group[i // LANES].precision[i % LANES]
        if gap == gap:
            distance += gap * gap * precision
        elif precision > 0:
            distance += log(precision / scales_of(pool, block)[i // LANES].unit[i % LANES])
    return distance


cdef bint is_swamped(Pool pool, int32_t block, Py_ssize_t pick) noexcept nogil:
    cdef Gaussian gaussian, widest = Gaussian(0, 0, 0, 0, 0)
    cdef double others = 0, reach = 0
    cdef Py_ssize_t c
    for c in range(pool.shape.width):
        gaussian = gaussian_of(pool, block, c, pick)
        others = max(others, min(reach, gaussian.high - gaussian.low))
        if gaussian.high - gaussian.low > reach:
            widest, reach = gaussian, gaussian.high - gaussian.low
    return reach > 1000 * others > 0 and reach * reach * widest.weight > 16 * widest.m2


cdef inline double cdf_scale(const Gaussian* gaussian) noexcept nogil:
    """0 for a feature of two values, such as a flag: no other reaches this variance."""
    cdef double most = (gaussian.mean - gaussian.low) * (gaussian.high - gaussian.mean)
    if gaussian.m2 > (1 - 1e-6) * most * gaussian.weight:
        return 0
    return CDF_STEPS * sqrt(gaussian.weight / gaussian.m2) if gaussian.m2 > 1e-250 else 1e100


cdef inline double weight_below(const Gaussian* gaussian, double scale,
                                double threshold) noexcept nogil:
    cdef double above
    if threshold < gaussian.low:
        return 0
    if threshold >= gaussian.high:
        return gaussian.weight
    if scale == 0:
        above = min(max((gaussian.mean - gaussian.low) / (gaussian.high - gaussian.low), 0), 1)
        return gaussian.weight * (1 - above)
    cdef double at = (threshold - gaussian.mean) * scale + CDF_REACH * CDF_STEPS
    at = min(at, 2 * CDF_REACH * CDF_STEPS) if at > 0 else 0
    cdef int step = <int> at
    return gaussian.weight * (CDF[step] + (at - step) * (CDF[step + 1] - CDF[step]))


cdef double weight_beside(Pool pool, int32_t block, const Candidate* split, int32_t branch,
                          Py_ssize_t label) noexcept nogil:
    cdef Gaussian gaussian = gaussian_of(pool, block, label, split.pick)
    cdef double below = weight_below(&gaussian, cdf_scale(&gaussian), split.test.threshold)
    return gaussian.weight - below if branch else below


cdef void choose_threshold(Pool pool, int32_t block, Py_ssize_t pick, Criterion criterion,
                           Candidate* best) noexcept nogil:
    """Rows that miss the feature gain nothing, and will follow the heavier branch."""
    cdef Gaussian gaussians[MAX_OUTPUTS]
    cdef double scales[MAX_OUTPUTS]
    cdef double below[MAX_OUTPUTS]
    cdef double above[MAX_OUTPUTS]
    cdef const Pick* watched = picks_of(pool, block) + pick
    cdef double threshold, left, merit, total = 0
    cdef Py_ssize_t c, step, count = 0
    for c in range(pool.shape.width):
        gaussians[count] = gaussian_of(pool, block, c, pick)
        if gaussians[count].weight > 0:
            scales[count], above[count] = cdf_scale(&gaussians[count]), gaussians[count].weight
            total += above[count]
            count += 1
    cdef double before = impurity(criterion, above, count)
    best.merit, best.pick, best.test.slot = 0, pick, watched.slot
    for step in range(1, THRESHOLDS + 1):
        threshold, left = watched.low + (watched.high - watched.low) * step / (THRESHOLDS + 1), 0
        for c in range(count):
            below[c] = weight_below(&gaussians[c], scales[c], threshold)
            above[c] = gaussians[c].weight - below[c]
            left += below[c]
        if min(left, total - left) > MIN_BRANCH_SHARE * total:
            merit = before - impurity(criterion, below, count) - impurity(criterion, above, count)
            if merit > best.merit:
                best.merit, best.test.threshold = merit, threshold
                best.test.missing = 2 * left < total
    best.merit /= pool.blocks[block].weight
