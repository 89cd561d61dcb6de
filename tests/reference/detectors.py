"""Drift detectors that keep every value and follow their formulas literally."""

import math

import numpy as np


class SlowADWIN:
    def __init__(self, delta, warning_delta, clock):
        self.delta, self.warning_delta, self.clock = delta, warning_delta, clock
        self.window, self.sizes, self.state = [], [], "stable"

    def significant_borders(self, delta):
        """(likelihood, number of older buckets) for each border at which the means differ."""
        parts, found = (
            np.split(self.window[: sum(self.sizes)], np.cumsum(self.sizes[:-1], dtype=int)),
            [],
        )
        if len(parts) < 2:
            return []
        values = np.concatenate(parts)
        if values.var() > 0.25:  # A bucket with most of the spread takes no part.
            most = 0.75 * values.var() * len(values)
            parts = [part[:0] if part.var() * len(part) > most else part for part in parts]
            values = np.concatenate(parts)
        variance = values.var()
        for buckets, border in enumerate(np.cumsum([len(part) for part in parts[:-1]]), 1):
            old, new = values[:border], values[border:]
            if not (len(old) and len(parts[buckets])):
                continue
            m = 1 / (1 / len(old) + 1 / len(new))
            d = math.log(2 * math.log(len(values)) / delta)
            extent = max(1, 2 * math.sqrt(variance))
            gap = abs(old.mean() - new.mean())
            if gap > math.sqrt(2 * variance * d / m) + 2 * d * extent / (3 * m):
                found.append((m * gap**2, buckets))
        return found

    def update(self, value):
        self.window.append(value)
        if self.state == "drift":
            self.state = "stable"
        if len(self.window) - sum(self.sizes) < self.clock:
            return
        size = self.clock
        self.sizes.append(size)
        while self.sizes.count(size) > 5:
            oldest = self.sizes.index(size)
            size *= 2
            self.sizes[oldest : oldest + 2] = [size]
        self.state = "warning" if self.significant_borders(self.warning_delta) else "stable"
        while borders := self.significant_borders(self.delta):
            stale = max(borders)[1]
            del self.window[: sum(self.sizes[:stale])], self.sizes[:stale]
            self.state = "drift"


def ddm_states(values, warm_up=50):
    seen, levels = [], []
    for value in values:
        seen.append(value)
        state = "stable"
        if warm_up <= sum(seen) <= len(seen) - warm_up:
            p = sum(seen) / len(seen)
            s = math.sqrt(p * (1 - p) / len(seen))
            levels.append((p, s))
            p_min, s_min = min(levels, key=sum)
            if p + s > p_min + 4 * s_min:
                state, seen, levels = "drift", [], []
            elif p + s > p_min + 2 * s_min:
                state = "warning"
        yield state


def page_hinkley_states(values, delta, threshold, signs):
    seen, sums = [], {sign: [0] for sign in signs}
    for value in values:
        seen.append(value)
        gap = (value - np.mean(seen)) / max(1, 2 * np.std(seen))
        for sign, path in sums.items():
            path.append(path[-1] + sign * gap - delta)
        evidence = max(path[-1] - min(path) for path in sums.values())
        if evidence > threshold:
            seen, sums = [], {sign: [0] for sign in signs}
            yield "drift"
        else:
            yield "warning" if evidence > threshold / 2 else "stable"
