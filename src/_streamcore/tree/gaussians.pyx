"""Gaussians of numeric features. gaussians.pxd describes the functions."""

from libc.math cimport log

cdef enum:
    GROUPS_PER_LOG = 8  # A feature's factor is below 1e9, so this many groups cannot overflow.


cdef void refresh(Pool pool, int32_t block, Py_ssize_t label, double seen) noexcept nogil:
    """Bring a class's precisions and its normalising term up to date.

    A thousandth of a row that spans the feature's range joins each variance, so that none is 0.
    """
    cdef Gaussians* group = groups_of(pool, block, label)
    cdef const Scales* scales = scales_of(pool, block)
    cdef double products[LANES]
    cdef double precisions[LANES]
    cdef double weight, factor, norm = 0
    cdef Py_ssize_t g, k, first = 0, groups = group_count(pool, block)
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
    pool.norms[block * pool.shape.width + label] = Norm(norm, 0)


cdef void refresh_all(Pool pool, int32_t block) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(pool.shape.width):
        if seen_by(pool, block)[c] > 0:
            refresh(pool, block, c, seen_by(pool, block)[c])


cdef void add_unusual(Pool pool, int32_t block, const double* values, Py_ssize_t label,
                      double weight) noexcept nogil:
    """Add a row that has a gap, or a value outside the range so far."""
    cdef double filled[LANES]
    cdef Gaussians* group = groups_of(pool, block, label)
    cdef Scales* scales = scales_of(pool, block)
    cdef Pick* picks = picks_of(pool, block)
    cdef double value, seen = seen_by(pool, block)[label]
    cdef bint is_stale = False
    cdef Py_ssize_t g, k
    for g in range(group_count(pool, block)):
        for k in range(LANES):
            value = filled[k] = values[g * LANES + k]
            if unlikely(value != value):  # It becomes the mean, which moves nothing.
                filled[k] = group[g].mean[k]
                picks[g * LANES + k].missing += weight
                continue
            if unlikely(pool.blocks[block].weight <= picks[g * LANES + k].missing):
                scales[g].low[k] = scales[g].high[k] = value
            is_stale |= stretch(scales + g, k, value)
        add_to_group(group + g, filled, seen, weight)
        for k in range(LANES):
            if unlikely(values[g * LANES + k] != values[g * LANES + k]):
                group[g].missing[k] += weight
    if is_stale:
        refresh_all(pool, block)


cdef inline bint stretch(Scales* scales, Py_ssize_t k, double value) noexcept nogil:
    """Widen a feature's range. Returns whether that has changed its unit."""
    scales.low[k], scales.high[k] = min(scales.low[k], value), max(scales.high[k], value)
    cdef double reach = (scales.high[k] - scales.low[k]) * (scales.high[k] - scales.low[k])
    if likely(reach * scales.unit[k] <= 4 and (scales.unit[k] != 0 or reach <= 1e-200)):
        return False
    scales.unit[k], scales.live[k] = 1 / reach, 1
    return True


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
    age(pool, block, label, weight, seen)


cdef inline void clear_lane(Gaussians* group, size_t k, double seen) noexcept nogil:
    group.mean[k] = group.precision[k] = group.m2[k] = group.low[k] = group.high[k] = 0
    group.missing[k] = seen


cdef void restart_number(Pool pool, int32_t block, Py_ssize_t pick) noexcept nogil:
    cdef Pick* watched = picks_of(pool, block) + pick
    cdef Scales* scales = scales_of(pool, block) + pick // LANES
    cdef Py_ssize_t c
    watched.missing, watched.born = pool.blocks[block].weight, pool.counters.rows
    scales.low[pick % LANES] = scales.high[pick % LANES] = 0
    scales.unit[pick % LANES] = scales.live[pick % LANES] = 0
    for c in range(pool.shape.width):
        clear_lane(groups_of(pool, block, c) + pick // LANES, pick % LANES, seen_by(pool, block)[c])
    refresh_all(pool, block)


cdef double log_likelihood_with_gaps(Pool pool, int32_t block, const double* values,
                                     Py_ssize_t label) noexcept nogil:
    """A missing feature also takes its part back out of the normalising term."""
    cdef const Gaussians* group = groups_of(pool, block, label)
    cdef double gap, precision, total = 0
    cdef size_t i
    for i in range(<size_t> pool.blocks[block].numbers):
        gap = values[i] - group[i // LANES].mean[i % LANES]
        precision = group[i // LANES].precision[i % LANES]
        if gap == gap:
            total += gap * gap * precision
        elif precision > 0:
            total += log(precision / scales_of(pool, block)[i // LANES].unit[i % LANES])
    return (pool.norms[block * pool.shape.width + label].log_scale - total) / 2
