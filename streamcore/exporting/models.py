"""Models that only predict, with the trainer's own kernels."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from _streamcore.core.learner import Learner
from _streamcore.linear.standardising import StandardisingLearner
from _streamcore.serving.compact import CompactLearner
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.storage.parameters import rebuild
from streamcore.storage.state import adopt_state

# Unrounded numbers hardly compress, so large tables of them are stored as they are, to load fast.
PACKED_UP_TO_BYTES = 1 << 17


def refuse_learning() -> NoReturn:
    raise ValueError(
        "this model is an export, which only predicts: it cannot learn or be resumed; "
        "go on from the model that it was exported from"
    )


class Settings:
    """Stands in for a history. It says how logs are read, and refuses all that learning needs."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse_learning()


def table_learner(learner: Learner) -> Any:
    """The part of a linear model's learner that has the table."""
    return learner.children["inner"] if isinstance(learner, StandardisingLearner) else learner


class Exported(Model):
    def __init__(self, trainer: dict[str, Any], table: dict[str, Any] | None = None) -> None:
        self._trainer = trainer
        original = self.untrained()
        vars(self)["two_classes"] = getattr(original, "two_classes", False)
        learner = original._learner
        if table is not None:
            small = table_learner(original.clone(cross=(), **table)._learner)
            compact = CompactLearner(table_learner(learner), small)
            standardises = isinstance(learner, StandardisingLearner)
            learner = StandardisingLearner(compact) if standardises else compact
        super().__init__(learner)

    def untrained(self) -> Model:
        """A model with the trainer's parameters that has learned nothing."""
        model = rebuild(self._trainer)
        if not isinstance(model, Classifier if isinstance(self, Classifier) else Regressor):
            raise ValueError(f"{type(self).__name__} cannot stand for {model!r}")
        return model

    @property
    def history(self) -> Any:
        return Settings(dict(self.facts.get("settings", {})))

    @history.setter
    def history(self, history: Any) -> None:
        refuse_learning()

    def learn_one(self, x: Mapping[Any, Any], y: Any = None, weight: float = 1.0) -> None:
        refuse_learning()

    def _writing(self) -> AbstractContextManager[None]:
        refuse_learning()

    def _packed_up_to(self) -> float:
        return math.inf if "pruned" in self.facts else PACKED_UP_TO_BYTES

    def __getstate__(self) -> Any:
        return self.snapshot()

    def __setstate__(self, state: Any) -> None:
        adopt_state(self, state)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.untrained()!r})"


class ExportedClassifier(Exported, Classifier):
    """A classifier that `streamcore.export` wrote. It predicts as any other, from any thread.

    trainer: the class and parameters of the model that it came from, as a model file has them.
    table: for a linear model, the parameters that its shorter table has instead.

    >>> import streamcore as sc
    >>> run = sc.replay([({"site": site}, site == "news") for site in ["news", "shop"] * 50])
    >>> small = sc.export(run.model).model
    >>> small, small.predict_one({"site": "news"})
    (ExportedClassifier(LogisticRegression()), True)
    """


class ExportedRegressor(Exported, Regressor):
    """`ExportedClassifier` for a number.

    >>> import streamcore as sc
    >>> run = sc.replay([({"size": "S"}, 2.5), ({"size": "L"}, 7.25)] * 200, model="linear")
    >>> round(sc.export(run.model).model.predict_one({"size": "L"}))
    7
    """


def untrained(model: Model) -> Model:
    return model.untrained() if isinstance(model, Exported) else model.clone()


def trainer_params(model: Model) -> tuple[type, dict[str, Any]]:
    """The class and parameters of the model or, for an export, of its trainer."""
    trainer = model.untrained() if isinstance(model, Exported) else model
    return type(trainer), trainer.params
