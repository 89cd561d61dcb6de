"""Losses as functions of the margin."""

from libc.math cimport INFINITY, copysign, fabs, log, sqrt

from _streamcore.core.batch import BadRow

cdef double LARGEST_LOG_COUNT = 100


cdef class Loss:
    def __cinit__(self):
        self.outputs, self.lowest_label = 1, -INFINITY

    cdef void link(self, double margin, double* out) noexcept nogil:
        out[0] = margin

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return 0

    cdef double implicit_slope(self, double margin, double y, double reach) noexcept nogil:
        """For any convex loss: the root lies between 0 and the explicit slope.

        Regula falsi with the Illinois rule finds it in a few steps. Every third step bisects, for
        losses so steep that the secant hardly moves.
        """
        cdef double last = slope_at(self, margin, y), other = 0, other_gap = -last, g, gap
        cdef double last_gap = last - slope_at(self, margin - reach * last, y)
        cdef int step
        for step in range(600):
            if min(fabs(last_gap), fabs(last - other)) <= 1e-13 * fabs(last):
                break
            g = (other * last_gap - last * other_gap) / (last_gap - other_gap)
            if step % 3 == 2 or not min(last, other) < g < max(last, other):
                g = (last + other) / 2
            gap = g - slope_at(self, margin - reach * g, y)
            if (gap > 0) != (last_gap > 0):
                other, other_gap = last, last_gap
            else:
                other_gap /= 2
            last, last_gap = g, gap
        return last

    cdef double margin_of(self, double y) noexcept nogil:
        return y if self.outputs == 1 else 0

    cdef double margin_unit(self, double spread) noexcept nogil:
        return spread if self.outputs == 1 else 1.5

    cdef double relative_slope(self, double margin, double y, const double* out,
                               double spread) noexcept nogil:
        return self.slope(margin, y, out)


cdef class LogLoss(Loss):
    def __cinit__(self):
        self.outputs, self.slope_reads_link = 2, True

    cdef void link(self, double margin, double* out) noexcept nogil:
        share_out(sigmoid(margin), out)

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return out[1] - y


cdef class HingeLoss(Loss):
    """max(0, 1 - s × margin), where s is -1 or 1. Its outputs are scores, not calibrated."""

    def __cinit__(self):
        self.outputs = 2

    cdef void link(self, double margin, double* out) noexcept nogil:
        share_out(sigmoid(margin), out)

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return 1 - 2 * y if (2 * y - 1) * margin < 1 else 0

    cdef double implicit_slope(self, double margin, double y, double reach) noexcept nogil:
        return towards(margin - (2 * y - 1), reach, -y, 1 - y)


cdef class PerceptronLoss(Loss):
    """max(0, -s × margin). A margin of 0 counts as a mistake, or learning would never start."""

    def __cinit__(self):
        self.outputs = 2

    cdef void link(self, double margin, double* out) noexcept nogil:
        share_out(sigmoid(margin), out)

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return 1 - 2 * y if (2 * y - 1) * margin <= 0 else 0


cdef class SquaredLoss(Loss):
    """(margin - y)² / 2."""

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return margin - y

    cdef double implicit_slope(self, double margin, double y, double reach) noexcept nogil:
        return (margin - y) / (1 + reach)


cdef class HuberLoss(Loss):
    """Squared up to `delta`, and linear beyond. None means 1.345, or else 1.7 spreads."""

    cdef double delta
    cdef bint relative

    def __init__(self, delta=None):
        self.relative, self.delta = delta is None, 1.345 if delta is None else delta

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return within(margin - y, -self.delta, self.delta)

    cdef double implicit_slope(self, double margin, double y, double reach) noexcept nogil:
        return within((margin - y) / (1 + reach), -self.delta, self.delta)

    cdef double relative_slope(self, double margin, double y, const double* out,
                               double spread) noexcept nogil:
        # 1.7 mean absolute errors are 1.345 standard deviations of normal noise.
        cdef double delta = 1.7 * spread if self.relative else self.delta
        return within(margin - y, -delta, delta) / min(spread, delta)


cdef class QuantileLoss(Loss):
    """The pinball loss, whose minimiser is this quantile of y."""

    cdef double quantile

    def __init__(self, double quantile):
        self.quantile = quantile

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return 0 if margin == y else (margin > y) - self.quantile

    cdef double implicit_slope(self, double margin, double y, double reach) noexcept nogil:
        return towards(margin - y, reach, -self.quantile, 1 - self.quantile)

    cdef double relative_slope(self, double margin, double y, const double* out,
                               double spread) noexcept nogil:
        return self.slope(margin, y, out) / sqrt(self.quantile * (1 - self.quantile))


cdef class InsensitiveLoss(Loss):
    """max(0, |margin - y| - epsilon)."""

    cdef double epsilon

    def __init__(self, double epsilon):
        self.epsilon = epsilon

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return copysign(1, margin - y) if fabs(margin - y) > self.epsilon else 0

    cdef double implicit_slope(self, double margin, double y, double reach) noexcept nogil:
        return towards(margin - y - within(margin - y, -self.epsilon, self.epsilon), reach, -1, 1)


cdef class PoissonLoss(Loss):
    """exp(margin) - y × margin."""

    def __cinit__(self):
        self.lowest_label, self.slope_reads_link = 0, True

    cdef void link(self, double margin, double* out) noexcept nogil:
        out[0] = exp(within(margin, -LARGEST_LOG_COUNT, LARGEST_LOG_COUNT))

    cdef double slope(self, double margin, double y, const double* out) noexcept nogil:
        return out[0] - y

    cdef double margin_of(self, double y) noexcept nogil:
        return log(y + 0.1)

    cdef double margin_unit(self, double spread) noexcept nogil:
        return 0.5

    cdef double relative_slope(self, double margin, double y, const double* out,
                               double spread) noexcept nogil:
        return (out[0] - y) / max(spread, 0.5)


cdef int check_label(Loss loss, double y) except -1 nogil:
    if y < loss.lowest_label:
        with gil:
            raise BadRow(f"the label {y:g} is below {loss.lowest_label:g}, the least for this loss")
    return 0


cdef inline double slope_at(Loss loss, double margin, double y) noexcept nogil:
    cdef double out[2]
    loss.link(margin, out)
    return loss.slope(margin, y, out)


cdef inline void share_out(double positive, double* out) noexcept nogil:
    out[0], out[1] = 1 - positive, positive


cdef inline double within(double x, double low, double high) noexcept nogil:
    return max(min(x, high), low)


cdef inline double towards(double excess, double reach, double low, double high) noexcept nogil:
    """The implicit slope of a loss with one kink, `excess` below the margin, and two slopes."""
    return within(excess / reach, low, high) if reach > 0 else 0
