"""Splits by number, for classes. thresholds.pxd describes the functions."""

from libc.math cimport M_SQRT1_2, erfc, sqrt

from _streamcore.core.intrinsics cimport avx2_void, baseline_void, use_avx2
from _streamcore.tree.features cimport LANES
from _streamcore.tree.gaussians cimport Gaussians, Scales, groups_of, scales_of
from _streamcore.tree.pool cimport picks_of, seen_by
from _streamcore.tree.splits cimport GINI, INFORMATION, impurity_from, impurity_term

cdef enum:
    THRESHOLDS = 10  # Tried per feature, evenly spaced over its range.
    EDGES = 12       # Those, and two beyond the range, which fill the last vector.
    CDF_STEPS = 64   # Per standard deviation.
    CDF_REACH = 6

cdef double CDF[2 * CDF_REACH * CDF_STEPS + 2]
CDF[:] = [
    erfc((CDF_REACH - step / <double> CDF_STEPS) * M_SQRT1_2) / 2
    for step in range(2 * CDF_REACH * CDF_STEPS + 2)
]

cdef double MIN_BRANCH_SHARE = 0.01
cdef bint AVX2 = use_avx2()


# Of one feature and one class.
cdef struct Gaussian:
    double weight
    double mean
    double m2
    double low
    double high


cdef inline Gaussian gaussian_of(Pool pool, int32_t block, Py_ssize_t label,
                                 size_t pick) noexcept nogil:
    cdef const Gaussians* group = groups_of(pool, block, label) + pick // LANES
    cdef size_t k = pick % LANES
    cdef double weight = max(seen_by(pool, block)[label] - group.missing[k], 0)
    return Gaussian(weight, group.mean[k], group.m2[k], group.low[k], group.high[k])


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


cdef inline void weights_below(const Gaussian* gaussian, const double* edges, Py_ssize_t count,
                               double* below) noexcept nogil:
    cdef double at, share, scale = cdf_scale(gaussian)
    cdef Py_ssize_t t
    cdef int step
    if scale == 0:
        share = min(max((gaussian.mean - gaussian.low) / (gaussian.high - gaussian.low), 0), 1)
        for t in range(count):
            below[t] = 1 - share
    else:
        for t in range(count):
            at = (edges[t] - gaussian.mean) * scale + CDF_REACH * CDF_STEPS
            at = at if at > 0 else 0
            below[t] = at if at < 2 * CDF_REACH * CDF_STEPS else 2 * CDF_REACH * CDF_STEPS
        for t in range(count):
            step = <int> below[t]
            below[t] = CDF[step] + (below[t] - step) * (CDF[step + 1] - CDF[step])
    for t in range(count):
        share = 1 if edges[t] >= gaussian.high else below[t]
        below[t] = gaussian.weight * (0 if edges[t] < gaussian.low else share)


cdef double weight_beside(Pool pool, int32_t block, const Candidate* split, int32_t branch,
                          Py_ssize_t label) noexcept nogil:
    cdef Gaussian gaussian = gaussian_of(pool, block, label, split.pick)
    cdef double below
    weights_below(&gaussian, &split.test.threshold, 1, &below)
    return gaussian.weight - below if branch else below


cdef void choose_threshold(Pool pool, int32_t block, Py_ssize_t pick, Criterion criterion,
                           Candidate* best) noexcept nogil:
    if criterion == GINI:
        search(pool, block, pick, GINI, best)
    elif AVX2:
        search_avx2(pool, block, pick, best)
    else:
        search_baseline(pool, block, pick, best)


cdef avx2_void search_avx2(Pool pool, int32_t block, Py_ssize_t pick,
                           Candidate* best) noexcept nogil:
    search(pool, block, pick, INFORMATION, best)


cdef baseline_void search_baseline(Pool pool, int32_t block, Py_ssize_t pick,
                                   Candidate* best) noexcept nogil:
    search(pool, block, pick, INFORMATION, best)


cdef inline void search(Pool pool, int32_t block, size_t pick, Criterion criterion,
                        Candidate* best) noexcept nogil:
    """Rows that miss the feature gain nothing, and will follow the heavier branch."""
    cdef double[EDGES] edges, below, left, right, left_terms, right_terms, after
    cdef const Scales* scales = scales_of(pool, block) + pick // LANES
    cdef double merit, low = scales.low[pick % LANES], high = scales.high[pick % LANES]
    cdef Gaussian gaussian
    cdef Py_ssize_t c
    cdef int t
    for t in range(EDGES):
        edges[t] = low + (high - low) * (t + 1) / (THRESHOLDS + 1)
        left[t] = right[t] = left_terms[t] = right_terms[t] = 0
    for c in range(pool.shape.width):
        gaussian = gaussian_of(pool, block, c, pick)
        if gaussian.weight > 0:
            weights_below(&gaussian, edges, EDGES, below)
            for t in range(EDGES):
                left[t] += below[t]
                right[t] += gaussian.weight - below[t]
                left_terms[t] += impurity_term(criterion, below[t])
                right_terms[t] += impurity_term(criterion, gaussian.weight - below[t])
    for t in range(EDGES):
        after[t] = (impurity_from(criterion, left[t], left_terms[t])
                    + impurity_from(criterion, right[t], right_terms[t]))
    best.merit, best.pick, best.test.slot = 0, pick, picks_of(pool, block)[pick].slot
    for t in range(THRESHOLDS):
        merit = after[EDGES - 1] - after[t]  # The last edge splits nothing off.
        if min(left[t], right[t]) > MIN_BRANCH_SHARE * left[EDGES - 1] and merit > best.merit:
            best.merit, best.test.threshold, best.test.missing = merit, edges[t], left[t] < right[t]
    best.merit /= pool.blocks[block].weight
