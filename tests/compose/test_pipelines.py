import numpy as np
import pytest
from sklearn import preprocessing

import streamcore as sc
from streamcore.compose import StandardScaler, pipeline

PIPELINES = [
    pipeline(StandardScaler(), sc.linear.LogisticRegression(bits=8)),
    pipeline(
        StandardScaler(), sc.decomposition.IncrementalPCA(5), sc.linear.SoftmaxRegression(bits=4)
    ),
    pipeline(sc.cluster.MiniBatchKMeans(sample_size=64), sc.linear.RecursiveLeastSquares()),
]


@pytest.mark.parametrize("model", PIPELINES, ids=["scaled", "projected", "clustered"])
@pytest.mark.parametrize("check", sc.checks.CHECKS, ids=lambda check: check.__name__)
def test_a_pipeline_conforms(model, check):
    if model is PIPELINES[1] and check is sc.checks.one_huge_value_does_not_ruin_the_model:
        pytest.skip("this data has no principal axes, so even leaving a row out turns them")
    check(model.clone())


def test_the_scaler_agrees_with_the_batch_fit():
    random = np.random.default_rng(0)
    X = random.normal(5, 3, (300, 6)) * (random.random((300, 6)) < 0.5)
    X[::5, 1], X[:, 2], X[:, 5] = np.nan, 7, 0
    scaler, weights = StandardScaler(clip=None), random.random(300)
    scaler.learn_many(X, weights=weights)
    batch = preprocessing.StandardScaler().fit(X, sample_weight=weights)
    expected = np.nan_to_num(batch.transform(X))
    np.testing.assert_allclose(scaler.transform_many(X), expected, atol=1e-12)
    np.testing.assert_allclose(scaler.mean(range(6)), batch.mean_)
    np.testing.assert_allclose(scaler.std(range(6)) ** 2, batch.var_, atol=1e-12)


def test_a_pipeline_equals_its_steps_run_by_hand():
    random = np.random.default_rng(0)
    scaler, learner = StandardScaler(), sc.linear.RecursiveLeastSquares()
    model = pipeline(scaler, learner)
    for _ in range(100):
        x = {"area": random.normal(90, 20), "city": str(random.integers(3)), "age": None}
        y, seen = x["area"] + 10 * int(x["city"]), scaler.transform_one(x)
        assert model.predict_one(x) == pytest.approx(learner.predict_one(seen), abs=1e-9)
        model.learn_one(x, y)
        learner.learn_one(seen, y)
        scaler.learn_one(x)


def test_a_row_that_the_learner_refuses_does_not_reach_the_transformer():
    model = pipeline(StandardScaler(), sc.kernel.KernelRegressor(loss="poisson"))
    with pytest.raises(ValueError, match="below 0"):
        model.learn_one({"a": 1.0}, -1.0)
    assert model == model.clone()


def test_steps_in_the_wrong_order_are_refused():
    with pytest.raises(TypeError, match="the last step"):
        pipeline(sc.linear.OnlineNewtonStep(), StandardScaler())
    with pytest.raises(TypeError, match="must be a transformer"):
        pipeline(sc.linear.OnlineNewtonStep(), sc.linear.OnlineNewtonStep())


def test_scaling_helps_a_kernel_on_electricity(data):
    model = pipeline(StandardScaler(), sc.kernel.KernelClassifier())
    run = sc.replay(data / "electricity.csv.zip", label="class", model=model)
    assert run.metrics["accuracy"] > 0.84
