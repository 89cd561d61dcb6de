# A weighted mean and variance in one pass (Welford 1962; West 1979; Chan, Golub and LeVeque 1979).
# All-zero bytes are the empty summary. Callers filter out missing and infinite values.

cdef struct Welford:
    double weight
    double mean
    double m2  # The weighted sum of squared deviations from the mean.


cdef inline void welford_add(Welford* self, double value, double weight) noexcept nogil:
    """`weight` must be positive."""
    cdef double gap = value - self.mean
    cdef double total = self.weight + weight
    cdef double step = gap * (weight / total)
    # In this order a huge first value adds 0, not infinity times 0, and m2 never falls.
    self.m2 += self.weight * step * gap
    self.mean += step
    self.weight = total


cdef inline void welford_merge(Welford* self, const Welford* other) noexcept nogil:
    cdef double m2 = other.m2
    if other.weight > 0:
        welford_add(self, other.mean, other.weight)
        self.m2 += m2


cdef inline double welford_variance(const Welford* self) noexcept nogil:
    """The population variance; 0 when empty."""
    return self.m2 / self.weight if self.weight > 0 else 0
