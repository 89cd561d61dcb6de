cdef inline double tamed(double value) noexcept nogil:
    """Cut a value down to where sums of its squares cannot overflow."""
    return min(max(value, -1e100), 1e100)
