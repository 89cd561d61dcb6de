import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import streamcore as sc
from streamcore.compose import hybrid


def days(shift, rows=4000):
    random = np.random.default_rng(shift)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    margin = 3 * np.sign(X.a * X.b) + shift
    return X, np.where(margin + random.logistic(size=rows) > 0, "sold", "left")


def test_it_starts_as_the_batch_model_and_beats_both_parts_after_a_shift():
    nightly = DecisionTreeClassifier(max_leaf_nodes=12, min_samples_leaf=50).fit(*days(0))
    online = sc.linear.OnlineNewtonStep()
    model, (X, y), (later, truth) = hybrid(nightly, online), days(2), days(2, 3000)
    np.testing.assert_allclose(model.predict_proba_many(X), nightly.predict_proba(X), atol=2e-4)
    for each in model, online:
        each.learn_many(X, y)
    parts = nightly.predict_proba(later), online.predict_proba_many(later)
    assert log_loss(truth, model.predict_proba_many(later)) < 0.9 * min(
        log_loss(truth, shares) for shares in parts
    )


def test_a_regressor_learns_the_residuals():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2, 200, 3)), random.normal(size=(2, 200))
    nightly, alone = Ridge().fit(X[0], y[0]), sc.linear.RecursiveLeastSquares(50.0)
    model = hybrid(nightly, alone)
    model.learn_many(X[1], y[1])
    alone.learn_many(X[1], y[1] - nightly.predict(X[1]))
    expected = alone.predict_many(X[0]) + nightly.predict(X[0])
    np.testing.assert_allclose(model.predict_many(X[0]), expected)


@pytest.mark.parametrize("labels", [("sold", "left"), (1, 0), (1, -1), ("yes", "no")], ids=str)
def test_rows_batches_pickles_and_replay_agree(labels):
    X, y = days(1, 60)
    y = np.where(y == "sold", *labels)
    nightly = LogisticRegression().fit(X.to_numpy(), y)
    batch = hybrid(nightly, sc.linear.LogisticRegression(bits=8), features=["a", "b"])
    rows, replayed = batch.clone(), sc.replay(X.assign(y=y), label="y", model=batch.clone())
    batch.learn_many(X, y)
    shares = []
    for x, label in zip(X.to_dict("records"), y.tolist(), strict=True):
        shares.append(rows.predict_proba_one(x)[rows.classes[-1]])
        rows.learn_one(x, label)
    twin = pickle.loads(pickle.dumps(rows))
    np.testing.assert_allclose(twin.predict_proba_many(X), batch.predict_proba_many(X))
    assert replayed.metrics["log_loss"] == pytest.approx(log_loss(y == labels[0], shares))


def test_what_cannot_work_is_refused():
    X, y = days(0, 50)
    nightly = LogisticRegression().fit(X.to_numpy(), y)
    with pytest.raises(TypeError, match="no margin"):
        hybrid(nightly, sc.naive_bayes.GaussianNB())
    with pytest.raises(ValueError, match="fitted on two classes"):
        hybrid(LogisticRegression(), sc.linear.OnlineNewtonStep())
    for rows in [{"a": 1.0}], X:
        with pytest.raises(sc.InputError, match="features="):
            hybrid(nightly, sc.linear.OnlineNewtonStep()).predict_many(rows)
