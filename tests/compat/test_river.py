import random

import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

import streamcore as sc
from streamcore.compat import to_river


def test_check_estimator_passes(model):
    random.seed(0)  # The checks shuffle features with the global generator.
    estimator = to_river(model)
    assert not estimator._unit_test_skips()
    checks.check_estimator(estimator)


def test_progressive_validation_gives_the_score_of_replay():
    model, rows = sc.linear.OnlineNewtonStep(), list(datasets.Phishing())
    score = evaluate.progressive_val_score(rows, to_river(model), metrics.LogLoss())
    run = sc.replay([x | {"y": y} for x, y in rows], label="y", model=model)
    assert score.get() == pytest.approx(run.metrics["log_loss"])


def test_adapters_work_in_a_river_pipeline():
    steps = preprocessing.StandardScaler() | to_river(sc.decomposition.IncrementalPCA(8, 100))
    steps |= to_river(sc.linear.OnlineNewtonStep())
    assert (
        evaluate.progressive_val_score(datasets.Phishing(), steps, metrics.Accuracy()).get() > 0.8
    )


@pytest.mark.parametrize(("yes", "no"), [(1, -1), ("yes", "no"), ("up", "down"), (True, False)])
def test_labels_come_back_as_they_were_spelled(yes, no):
    estimator = to_river(sc.linear.OnlineNewtonStep())
    for value, label in [(1.0, yes), (-1.0, no)] * 5:
        estimator.learn_one({"a": value}, label)
    assert estimator.predict_one({"a": -1.0}) == no
    assert set(estimator.predict_proba_one({"a": 1.0})) == {yes, no}
