"""Transformers and a learner as one compiled model."""

from collections.abc import Sequence
from typing import Any, ClassVar, cast

from _streamcore.dense.compose import Chain
from _streamcore.dense.learner import DenseLearner
from streamcore.evaluation.foreign import is_foreign
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.models.coordinates import Transformer

MAX_STEPS = 8  # Each step holds a row on the stack.


class Pipeline(Model):
    _ends_in: ClassVar[type[Model]]

    def __init__(self, steps: Sequence[Model]) -> None:
        if not 1 <= len(steps) <= MAX_STEPS:
            raise ValueError(f"a pipeline has 1 to {MAX_STEPS} steps, not {len(steps)}")
        *transformers, last = steps
        if not isinstance(last, self._ends_in) or is_foreign(last):
            raise TypeError(f"the last step must be a compiled streamcore learner, not {last!r}")
        learner = last.clone()._learner
        for step in reversed(transformers):
            if not isinstance(step, Transformer):
                raise TypeError(f"a step before the last must be a transformer, not {step!r}")
            learner = Chain(cast(DenseLearner, step._as_step()._learner), learner)
        self.steps = self.params["steps"] = tuple(step.clone() for step in steps)
        vars(self)["two_classes"] = getattr(last, "two_classes", False)
        super().__init__(learner)


class PipelineClassifier(Pipeline, Classifier):
    """What `pipeline` returns if the last of its `steps` is a classifier."""

    _ends_in = Classifier


class PipelineRegressor(Pipeline, Regressor):
    """What `pipeline` returns if the last of its `steps` is a regressor."""

    _ends_in = Regressor


def pipeline(*steps: Model) -> Any:
    """One model of untrained copies of some transformers and a learner. No row meets Python.

    A row is transformed by what the transformers knew before it, and then they learn it too.

    >>> import streamcore as sc
    >>> model = pipeline(sc.compose.StandardScaler(), sc.kernel.KernelClassifier())
    >>> model.learn_many([[1e6, 0.001], [1e6, 0.002], [3e6, 0.001]] * 30, [0, 1, 0] * 30)
    >>> model.predict_one({0: 1e6, 1: 0.002})
    True
    """
    classifies = bool(steps) and isinstance(steps[-1], Classifier)
    return (PipelineClassifier if classifies else PipelineRegressor)(steps)
