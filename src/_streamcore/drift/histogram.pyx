"""ADWIN's exponential histogram and its test of the borders between buckets."""

from libc.math cimport fabs, isfinite, log
from libc.string cimport memmove, memset

from _streamcore.drift.signal cimport DRIFT, STABLE, WARNING, value_range
from _streamcore.stats.welford cimport Welford, welford_merge, welford_variance

cdef double WILD_SHARE = 0.75


# The border on the old side of buckets[level][slot].
cdef struct Cut:
    int level
    int slot
    int direction  # 0 if no border is significant.


cdef void insert(Adwin* self, Bucket bucket, double size) noexcept nogil:
    """A full level passes its two oldest buckets up as one."""
    cdef Bucket* row
    cdef Bucket merged
    cdef double gap
    cdef int level, slot
    for level in range(ADWIN_LEVELS):
        row = self.buckets[level]
        if self.filled[level] < ADWIN_BUCKETS:
            row[self.filled[level]] = bucket
            self.filled[level] += 1
            self.depth = max(self.depth, level + 1)
            return
        gap = row[1].mean - row[0].mean
        merged.mean = row[0].mean + gap / 2
        merged.m2 = row[0].m2 + row[1].m2 + gap * gap * size / 2
        for slot in range(ADWIN_BUCKETS - 2):
            row[slot] = row[slot + 2]
        row[ADWIN_BUCKETS - 2] = bucket
        self.filled[level] = ADWIN_BUCKETS - 1
        bucket = merged
        size *= 2
    # The top level overflowed, so the oldest values leave the window.
    self.closed = total(self, size / (1 << ADWIN_LEVELS), NULL)


cdef Welford total(const Adwin* self, double size, const Bucket* left_out) noexcept nogil:
    """Summed afresh, because subtracting what was dropped would leave its rounding behind."""
    cdef Welford window = Welford(0, 0, 0), part
    cdef int level, slot
    for level in range(self.depth):
        for slot in range(self.filled[level]):
            part = Welford(size, self.buckets[level][slot].mean, self.buckets[level][slot].m2)
            if &self.buckets[level][slot] != left_out:
                welford_merge(&window, &part)
        size *= 2
    return window


cdef const Bucket* wild_bucket(const Adwin* self) noexcept nogil:
    """The bucket that holds most of the window's spread, as an outlier's does, or NULL."""
    cdef int level, slot
    if value_range(welford_variance(&self.closed)) > 1:
        for level in range(self.depth):
            for slot in range(self.filled[level]):
                if self.buckets[level][slot].m2 > WILD_SHARE * self.closed.m2:
                    return &self.buckets[level][slot]
    return NULL


cdef Cut find_cut(const Adwin* self, double size, double strictness) noexcept nogil:
    """Of the significant borders, the likeliest place of the change.

    With n0 values before a border, n1 after it and m = 1/(1/n0 + 1/n1), the paper's test is
    |μ1 - μ0| > √(2σ²d/m) + 2dR/(3m). As `surplus` = n1(μ1 - μ) = m(μ1 - μ0), multiplying by m
    and squaring leaves no root or division in the loop.

    A wild bucket takes no part, since its variance would hide every change.
    """
    cdef Cut cut = Cut(0, 0, 0)
    cdef const Bucket* wild = wild_bucket(self)
    cdef Welford window = self.closed if wild == NULL else total(self, size, wild)
    cdef double n = window.weight, mean = window.mean, variance = welford_variance(&window)
    cdef double d = log(2 * log(n)) + strictness
    cdef double allowance = 2 * d * value_range(variance) / 3, spread = 2 * variance * d / n
    cdef double n1 = 0, surplus = 0, best = 0, excess, score
    cdef int level, slot
    for level in range(self.depth):
        for slot in range(self.filled[level] - 1, -1, -1):
            if &self.buckets[level][slot] == wild:
                continue
            n1 += size
            surplus += size * (self.buckets[level][slot].mean - mean)
            excess = fabs(surplus) - allowance
            if excess * fabs(excess) > spread * n1 * (n - n1) and n1 < n:
                score = surplus * surplus / (n1 * (n - n1))
                if score > best:
                    best, cut = score, Cut(level, slot, 1 if surplus > 0 else -1)
        size *= 2
    return cut


cdef void drop_before(Adwin* self, Cut cut, double clock) noexcept nogil:
    cdef Bucket* row = self.buckets[cut.level]
    self.filled[cut.level] -= cut.slot
    memmove(row, row + cut.slot, self.filled[cut.level] * sizeof(Bucket))
    self.depth = cut.level + 1
    memset(&self.filled[0] + self.depth, 0, ADWIN_LEVELS - self.depth)
    self.closed = total(self, clock, NULL)


cdef Signal adwin_close_bucket(Adwin* self, const AdwinRule* rule) noexcept nogil:
    welford_merge(&self.closed, &self.open)
    insert(self, Bucket(self.open.mean, self.open.m2), rule.clock)
    self.open = Welford(0, 0, 0)

    # No drift is possible without a warning, so one scan usually settles both.
    cdef Cut cut = find_cut(self, rule.clock, rule.warning_strictness)
    self.warning = cut.direction != 0
    if not self.warning:
        return STABLE
    self.direction = cut.direction
    cut = find_cut(self, rule.clock, rule.drift_strictness)
    if cut.direction == 0:
        return WARNING
    self.direction, self.warning = cut.direction, False
    while cut.direction != 0:
        drop_before(self, cut, rule.clock)
        cut = find_cut(self, rule.clock, rule.drift_strictness)
    return DRIFT


cdef bint is_summary(Welford part) noexcept nogil:
    return isfinite(part.mean) and isfinite(part.m2) and part.m2 >= 0


cdef bint adwin_is_valid(const Adwin* self, const AdwinRule* rule) noexcept nogil:
    cdef int level
    if self.depth > ADWIN_LEVELS or self.warning > 1 or not -1 <= self.direction <= 1:
        return False
    for level in range(ADWIN_LEVELS):
        if self.filled[level] > (ADWIN_BUCKETS if level < self.depth else 0):
            return False
    cdef Welford buckets = total(self, rule.clock, NULL)
    return (
        buckets.weight == self.closed.weight
        and 0 <= self.open.weight < rule.clock
        and is_summary(buckets) and is_summary(self.closed) and is_summary(self.open)
    )
