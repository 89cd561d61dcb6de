# The running mean and unit of one number, and its standard score.

from libc.math cimport fabs, sqrt

from _streamcore.core.bounds cimport tamed

cdef enum:
    CLIP = 12       # a value counts for at most this many units
    MEMORY = 5000   # values
    UNCLIPPED = 16  # the first values are measured whole, as there is no unit yet


cdef struct Measure:
    double mean
    double per_unit  # 0 until there is a unit
    double variance
    double count
    double nonzero


cdef inline double clipped(double z) noexcept nogil:
    return max(min(z, <double> CLIP), -<double> CLIP)


cdef inline double score(double x, double mean, double per_unit) noexcept nogil:
    cdef double z = (x - mean) * per_unit
    return clipped(z if z == z else 0)  # A missing value counts as the mean.


cdef inline Measure measured(Measure m, double x, bint centred) noexcept nogil:
    """Welford's update by an x that is not NaN, in a way that no single value can spoil.

    It only selects and never branches, so that a loop over many numbers vectorises.
    """
    x = tamed(x)
    m.nonzero += 1.0 if x != 0 else 0.0
    cdef double size = fabs(x) * m.per_unit
    # If so, the unit came from an outlier.
    cdef bint restarts = (m.nonzero < 4 * UNCLIPPED) & (size > 0) & (size < 1e-6)
    m.mean = 0 if restarts else m.mean
    m.variance = 0 if restarts else m.variance
    m.count = 0 if restarts else m.count
    cdef double distance = x - m.mean, within = clipped(distance * m.per_unit) / m.per_unit
    distance = within if (m.count >= UNCLIPPED) & (m.per_unit > 0) else distance
    m.count = min(m.count + 1, <double> MEMORY)
    cdef double share = 1 / m.count
    if centred:
        m.mean += share * distance
        m.variance = (1 - share) * (m.variance + share * distance * distance)
    else:
        m.variance += share * (distance * distance - m.variance)
    cdef double deviation = sqrt(m.variance), unit = deviation if m.variance > 0 else fabs(m.mean)
    cdef double per_unit = 1 / unit
    m.per_unit = per_unit if unit > 1e-100 else 0
    return m
