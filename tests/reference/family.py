"""Dense, slow versions of the losses, gradient steps, softmax filter and factorization machines."""

import itertools

import numpy as np
from scipy.special import expit, softmax

SLOPES = {
    "log": lambda m, y: expit(m) - y,
    "squared": lambda m, y: m - y,
    "hinge": lambda m, y: -(2 * y - 1) * ((2 * y - 1) * m < 1),
    "huber": lambda m, y: np.clip(m - y, -1.345, 1.345),
    "quantile": lambda m, y: 0.5 * np.sign(m - y),
    "poisson": lambda m, y: np.exp(m) - y,
}


def with_intercept(X):
    return np.column_stack([X, np.ones(len(X))])


def descent(X, y, slope, rate, l2=0.0, batch_size=1):
    """The weights after each step. The last one is the intercept, which is not penalised."""
    X = with_intercept(X)
    w, iterates = np.zeros(X.shape[1]), []
    for stop in range(batch_size, len(X) + 1, batch_size):
        rows = slice(stop - batch_size, stop)
        gradient = slope(X[rows] @ w, y[rows]) @ X[rows] / batch_size
        w = w - rate * (gradient + l2 * np.append(w[:-1], 0))
        iterates.append(w)
    return np.array(iterates)


def moving_mean_descent(X, y, rate, beta1, beta2, corrected):
    """Adam, or RMSProp if uncorrected with beta1 = 0. Only a row's own features move."""
    X = with_intercept(X)
    w, m, v, t = np.zeros((4, X.shape[1]))
    for x, label in zip(X, y, strict=True):
        has = x != 0
        g = (x @ w - label) * x[has]
        t[has] += 1
        m[has] = beta1 * m[has] + (1 - beta1) * g
        v[has] = beta2 * v[has] + (1 - beta2) * g * g
        m_mass, v_mass = (1 - beta1 ** t[has], 1 - beta2 ** t[has]) if corrected else (1, 1)
        w[has] -= rate * (m[has] / m_mass) / (np.sqrt(v[has] / v_mass) + 1e-8)
    return w


def softmax_filter(X, y):
    """Each row's prediction before it is learned. Classes must first appear in order."""
    X, classes = with_intercept(X), y.max() + 1
    mean, left = np.zeros((X.shape[1], classes)), np.ones((X.shape[1], classes))
    predictions, log_gain, information = np.zeros((len(X), classes)), 0.0, 0.0
    for t, (x, label) in enumerate(zip(X, y, strict=True)):
        gain, p, known = np.exp(log_gain), predictions[t], y[:t].max(initial=-1) + 1
        margins = gain * x @ mean
        p[:known] = softmax(margins[:known]) if known else []
        prior = np.append(np.full(len(x) - 1, 30 / max((X[: t + 1, :-1] ** 2).sum(1).mean(), 1)), 1)
        slope, curvature = p - (np.arange(classes) == label), p * (1 - p)
        spread = (gain**2 * prior * x * x)[:, None] * left
        damping = 1 / (1 + np.maximum(curvature, abs(slope) / 4) * spread.sum(0))
        mean -= (gain * prior * x)[:, None] * left * slope * damping
        left += curvature * (1e-4 * (x != 0)[:, None] * (1 - left) - damping * spread * left)
        if label < known:
            information += p @ (margins - p @ margins) ** 2 - 5e-3 * information
            log_gain -= slope @ margins / (2 + information + 2 * abs(slope @ margins))
    return predictions


def pair_sum(values, vector):
    """Σ over i < j of <vector(i, j), vector(j, i)> x_i x_j."""
    pairs = itertools.combinations(range(len(values)), 2)
    return sum(vector(i, j) @ vector(j, i) * values[i] * values[j] for i, j in pairs)
