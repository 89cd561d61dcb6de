"""Ensembles whose members each learn every row a random number of times."""

from collections.abc import Sequence

from _streamcore.core.learner import Learner
from _streamcore.ensemble.members import LARGEST_POISSON_MEAN
from _streamcore.ensemble.wrappers import Bag, Retrainer
from streamcore.drift.detectors import Detector
from streamcore.ensemble.threads import Threaded
from streamcore.ensemble.wrapper import WrappedClassifier, WrappedRegressor, Wrapper
from streamcore.errors import check_number
from streamcore.models.base import Model


class Resampled(Wrapper, Threaded):
    def _bag(self, members: Sequence[Learner], mean_copies: float, seed: int) -> None:
        check_number("mean_copies", mean_copies, above=0, at_most=LARGEST_POISSON_MEAN)
        check_number("seed", seed, at_least=0, below=2**64, whole=True)
        Model.__init__(self, Bag(members, self._classifies, seed, mean_copies))


class Bagging(Resampled):
    def __init__(
        self,
        model: Model | str | None = None,
        n_models: int = 10,
        mean_copies: float = 1.0,
        seed: int = 0,
    ) -> None:
        self._wrap(model)
        self._bag([build() for build in self._builders(n_models)], mean_copies, seed)


class BaggingClassifier(Bagging, WrappedClassifier):
    """The average of models that each learn a bootstrap sample of the stream.

    It lowers variance, and adapts to drift no faster than its model.

    model: a classifier, or its `--model` name. By default a Hoeffding tree.
    n_models: the number of members.
    mean_copies: each member multiplies a row's weight by a Poisson number with this mean.
    seed: of those numbers.

    >>> model = BaggingClassifier("logistic", n_models=3)
    >>> model.learn_many([[1.0], [-1.0]] * 50, ["up", "down"] * 50)
    >>> model.predict_one({0: 1.0})
    'up'

    Oza and Russell (2001), Online bagging and boosting.
    """


class BaggingRegressor(Bagging, WrappedRegressor):
    """`BaggingClassifier` for a number. By default it wraps a regression tree.

    >>> model = BaggingRegressor("linear", n_models=3)
    >>> model.learn_many([[1.0], [-1.0]] * 200, [5, -5] * 200)
    >>> round(model.predict_one({0: 1.0}))
    5
    """


class LeveragingBagging(Resampled):
    def __init__(
        self,
        model: Model | str | None = None,
        n_models: int = 10,
        mean_copies: float = 6.0,
        detector: Detector | str = "adwin",
        seed: int = 0,
    ) -> None:
        self._wrap(model)
        detector = self._detector(detector)
        self._members = [
            Retrainer(build, self._classifies, detector.clone(), warms_up=False)
            for build in self._builders(n_models)
        ]
        self._bag(self._members, mean_copies, seed)

    @property
    def n_replacements(self) -> int:
        """How often a member has started afresh."""
        return sum(member.replacements for member in self._members)


class LeveragingBaggingClassifier(LeveragingBagging, WrappedClassifier):
    """Bagging with heavier resampling, where a member starts afresh when its errors rise.

    detector: one of `streamcore.drift`, or its name. Each member has its own.
    The other parameters are those of `BaggingClassifier`.

    >>> model = LeveragingBaggingClassifier("logistic", n_models=3)
    >>> model.learn_many([[1.0], [-1.0]] * 2000, [True, False] * 1000 + [False, True] * 1000)
    >>> model.predict_one({0: 1.0})
    False

    Bifet, Holmes and Pfahringer (2010), Leveraging bagging for evolving data streams.
    """


class LeveragingBaggingRegressor(LeveragingBagging, WrappedRegressor):
    """`LeveragingBaggingClassifier` for a number. By default it wraps a regression tree.

    >>> model = LeveragingBaggingRegressor("linear", n_models=3)
    >>> model.learn_many([[1.0], [-1.0]] * 2000, [5, -5] * 1000 + [-5, 5] * 1000)
    >>> round(model.predict_one({0: 1.0}))
    -5
    """
