# ADWIN (Bifet and Gavaldà 2007) as a plain struct, for embedding in pools of nodes.
#
# Values gather in an open bucket. Every `clock` values it joins the exponential histogram, whose
# level k holds buckets of clock·2^k values, and every border between buckets is tested. Between
# tests an update is one Welford step on the struct's first 64 bytes.

from libc.math cimport isnan, log
from libc.stdint cimport int8_t, uint8_t
from libc.string cimport memset

from _streamcore.core.bounds cimport tamed
from _streamcore.drift.signal cimport STABLE, WARNING, Signal
from _streamcore.stats.welford cimport Welford, welford_add, welford_merge

cdef enum:
    ADWIN_LEVELS = 24
    ADWIN_BUCKETS = 5  # Per level: the paper's M.


cdef struct Bucket:
    double mean
    double m2


# 2,000 bytes without padding. All-zero bytes are an empty window.
cdef struct Adwin:
    Welford open
    Welford closed    # Everything in the buckets.
    int8_t direction  # Of the latest warning or drift: 1 if the mean rose, -1 if it fell.
    uint8_t warning   # Whether the latest test gave a warning.
    uint8_t depth     # Levels in use.
    uint8_t[5] unused
    uint8_t[ADWIN_LEVELS] filled
    Bucket[ADWIN_LEVELS][ADWIN_BUCKETS] buckets  # Oldest first within a level.


# The settings, which any number of windows can share. A window must keep to one clock.
cdef struct AdwinRule:
    double clock
    double drift_strictness    # ln(1/δ)
    double warning_strictness


cdef inline AdwinRule adwin_rule(double delta, double warning_delta, int clock) noexcept nogil:
    """Needs 0 < delta <= warning_delta <= 1 and clock >= 1. Equal deltas turn warnings off."""
    cdef AdwinRule rule
    rule.clock = clock
    rule.drift_strictness = -log(delta)
    rule.warning_strictness = -log(warning_delta)
    return rule


# Move the open bucket into the histogram, and test. Only `adwin_update` should call it.
cdef Signal adwin_close_bucket(Adwin* self, const AdwinRule* rule) noexcept nogil

# Whether bytes from a file are a window that is safe to use under this rule.
cdef bint adwin_is_valid(const Adwin* self, const AdwinRule* rule) noexcept nogil


cdef inline Signal adwin_update(Adwin* self, const AdwinRule* rule, double value) noexcept nogil:
    """On DRIFT the stale part is already dropped. Check `direction`: improvements fire too."""
    if not isnan(value):
        welford_add(&self.open, tamed(value), 1)
        if self.open.weight >= rule.clock:
            return adwin_close_bucket(self, rule)
    return WARNING if self.warning else STABLE


cdef inline Welford adwin_window(const Adwin* self) noexcept nogil:
    """The window's width (as `weight`), mean and m2."""
    cdef Welford window = self.closed
    welford_merge(&window, &self.open)
    return window


cdef inline void adwin_reset(Adwin* self) noexcept nogil:
    memset(self, 0, sizeof(Adwin))
