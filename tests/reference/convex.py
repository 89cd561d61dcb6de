"""The players, written straight from their definitions, with nothing kept but the history."""

import numpy as np

from streamcore import convex


def onto_simplex(x, total=1.0):
    ordered = np.sort(x)[::-1]
    thresholds = (np.cumsum(ordered) - total) / np.arange(1, len(x) + 1)
    return np.maximum(x - thresholds[ordered > thresholds][-1], 0)


def project(domain, x):
    match domain:
        case convex.Ball():
            return x * domain.radius / max(np.linalg.norm(x), domain.radius)
        case convex.Box():
            return np.clip(x, domain.low, domain.high)
        case convex.Simplex():
            return onto_simplex(x)
    if np.abs(x).sum() <= domain.radius:
        return x
    return np.sign(x) * onto_simplex(np.abs(x), domain.radius)


def play(method, domain, rate, gradient_at, delays):
    """The points of 'greedy', 'lazy', 'exponentiated' or 'hedge'. `rate` counts rounds from 1."""
    zero = np.zeros(domain.dimension)
    x = start = project(domain, zero)
    points, gradients = [], []
    for t in range(len(delays)):
        points.append(x)
        gradients.append(gradient_at(t, x))
        new = sum((gradients[s] for s in range(t + 1) if s + delays[s] == t), zero)
        known = sum((gradients[s] for s in range(t + 1) if s + delays[s] <= t), zero)
        if method == "greedy":
            x = project(domain, x - rate(t + 1) * new)
        elif method == "lazy":
            x = project(domain, start - rate(t + 2) * known)
        else:
            x = (
                np.exp(-rate(t + 2) * known)
                if method == "hedge"
                else x * np.exp(-rate(t + 1) * new)
            )
            x = x / x.sum()
    return np.array(points)


def total_delay(delays):
    return sum(min(delay + 1, len(delays) - t) for t, delay in enumerate(delays))


def play_live(player, costs, delays, start=0, stop=None, moves=None):
    """Drives `play` and `update` by hand, and returns the moves."""
    moves = list(moves or [])
    for t in range(start, len(costs) if stop is None else stop):
        moves.append(player.play())
        for s in range(t + 1):
            if s + delays[s] == t:
                player.update(moves[s], costs[s])
    return moves
