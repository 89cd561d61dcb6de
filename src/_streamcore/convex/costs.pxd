# Sequences of cost functions, and the best fixed point of those that have a closed form.

from _streamcore.convex.domains cimport DomainKernel
from _streamcore.convex.geometry cimport Region, minimum, project
from _streamcore.convex.vectors cimport dot


cdef enum Family:
    LINEAR, ADVERSARY, QUADRATIC, SQUARED_ERROR, FUNCTION


# The costs of one run. Rounds are evaluated once each, in order.
cdef struct Sequence:
    Family family
    Region region
    double curvature
    const double* rows     # cost vectors, centers or features
    const double* targets
    double* total          # the sum of the linear costs, or the mean of the centers
    double* best
    double spread          # Σ ‖center - mean‖², by Welford's update
    void* owner
    int (*ask)(
        void* owner, Py_ssize_t t, const double* x, double* value, double* gradient
    ) except -1 nogil


cdef class CostKernel:
    cdef Sequence sequence
    cdef DomainKernel domain
    cdef readonly Py_ssize_t rounds
    cdef Py_ssize_t n
    cdef const double[:, ::1] rows
    cdef double[::1] total, best

    cdef int hold(self, const double[:, ::1] rows) except -1


cdef inline int evaluate(
    Sequence* costs, Py_ssize_t t, const double* x, double* value, double* gradient, Py_ssize_t n
) except -1 nogil:
    """Write the value and the gradient of round t's cost at x."""
    cdef double error
    cdef Py_ssize_t i
    if costs.family == LINEAR:
        value[0] = dot(costs.rows + t * n, x, n)
        for i in range(n):
            gradient[i] = costs.rows[t * n + i]
    elif costs.family == QUADRATIC:
        for i in range(n):
            gradient[i] = costs.curvature * (x[i] - costs.rows[t * n + i])
        value[0] = dot(gradient, gradient, n) / (2 * costs.curvature)
    elif costs.family == SQUARED_ERROR:
        error = dot(costs.rows + t * n, x, n) - costs.targets[t]
        for i in range(n):
            gradient[i] = error * costs.rows[t * n + i]
        value[0] = error * error / 2
    else:
        costs.ask(costs.owner, t, x, value, gradient)
    return 0


cdef inline int hindsight(
    Sequence* costs, Py_ssize_t t, const double* gradient, double* least, Py_ssize_t n
) except -1 nogil:
    """Count round t in, and write the least total cost so far, or 0 if it has no closed form."""
    cdef Py_ssize_t i
    if costs.family == LINEAR or costs.family == ADVERSARY:
        for i in range(n):
            costs.total[i] += gradient[i]
        return minimum(&costs.region, costs.total, costs.best, least, n)
    least[0] = least_quadratic(costs, t, n) if costs.family == QUADRATIC else 0
    return 0


cdef inline double least_quadratic(Sequence* costs, Py_ssize_t t, Py_ssize_t n) noexcept nogil:
    cdef double* mean = costs.total
    cdef double* best = costs.best
    cdef double offset, moved, squared = 0, outside = 0, share = 1.0 / (t + 1)
    cdef Py_ssize_t i
    for i in range(n):
        offset = costs.rows[t * n + i] - mean[i]
        moved = mean[i] + offset * share
        mean[i], best[i] = moved, moved
        squared += offset * offset
    costs.spread += squared * (1 - share)
    project(&costs.region, best, n)
    for i in range(n):
        outside += (best[i] - mean[i]) * (best[i] - mean[i])
    return costs.curvature * (costs.spread + (t + 1) * outside) / 2
