"""Dense, eager forms of the optimizers, straight from their papers. The last weight is the intercept."""

import numpy as np


def sigmoid(margin):
    return 1 / (1 + np.exp(-margin))


class Reference:
    def __init__(self, size):
        self.w, self.t = np.zeros(size + 1), 0
        self.penalised = np.arange(size + 1) < size

    def learn(self, x, y, weight=1.0, link=sigmoid):
        """Returns the prediction made before the step."""
        x = np.append(x, 1)
        prediction = link(self.w @ x)
        self.t += 1
        self.step(weight * (prediction - y) * x)
        return prediction


class OGD(Reference):
    def __init__(self, size, rate, l2=0.0):
        super().__init__(size)
        self.rate, self.l2 = rate, l2

    def step(self, g):
        eta = self.rate(self.t)
        self.w = np.maximum(1 - eta * self.l2 * self.penalised, 0) * self.w - eta * g


class AdaGrad(Reference):
    def __init__(self, size, rate, l2=0.0):
        super().__init__(size)
        self.rate, self.l2, self.squares = rate, l2, np.zeros(size + 1)

    def step(self, g):
        eta = self.rate(self.t)
        self.squares += g * g
        rates = eta / (np.sqrt(self.squares) + 1e-10)
        self.w = np.exp(-self.l2 * self.penalised * rates) * (self.w - rates * g)


class FTRL(Reference):
    def __init__(self, size, alpha, beta, l1, l2):
        super().__init__(size)
        self.alpha, self.beta, self.l1, self.l2 = alpha, beta, l1, l2
        self.z, self.n = np.zeros(size + 1), np.zeros(size + 1)

    def step(self, g):
        sigma = (np.sqrt(self.n + g * g) - np.sqrt(self.n)) / self.alpha
        self.z += g - sigma * self.w
        self.n += g * g
        l1, l2 = self.l1 * self.penalised, self.l2 * self.penalised
        rate = 1 / ((self.beta + np.sqrt(self.n)) / self.alpha + l2)
        self.w = np.where(np.abs(self.z) <= l1, 0, -rate * (self.z - np.sign(self.z) * l1))


class Auto:
    """The self-tuning logistic model on features that are 0 or 1, as docs/auto.md states it."""

    PRIOR, FORGETTING = np.array([1, 10, 400]), np.array([2e-5, 1e-6, 5e-4])
    BLEND_PRIOR = np.diag([0.1, 0.1, 0.1, 0.005])

    def __init__(self, size):
        self.mean, self.left = np.zeros((size + 1, 3)), np.ones((size + 1, 3))
        self.blend, self.covariance = np.array([0.35, 0.55, 0.1, 0]), self.BLEND_PRIOR.copy()
        self.rows = self.positives = self.features = 0

    def learn(self, x, y):
        on = np.append(x, 1) > 0
        self.features += x.sum()
        share = np.append(np.full(len(x), 1 / max(self.features / (self.rows + 1), 1)), 0.05)
        variance = (share[:, None] * self.PRIOR * self.left)[on]
        base = np.log((self.positives + 0.5) / (self.rows - self.positives + 0.5))
        total = variance.sum(axis=0)
        logits = (base + self.mean[on].sum(axis=0)) / np.sqrt(1 + np.pi / 8 * total)
        opinions = np.append(logits - base, 1)
        p, q = sigmoid(base + self.blend @ opinions), sigmoid(logits)

        h = q * (1 - q)
        self.mean[on] -= variance * (q - y) / (1 + h * total)
        left = self.left[on]
        self.left[on] += h * self.FORGETTING * (1 - left) - left * variance * h / (1 + h * total)

        direction, h = self.covariance @ opinions, p * (1 - p)
        damping = 1 / (1 + max(h, abs(p - y)) * (direction @ opinions))
        self.blend -= (p - y) * damping * direction
        self.covariance -= h * damping * np.outer(direction, direction)
        self.covariance += 3e-6 * (self.BLEND_PRIOR - self.covariance)
        self.rows, self.positives = self.rows + 1, self.positives + y
        return p
