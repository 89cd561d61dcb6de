"""Factorization machines, plain and field-aware."""

from typing import ClassVar

from _streamcore.factorization.machine import MAX_FACTORS, FactorizationLearner
from _streamcore.linear.standardising import StandardisingLearner
from streamcore.errors import check_number
from streamcore.linear.models import MAX_BITS, LinearRegression, LogisticRegression
from streamcore.models.base import Classifier, Model, Regressor

MAX_TABLE_BYTES = 2**36


class FactorizationMachine(Model):
    """The default linear model, plus a dot product of two learned vectors for each pair."""

    number_style = "buckets"
    _field_aware: ClassVar[bool] = False

    def __init__(
        self,
        n_factors: int = 4,
        learning_rate: float = 0.15,
        l2: float = 0.0,
        bits: int = 20,
        seed: int = 0,
    ) -> None:
        check_number("n_factors", n_factors, at_least=1, at_most=MAX_FACTORS, whole=True)
        check_number("learning_rate", learning_rate, above=0, at_most=100)
        check_number("l2", l2, at_least=0, at_most=100)
        check_number("bits", bits, at_least=1, at_most=MAX_BITS, whole=True)
        check_number("seed", seed, at_least=0, below=2**63, whole=True)
        # Faint pairs among many noisy features need small steps, and strong pairs that are each
        # seen only a few times need large ones, so a plain machine has vectors for both.
        careful = {"start": 0.1, "learning_rate": learning_rate, "l2": l2, "bold": False}
        bold = {"start": 0.5, "learning_rate": 20 * learning_rate, "l2": l2, "bold": True}
        paces, vector_bits = ([careful], bits + 2) if self._field_aware else ([careful, bold], bits)
        if 8 * n_factors * len(paces) * 2**vector_bits > MAX_TABLE_BYTES:
            raise ValueError(f"{n_factors} factors at {bits} bits are over the limit of 64 GiB")
        linear = LogisticRegression if isinstance(self, Classifier) else LinearRegression
        learner = linear(bits=bits)._learner
        for level, pace in enumerate(paces):
            learner = FactorizationLearner(
                learner, vector_bits, n_factors, self._field_aware, pace, 2 * seed + level
            )
        super().__init__(StandardisingLearner(learner))


class FMClassifier(FactorizationMachine, Classifier):
    """A factorization machine for two classes (Rendle 2010).

    n_factors: the length of a vector, at most 256. A feature has two, which learn at two paces.
    learning_rate: of the vectors. The linear part needs none.
    l2: the penalty on the vectors of each row's features.
    bits: the weights and the vectors each have 2**bits slots.
    seed: of the vectors' starting values.

    >>> from random import Random
    >>> model = FMClassifier(bits=16)
    >>> rows = [("a", "x", True), ("a", "y", False), ("b", "x", False), ("b", "y", True)]
    >>> for site, ad, click in Random(0).choices(rows, k=2000):
    ...     model.learn_one({"site": site, "ad": ad}, click)
    >>> [model.predict_one({"site": "b", "ad": ad}) for ad in "xy"]
    [False, True]
    """

    two_classes = True


class FMRegressor(FactorizationMachine, Regressor):
    """A factorization machine under squared loss (Rendle 2010). Parameters as in `FMClassifier`.

    >>> from random import Random
    >>> model = FMRegressor(bits=16)
    >>> rows = [("a", "x", 9), ("a", "y", 1), ("b", "x", 1), ("b", "y", 9)]
    >>> for site, ad, cents in Random(0).choices(rows, k=2000):
    ...     model.learn_one({"site": site, "ad": ad}, cents)
    >>> [round(model.predict_one({"site": "b", "ad": ad})) for ad in "xy"]
    [1, 9]
    """


class FFMClassifier(FactorizationMachine, Classifier):
    """A field-aware factorization machine for two classes (Juan, Zhuang, Chin and Lin 2016).

    A field is a column or a namespace. Time grows with the square of a row's features, of which
    there may be 1,024. Parameters as in `FMClassifier`, but a feature has one vector per field,
    and the vectors have four times as many slots as the weights.

    >>> from random import Random
    >>> model = FFMClassifier(bits=16)
    >>> rows = [("a", "x", True), ("a", "y", False), ("b", "x", False), ("b", "y", True)]
    >>> for site, ad, click in Random(0).choices(rows, k=2000):
    ...     model.learn_one({"site": site, "ad": ad}, click)
    >>> [model.predict_one({"site": "b", "ad": ad}) for ad in "xy"]
    [False, True]
    """

    two_classes = True
    _field_aware = True


class FFMRegressor(FactorizationMachine, Regressor):
    """`FFMClassifier` under squared loss (Juan, Zhuang, Chin and Lin 2016).

    >>> from random import Random
    >>> model = FFMRegressor(bits=16)
    >>> rows = [("a", "x", 9), ("a", "y", 1), ("b", "x", 1), ("b", "y", 9)]
    >>> for site, ad, cents in Random(0).choices(rows, k=2000):
    ...     model.learn_one({"site": site, "ad": ad}, cents)
    >>> [round(model.predict_one({"site": "b", "ad": ad})) for ad in "xy"]
    [1, 9]
    """

    _field_aware = True
