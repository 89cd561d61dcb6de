"""Classifiers that take features to be independent within each class."""

from collections.abc import Sequence

import numpy as np

from _streamcore.dense.bayes import MAX_COUNTS, CountLearner, GaussianLearner
from streamcore.errors import check_number
from streamcore.models.base import Classifier
from streamcore.models.pooling import Floats, Part, PooledModel, pooled_columns

__all__ = ["BernoulliNB", "GaussianNB", "MultinomialNB"]


class GaussianNB(PooledModel, Classifier):
    """A normal distribution for each class and feature, for up to 8,192 features.

    A missing value is left out, of learning and of predicting.

    smoothing: this share of a feature's overall variance is added to its variance in each class.

    >>> model = GaussianNB()
    >>> model.learn_many([[4.0], [5.0], [30.0], [34.0]], ["cat", "cat", "dog", "dog"])
    >>> model.predict_one({0: 28.0})
    'dog'

    John and Langley (1995), Estimating continuous distributions in Bayesian classifiers.
    """

    def __init__(self, smoothing: float = 1e-9) -> None:
        check_number("smoothing", smoothing, at_least=1e-30, at_most=1e30)
        super().__init__(GaussianLearner(smoothing))

    def _weight(self) -> float:
        return float(self._kernel.arrays["totals"][0])

    def _pooled(self, parts: Sequence[Part]) -> dict[str, Floats]:
        def entries(part: Part, name: str) -> Floats:
            """That of all rows stays in front of those of the classes."""
            own = part.kernel.arrays[name]
            return np.concatenate([own[:1], part.by_class(own[1:])])

        columns, totals = pooled_columns(
            parts,
            [part.by_feature(entries(part, "columns")) for part in parts],
            [entries(part, "totals") for part in parts],
        )
        return {"columns": columns, "totals": totals}


class _CountingNB(PooledModel, Classifier):
    def __init__(self, alpha: float, binary: bool) -> None:
        check_number("alpha", alpha, at_least=1e-30, at_most=1e30)
        super().__init__(CountLearner(alpha, binary))

    def _weight(self) -> float:
        return float(self._kernel.arrays["totals"].sum())

    def _check_size(self, classes: int, features: int) -> None:
        if classes * features > MAX_COUNTS:
            raise ValueError(f"classes times features would pass the limit of {MAX_COUNTS}")

    def _pooled(self, parts: Sequence[Part]) -> dict[str, Floats]:
        def share(part: Part, name: str) -> Floats:
            own = part.sign * part.by_class(part.kernel.arrays[name])
            return part.by_feature(own) if name == "counts" else own

        merged = {
            name: np.maximum(sum(share(part, name) for part in parts), 0)
            for name in self._kernel.arrays
        }
        if isinstance(self, BernoulliNB):  # Rounding must not make an absence's count negative.
            merged["counts"] = np.minimum(merged["counts"], merged["totals"][:, None])
        return merged


class MultinomialNB(_CountingNB):
    """Values are counts, such as of words, for up to 4,194,304 features. None may be negative.

    alpha: added to every count. The vocabulary is the features seen so far.

    >>> model = MultinomialNB()
    >>> model.learn_one({"prize": 3, "now": 1}, "spam")
    >>> model.learn_one({"agenda": 2, "now": 1}, "work")
    >>> model.predict_one({"prize": 1})
    'spam'

    McCallum and Nigam (1998), A comparison of event models for naive Bayes text classification.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__(alpha, binary=False)


class BernoulliNB(_CountingNB):
    """A feature is present if its value is above 0, and its absence is evidence too.

    Parameters, limit and paper as in `MultinomialNB`.

    >>> model = BernoulliNB()
    >>> model.learn_many([[1, 0], [1, 1], [0, 1], [0, 0]], ["bird", "bird", "fish", "fish"])
    >>> model.predict_one({})
    'fish'
    """

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__(alpha, binary=True)


MODELS = {"gaussian-nb": GaussianNB, "multinomial-nb": MultinomialNB, "bernoulli-nb": BernoulliNB}
