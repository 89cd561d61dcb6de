"""Factorization machines, plain and field-aware."""

from typing import ClassVar

from _streamcore.factorization.machine import MAX_FACTORS, FactorizationLearner
from _streamcore.linear.standardising import StandardisingLearner
from streamcore.errors import check_number
from streamcore.linear.models import LinearModel, LinearRegression, LogisticRegression
from streamcore.models.base import Classifier, Model, Regressor

MAX_TABLE_BYTES = 2**36


class FactorizationMachine(Model):
    """The default linear model, plus a dot product of two learned vectors for each pair."""

    number_style = "buckets"
    _field_aware: ClassVar[bool] = False

    def __init__(
        self,
        n_factors: int = 8,
        learning_rate: float = 0.5,
        l2: float = 0.0,
        bits: int = 20,
        seed: int = 0,
    ) -> None:
        check_number("n_factors", n_factors, at_least=1, at_most=MAX_FACTORS, whole=True)
        check_number("learning_rate", learning_rate, above=0, at_most=100)
        check_number("l2", l2, at_least=0, at_most=100)
        check_number("bits", bits, at_least=1, whole=True, at_most=64)
        check_number("seed", seed, at_least=0, below=2**63, whole=True)
        if 8 * n_factors * 2**bits > MAX_TABLE_BYTES:
            raise ValueError(f"{n_factors} factors in 2**{bits} slots are over the limit of 64 GiB")
        linear: LinearModel = (
            LogisticRegression(bits=bits)
            if isinstance(self, Classifier)
            else LinearRegression(bits=bits)
        )
        machine = FactorizationLearner(
            linear._learner, bits, n_factors, self._field_aware, learning_rate, l2, seed
        )
        super().__init__(StandardisingLearner(machine))


class FieldAwareMachine(FactorizationMachine):
    """A feature has another vector for each column that it meets."""

    _field_aware = True

    def __init__(
        self,
        n_factors: int = 4,
        learning_rate: float = 0.5,
        l2: float = 0.0,
        bits: int = 22,
        seed: int = 0,
    ) -> None:
        super().__init__(n_factors, learning_rate, l2, bits, seed)


class FMClassifier(FactorizationMachine, Classifier):
    """A factorization machine for two classes (Rendle 2010).

    n_factors: the length of each feature's vector, at most 256.
    learning_rate: AdaGrad's, for the vectors. The linear part needs none.
    l2: the penalty on the vectors of each row's features.
    bits: the weights and the vectors each have 2**bits slots.
    seed: of the vectors' starting values.

    >>> model = FMClassifier()
    >>> for _ in range(300):
    ...     for user, film in ("ann", "noir"), ("ann", "epic"), ("bob", "epic"), ("bob", "noir"):
    ...         model.learn_one({"user": user, "film": film}, (user == "ann") == (film == "noir"))
    >>> [model.predict_one({"user": "ann", "film": film}) for film in ("noir", "epic")]
    [True, False]
    """

    two_classes = True


class FMRegressor(FactorizationMachine, Regressor):
    """A factorization machine under squared loss (Rendle 2010). Parameters as in `FMClassifier`.

    >>> model = FMRegressor()
    >>> for _ in range(300):
    ...     for user, film, stars in ("a", "x", 5), ("a", "y", 1), ("b", "y", 5), ("b", "x", 1):
    ...         model.learn_one({"user": user, "film": film}, stars)
    >>> round(model.predict_one({"user": "a", "film": "x"}))
    5
    """


class FFMClassifier(FieldAwareMachine, Classifier):
    """A field-aware factorization machine for two classes (Juan, Zhuang, Chin and Lin 2016).

    A field is a column or a namespace. Time grows with the square of a row's features, of which
    there may be 1,024. Parameters as in `FMClassifier`.

    >>> model = FFMClassifier(bits=16)
    >>> for _ in range(300):
    ...     for site, ad in ("a", "x"), ("a", "y"), ("b", "y"), ("b", "x"):
    ...         model.learn_one({"site": site, "ad": ad}, (site == "a") == (ad == "x"))
    >>> model.predict_one({"site": "b", "ad": "y"})
    True
    """

    two_classes = True


class FFMRegressor(FieldAwareMachine, Regressor):
    """`FFMClassifier` under squared loss (Juan, Zhuang, Chin and Lin 2016).

    >>> model = FFMRegressor(bits=16)
    >>> for _ in range(300):
    ...     for site, ad, cents in ("a", "x", 9), ("a", "y", 1), ("b", "y", 9), ("b", "x", 1):
    ...         model.learn_one({"site": site, "ad": ad}, cents)
    >>> round(model.predict_one({"site": "b", "ad": "y"}))
    9
    """
