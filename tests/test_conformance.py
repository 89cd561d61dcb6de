import pytest

import streamcore as sc
from streamcore import checks, registry


def small(cls, **params):
    return cls(**params | ({"bits": 10} if "bits" in cls.parameter_names() else {}))


MODELS = {name: small(cls) for name, cls in registry.entries("MODELS")}
MODELS["crossed"] = small(sc.linear.LogisticRegression, cross=["*:*", "0:1:2"])
WITH_OPTIMIZERS = {
    f"logistic-{name}": small(sc.linear.LogisticRegression, optimizer=name)
    for name, _ in registry.entries("OPTIMIZERS")
    if name != "auto"
}


@pytest.mark.parametrize("check", checks.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", MODELS | WITH_OPTIMIZERS)
def test_model_conforms(name, check):
    if name in WITH_OPTIMIZERS and check is checks.one_huge_value_does_not_ruin_the_model:
        pytest.skip("a textbook optimizer takes values as they are; only defaults promise this")
    model = (MODELS | WITH_OPTIMIZERS)[name]
    if reason := model.exempt_checks.get(check.__name__):
        pytest.skip(reason)
    check(model.clone())


class Forgetful:
    """Its predictions count as learning."""

    calls = 0

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        self.calls += 1
        return float(self.calls)


def test_the_suite_catches_a_learner_that_changes_when_it_predicts():
    with pytest.raises(AssertionError, match="predicting_changes_nothing"):
        checks.check_model(Forgetful())
