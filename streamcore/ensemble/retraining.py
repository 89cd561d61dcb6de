"""One model at a time, replaced when the stream drifts or on a schedule."""

from _streamcore.ensemble.wrappers import Retrainer, Staggered
from streamcore.drift.detectors import ADWIN, Detector
from streamcore.ensemble.wrapper import WrappedClassifier, WrappedRegressor, Wrapper
from streamcore.errors import check_number
from streamcore.models.base import Model

MOST_STAGES = 64
# A false warning costs only time, and an early one gives the replacement more rows.
EARLY_WARNING = ADWIN(warning_delta=0.5)


class Retrain(Wrapper):
    def __init__(
        self, model: Model | str | None = None, detector: Detector | str = EARLY_WARNING
    ) -> None:
        self._wrap(model)
        own_detector = self._detector(detector).clone()
        self._kernel = Retrainer(self._builder(), self._classifies, own_detector, warms_up=True)
        super().__init__(self._kernel)

    @property
    def n_replacements(self) -> int:
        """How often the model has been replaced."""
        return self._kernel.replacements

    @property
    def is_warming_up(self) -> bool:
        """Whether a replacement is learning in the background."""
        return self._kernel.is_warming_up


class RetrainClassifier(Retrain, WrappedClassifier):
    """Starts a replacement when a detector warns of rising errors, and swaps it in on drift.

    model: a classifier, or its `--model` name. By default a Hoeffding tree.
    detector: one of `streamcore.drift`, or 'adwin', 'ddm' or 'page-hinkley'.

    >>> model = RetrainClassifier("logistic")
    >>> model.learn_many([[1.0], [-1.0]] * 2000, [True, False] * 1000 + [False, True] * 1000)
    >>> model.n_replacements, model.predict_one({0: 1.0})
    (1, False)

    Gama, Medas, Castillo and Rodrigues (2004), Learning with drift detection.
    """


class RetrainRegressor(Retrain, WrappedRegressor):
    """`RetrainClassifier` for a number. By default it wraps a regression tree.

    >>> model = RetrainRegressor("linear")
    >>> model.learn_many([[1.0], [-1.0]] * 2000, [5, -5] * 1000 + [-5, 5] * 1000)
    >>> round(model.predict_one({0: 1.0}))
    -5
    """


class SlidingWindow(Wrapper):
    def __init__(
        self, model: Model | str | None = None, window: int = 10_000, stages: int = 4
    ) -> None:
        check_number("stages", stages, at_least=2, at_most=MOST_STAGES, whole=True)
        check_number("window", window, at_least=stages, at_most=2**53, whole=True)
        self._wrap(model)
        super().__init__(Staggered(self._builder(), self._classifies, window // stages, stages))


class SlidingWindowClassifier(SlidingWindow, WrappedClassifier):
    """Predicts with a model that has learned only the latest rows. No row is stored.

    model: a classifier, or its `--model` name. By default a Hoeffding tree.
    window: no row further back has any effect.
    stages: the window moves in steps of window // stages rows. So many models learn side by side.

    >>> model = SlidingWindowClassifier("logistic", window=200)
    >>> model.learn_many([[1.0]] * 1200, [True] * 1000 + [False] * 200)
    >>> model.predict_proba_one({0: 1.0})[True] < 0.05
    True

    Widmer and Kubat (1996), Learning in the presence of concept drift and hidden contexts.
    """


class SlidingWindowRegressor(SlidingWindow, WrappedRegressor):
    """`SlidingWindowClassifier` for a number. By default it wraps a regression tree.

    >>> model = SlidingWindowRegressor("linear", window=200)
    >>> model.learn_many([[1.0]] * 1200, [50] * 1000 + [7] * 200)
    >>> round(model.predict_one({0: 1.0}))
    7
    """
