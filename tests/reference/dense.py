"""Second-order and kernel learners, straight from their formulas."""

import numpy as np


def ridge(X, y, l2, weights):
    """The weights, then an unpenalised intercept."""
    d, roots = X.shape[1], np.sqrt(weights)
    design = np.column_stack([X, np.ones(len(X))]) * roots[:, None]
    system = np.vstack([design, np.sqrt(l2) * np.eye(d, d + 1)])
    return np.linalg.lstsq(system, np.append(y * roots, np.zeros(d)))[0]


def newton_step(X, y, l2, curvature, bound):
    """The probability given to each row before it is learned."""
    w, A, shares = np.zeros(X.shape[1]), l2 * np.eye(X.shape[1]), []
    for x, label in zip(X, y, strict=True):
        margin, direction = np.clip(w @ x, -bound, bound), np.linalg.solve(A, x)
        w = w - (w @ x - margin) / (x @ direction) * direction
        shares.append(1 / (1 + np.exp(-margin)))
        gradient = (shares[-1] - label) * x
        A = A + curvature * np.outer(gradient, gradient)
        w = w - np.linalg.solve(A, gradient)
    return np.array(shares)


def kernel_descent(X, y, kernel, slope, rate, l2):
    """The final function's value at each row."""
    gram, c = np.array([[kernel(a, b) for b in X] for a in X]), np.zeros(len(X))
    for t, label in enumerate(y):
        step = -rate * slope(c @ gram[t], label)
        c *= 1 - rate * l2
        c[t] = step
    return gram @ c
