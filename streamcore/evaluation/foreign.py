"""Learners written in Python, such as river's, as models that replay can drive."""

from typing import Any

from _streamcore.replay.python import PythonLearner
from streamcore.models.base import Classifier, Model, Regressor

_ROW_METHODS = ("learn_one", "predict_one", "predict_proba_one")


def is_foreign(learner: Any) -> bool:
    """Whether replay must call the learner's own Python methods, as for a subclass's overrides."""
    if not isinstance(learner, Model):
        return True
    base = Classifier if isinstance(learner, Classifier) else Model
    return any(
        name in vars(learner) or getattr(type(learner), name, None) is not getattr(base, name, None)
        for name in _ROW_METHODS
    )


class Foreign(Model):
    """`learner` has `learn_one(x, y)`, and `predict_proba_one(x)` or `predict_one(x)`."""

    def __init__(self, learner: Any) -> None:
        if not hasattr(learner, "learn_one"):
            raise TypeError(
                f"a model needs learn_one, which {type(learner).__name__} does not have"
            )
        self.learner = learner
        super().__init__(PythonLearner(self._outputs, self._learn))

    def _outputs(self, x: dict[Any, Any]) -> list[float]:
        return [float(self.learner.predict_one(x) or 0)]

    def _learn(self, x: dict[Any, Any], code: float, weight: float) -> None:
        y = code if self._labels is None else self._labels[int(code)]
        if weight == 1:
            self.learner.learn_one(x, y)
        elif isinstance(self.learner, Model):
            self.learner.learn_one(x, y, weight)
        else:
            self.learner.learn_one(x, y, w=weight)  # river's name for it.

    def save(self, path: Any) -> None:
        raise TypeError("a learner written in Python cannot go in a model file; use pickle for it")


class ForeignRegressor(Foreign, Regressor):
    pass


class ForeignClassifier(Foreign, Classifier):
    def _outputs(self, x: dict[Any, Any]) -> list[float]:
        try:
            probabilities = self.learner.predict_proba_one(x)
        except (AttributeError, NotImplementedError):
            probabilities = {self.learner.predict_one(x): 1.0}
        return [float(probabilities.get(label, 0)) for label in self._labels or ()]


def adapted(learner: Any, task: str) -> Model:
    """What the learner can do decides between classes and numbers; failing that, the label does."""
    final = list(learner.steps.values())[-1] if hasattr(learner, "steps") else learner
    if hasattr(final, "predict_proba_one"):
        return ForeignClassifier(learner)
    known_regressor = any(base.__name__ == "Regressor" for base in type(final).__mro__)
    return (ForeignRegressor if known_regressor or task == "linear" else ForeignClassifier)(learner)
