"""What every model that wraps another shares."""

from collections.abc import Callable
from typing import ClassVar

from _streamcore.core.learner import Learner
from _streamcore.ensemble.members import MOST_MEMBERS
from _streamcore.ensemble.wrappers import nameless
from streamcore import registry
from streamcore.drift.detectors import ADWIN, DDM, Detector, PageHinkley
from streamcore.errors import check_choice, check_number
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.tree.models import TreeModel

DETECTORS = {"adwin": ADWIN, "ddm": DDM, "page-hinkley": PageHinkley}


class Wrapper(Model):
    """Takes only the parameters of its `model`, and reads numbers and labels as that would."""

    model: Model
    default_model: ClassVar[str]

    def _wrap(self, model: Model | str | None) -> None:
        from streamcore.evaluation.foreign import is_foreign

        if model is None or isinstance(model, str):
            model = registry.find("model", self.default_model if model is None else model)()
        kind = Classifier if self._classifies else Regressor
        if not isinstance(model, kind) or not model.supervised or is_foreign(model):
            raise ValueError(
                f"{type(self).__name__} needs one of streamcore's {kind.__name__.lower()}s, "
                f"with its own learn_one and predict_one, not {model!r}"
            )
        self.model = self.params["model"] = model.clone()
        vars(self)["number_style"] = model.number_style
        if isinstance(model, Classifier):
            vars(self)["two_classes"] = model.two_classes

    @property
    def _classifies(self) -> bool:
        return isinstance(self, Classifier)

    def _builder(self, member: int = 0) -> Callable[[], Learner]:
        """Makes untrained learners. Members of a model that has a seed get different ones."""
        model, seed = self.model, self.model.params.get("seed")
        changes = {"seed": (seed + member) % 2**32} if member and seed is not None else {}
        if isinstance(model, TreeModel):
            # A tree saves names for display, and a replacement's would depend on the batches.
            return lambda: nameless(model.clone(**changes)._learner)
        return lambda: model.clone(**changes)._learner

    def _builders(self, n_models: int, at_least: int = 1) -> list[Callable[[], Learner]]:
        check_number("n_models", n_models, at_least=at_least, at_most=MOST_MEMBERS, whole=True)
        return [self._builder(member) for member in range(n_models)]

    def _detector(self, detector: Detector | str) -> Detector:
        if isinstance(detector, str):
            check_choice("detector", detector.casefold(), DETECTORS)
            detector = DETECTORS[detector.casefold()]()
        if not isinstance(detector, Detector):
            raise ValueError(f"detector must come from streamcore.drift, not {detector!r}")
        self.detector = self.params["detector"] = detector.clone()
        return self.detector


class WrappedClassifier(Wrapper, Classifier):
    default_model = "hoeffding-tree"


class WrappedRegressor(Wrapper, Regressor):
    default_model = "regression-tree"
