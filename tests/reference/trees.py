"""A leaf's arithmetic, done the obvious way on the rows themselves."""

from collections import Counter
from statistics import NormalDist

import numpy as np


def entropy(counts):
    shares = np.array([count for count in counts if count > 0]) / sum(counts)
    return -(shares * np.log2(shares)).sum()


def gini(counts):
    return 1 - ((np.asarray(counts) / sum(counts)) ** 2).sum()


def weight_below(values, threshold):
    """As a Gaussian with the values' mean, variance and range would have it."""
    if not values.min() <= threshold < values.max():
        return len(values) * (threshold >= values.max())
    return len(values) * NormalDist(values.mean(), values.std()).cdf(threshold)


def best_split(X, y, impurity):
    """The (merit, column, threshold) that is best among ten thresholds per column."""
    splits = []
    for column, values in enumerate(X.T):
        known = ~np.isnan(values)
        by_class = [values[known & (y == label)] for label in np.unique(y)]
        whole = np.array([len(each) for each in by_class])
        for threshold in np.linspace(np.nanmin(values), np.nanmax(values), 12)[1:-1]:
            below = np.array([weight_below(each, threshold) for each in by_class])
            sides = below, whole - below
            if min(map(sum, sides)) > 0.01 * whole.sum():
                gain = whole.sum() * impurity(whole) - sum(sum(s) * impurity(s) for s in sides)
                splits.append((gain / len(y), column, threshold))
    return max(splits)


def smoothed(shares, y):
    """With one row's worth of the classes' overall shares."""
    return (len(y) * shares / shares.sum() + np.bincount(y) / len(y)) / (len(y) + 1)


def gaussian_bayes(X, y, x):
    logs = []
    for label in np.unique(y):
        mean, variance = np.nanmean(X[y == label], axis=0), np.nanvar(X[y == label], axis=0)
        terms = -((x - mean) ** 2 / variance + np.log(variance)) / 2
        logs.append(np.log(np.sum(y == label)) + np.nansum(terms))
    return smoothed(np.exp(logs - np.max(logs)), y)


def categorical_bayes(rows, y, x):
    """P(c) times each P(c | value) / P(c), with two rows of P(c) added to each value."""
    prior = np.bincount(y) / len(y)
    shares = prior.copy()
    for column, value in x.items():
        counts = Counter(label for row, label in zip(rows, y, strict=True) if row[column] == value)
        posterior = np.array([counts[label] for label in range(len(prior))]) + 2 * prior
        shares *= posterior / posterior.sum() / prior
    return smoothed(shares, y)
