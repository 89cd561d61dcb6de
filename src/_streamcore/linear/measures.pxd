cdef enum:
    MAX_COMMON = 1024


cdef struct Measure:
    double mean
    double per_unit  # 0 until there is a unit
    double variance
    double count
    double nonzero


# The measures of centred numbers, laid out for vector instructions.
cdef struct Columns:
    Py_ssize_t width
    double mean[MAX_COMMON]
    double per_unit[MAX_COMMON]
    double variance[MAX_COMMON]
    double count[MAX_COMMON]
    double nonzero[MAX_COMMON]


# Add a value, or nothing if it is NaN, to a number that is not centred.
cdef void measure(Measure* m, double x) noexcept nogil

cdef void load_columns(Columns* c, const Measure* measures, Py_ssize_t width) noexcept nogil
cdef void store_columns(const Columns* c, Measure* measures) noexcept nogil
# Add one row of values; write the scores of rows that lie one after another.
cdef void measure_columns(Columns* c, const double* x) noexcept nogil
cdef void score_columns(Columns* c, const double* x, Py_ssize_t rows, double* scores) noexcept nogil

# The most units that a value counts for.
cdef double clip_limit() noexcept nogil


cdef inline double clipped(double z, double limit) noexcept nogil:
    return max(min(z, limit), -limit)


cdef inline double score(double x, double mean, double per_unit, double clip) noexcept nogil:
    cdef double z = (x - mean) * per_unit, within = clipped(z, clip)
    return within if z == z else 0  # A missing value counts as the mean.
