"""Weighted moments in two passes over all the rows."""

import numpy as np


def two_pass(rows, weights, times, window=None, half_life=None):
    """The total weight, the means and the unbiased covariance as of the last row."""
    age = times[-1] - times
    fade = 0.5 ** (age / half_life) if half_life else 1.0 * (age < (window or np.inf))
    faded = weights * fade
    mean = faded @ rows / faded.sum()
    products = (rows - mean).T @ ((rows - mean) * faded[:, None])
    return faded.sum(), mean, products / (faded.sum() - faded @ fade / faded.sum())
