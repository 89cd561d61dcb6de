"""Models of different ages, weighted by their recent accuracy."""

from _streamcore.ensemble import wrappers
from streamcore.ensemble.threads import Threaded
from streamcore.ensemble.wrapper import WrappedClassifier, WrappedRegressor, Wrapper
from streamcore.errors import check_number
from streamcore.models.base import Model


class WeightedPool(Wrapper, Threaded):
    def __init__(
        self, model: Model | str | None = None, n_models: int = 10, period: int = 1000
    ) -> None:
        check_number("period", period, at_least=1, at_most=2**53, whole=True)
        self._wrap(model)
        builders = self._builders(n_models, at_least=2)
        members = [wrappers.Succession(build, self._classifies) for build in builders]
        self._kernel = wrappers.Pool(members, self._classifies, period)
        super().__init__(self._kernel)

    @property
    def member_weights(self) -> list[float]:
        """Each member's share of the next prediction."""
        with self._reading():
            votes = self._kernel.votes()
        total = sum(votes)
        return [vote / total for vote in votes]


class WeightedPoolClassifier(WeightedPool, WrappedClassifier):
    """Members vote by their recent accuracy, and at intervals a new one replaces the worst.

    model: a classifier, or its `--model` name. By default a Hoeffding tree.
    n_models: the number of members.
    period: rows between retirements. Accuracy is averaged over about half as many.

    >>> model = WeightedPoolClassifier("logistic", n_models=3, period=200)
    >>> model.learn_many([[1.0], [-1.0]] * 1200, [True, False] * 1000 + [False, True] * 200)
    >>> model.predict_one({0: 1.0})
    False

    Brzezinski and Stefanowski (2014), Combining block-based and online methods in learning
    ensembles from concept drifting data streams.
    """


class WeightedPoolRegressor(WeightedPool, WrappedRegressor):
    """`WeightedPoolClassifier` for a number. By default it wraps a regression tree.

    >>> model = WeightedPoolRegressor("linear", n_models=3, period=200)
    >>> model.learn_many([[1.0], [-1.0]] * 1200, [5, -5] * 1000 + [-5, 5] * 200)
    >>> round(model.predict_one({0: 1.0}))
    -5
    """
