# Exact projection and linear minimisation over each kind of domain.
#
# Domains, rules and costs are tagged structs with inline functions, and not classes, so that the
# game loop can be compiled whole for each small dimension n. That about halves its work.

from libc.math cimport copysign, fabs, sqrt

from _streamcore.convex.vectors cimport dot, largest_magnitude, largest_of, sum_of_magnitudes


cdef enum Shape:
    BALL, BOX, SIMPLEX, L1_BALL, ORACLE


cdef struct Region:
    Shape shape
    double radius
    const double* low
    const double* high
    void* owner
    int (*ask_oracle)(void* owner, const double* cost, double* out) except -1 nogil


cdef inline double simplex_threshold(
    const double* x, Py_ssize_t n, double top, double total, bint magnitudes
) noexcept nogil:
    """The τ with Σ max(x - top - τ, 0) = total, by Michelot's (1986) finite iteration.

    Measuring from `top`, the largest entry, keeps a far-away point from losing every digit.
    """
    cdef double threshold = -total, above, value
    cdef Py_ssize_t i, count, previous = n + 1
    while True:
        above, count = 0, 0
        for i in range(n):
            value = (fabs(x[i]) if magnitudes else x[i]) - top
            above += value if value > threshold else 0
            count += value > threshold
        if count >= previous or count == 0:
            return threshold
        threshold, previous = (above - total) / count, count


cdef inline void project(const Region* region, double* x, Py_ssize_t n) noexcept nogil:
    """Move x to the nearest point of the region, which is not an oracle's."""
    cdef double squared, shrink, top, threshold
    cdef Py_ssize_t i
    if region.shape == BALL:
        # Players sit on the boundary or well inside it. A branch right at the boundary could not
        # be predicted, so it is taken early. The root and the division run side by side.
        squared = dot(x, x, n)
        if squared > 0.75 * region.radius * region.radius:
            shrink = min(sqrt(squared) * (region.radius / squared), 1.0)
            for i in range(n):
                x[i] *= shrink
    elif region.shape == BOX:
        for i in range(n):
            x[i] = min(max(x[i], region.low[i]), region.high[i])
    elif region.shape == SIMPLEX:
        top = largest_of(x, n)
        threshold = simplex_threshold(x, n, top, 1, False)
        for i in range(n):
            x[i] = max(x[i] - top - threshold, 0.0)
    elif region.shape == L1_BALL and sum_of_magnitudes(x, n) > region.radius:
        top = largest_magnitude(x, n)
        threshold = simplex_threshold(x, n, top, region.radius, True)
        for i in range(n):
            x[i] = copysign(max(fabs(x[i]) - top - threshold, 0.0), x[i])


cdef inline int minimize(
    const Region* region, const double* cost, double* out, Py_ssize_t n
) except -1 nogil:
    """Write a point that minimises cost · x. If an oracle fails, `out` is untouched."""
    cdef double length
    cdef Py_ssize_t i, chosen = 0
    if region.shape == BALL:
        length = sqrt(dot(cost, cost, n))
        for i in range(n):
            out[i] = -region.radius / length * cost[i] if length > 0 else 0
    elif region.shape == BOX:
        for i in range(n):
            out[i] = region.high[i] if cost[i] < 0 else region.low[i]
    elif region.shape == SIMPLEX:
        for i in range(n):
            out[i] = 0
            if cost[i] < cost[chosen]:
                chosen = i
        out[chosen] = 1
    elif region.shape == L1_BALL:
        for i in range(n):
            out[i] = 0
            if fabs(cost[i]) > fabs(cost[chosen]):
                chosen = i
        if cost[chosen] != 0:
            out[chosen] = -copysign(region.radius, cost[chosen])
    else:
        region.ask_oracle(region.owner, cost, out)
    return 0


cdef inline int minimum(
    const Region* region, const double* cost, double* scratch, double* least, Py_ssize_t n
) except -1 nogil:
    """Write the least value of cost · x."""
    if region.shape == BALL:
        least[0] = -region.radius * sqrt(dot(cost, cost, n))
    else:
        minimize(region, cost, scratch, n)
        least[0] = dot(cost, scratch, n)
    return 0
