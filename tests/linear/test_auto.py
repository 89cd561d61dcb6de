import numpy as np
import pytest

import streamcore as sc
from reference import linear as reference


def test_it_matches_its_reference(replayed):
    random = np.random.default_rng(0)
    X = (random.random((1500, 16)) < 0.2).astype(float)
    y = X @ random.normal(size=16) + random.logistic(size=1500) > 1
    slow = reference.Auto(16)
    expected = [slow.learn(x, label) for x, label in zip(X, y, strict=True)]
    np.testing.assert_allclose(replayed((X, y), bits=4)[1], expected, rtol=1e-9)


@pytest.mark.parametrize("x_scale", [1e-9, 1e9])
@pytest.mark.parametrize("y_scale", [1e-6, 1e6])
def test_regression_does_not_depend_on_any_scale(x_scale, y_scale):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 5))
    y = X @ [1, 2, 3, 0, -1] + 40 + random.normal(size=3000)
    plain, scaled = sc.linear.LinearRegression(bits=4), sc.linear.LinearRegression(bits=4)
    plain.learn_many(X, y)
    scaled.learn_many(X * x_scale, y * y_scale)
    np.testing.assert_allclose(
        scaled.predict_many(X * x_scale) / y_scale, plain.predict_many(X), 1e-6
    )
    assert np.std(plain.predict_many(X) - y) < 1.02


def test_one_wild_label_does_little_harm():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = X.sum(axis=1)
    model = sc.linear.LinearRegression(bits=4)
    model.learn_many(X, np.where(np.arange(3000) == 900, 1e200, y))
    assert np.abs(model.predict_many(X) - y).mean() < 0.2


def test_a_good_offset_is_left_alone():
    import pandas as pd

    random = np.random.default_rng(0)
    margin = random.normal(-3, 2, 20_000)
    y = margin + random.logistic(size=20_000) > 0
    frame = pd.DataFrame({"score": margin, "kind": random.choice(list("abc"), 20_000), "y": y})
    floor = np.logaddexp(0, -(2 * y - 1) * margin).mean()
    assert sc.replay(frame, label="y", offset="score").metrics["log_loss"] < 1.005 * floor


# Vowpal Wabbit 9.11 on prepared features: its default, and its best of ten settings.
@pytest.mark.parametrize(
    ("name", "options", "default", "tuned"),
    [
        ("criteo_10k.tsv.gz", {"label": 0}, 0.47137, 0.46624),
        (
            "talkingdata.csv.gz",
            {"label": "is_attributed", "time": "click_time", "sort": True},
            0.00956,
            0.00861,
        ),
        ("frappe.libsvm.gz", {}, 0.41273, 0.34370),
        ("a9a.libsvm.gz", {}, 0.33222, 0.33222),
        ("open_bandit.csv.gz", {"label": "click"}, 0.04327, 0.04304),
    ],
)
def test_untuned_it_keeps_up_with_a_tuned_peer(data, name, options, default, tuned):
    assert sc.replay(data / name, **options).metrics["log_loss"] < min(
        1.001 * default, 1.01 * tuned
    )


def test_it_beats_rivers_scaled_regression_on_bike_hours(data):
    import pandas as pd
    from river import evaluate, linear_model, metrics, preprocessing

    frame = pd.read_csv(data / "bike_hours.csv.gz").drop(columns=["casual", "registered"])
    rows = zip(frame.iloc[:, 2:-1].to_dict("records"), frame["cnt"], strict=True)
    peer = preprocessing.StandardScaler() | linear_model.LinearRegression()
    theirs = evaluate.progressive_val_score(rows, peer, metrics.RMSE()).get()
    assert sc.replay(frame, label="cnt").metrics["rmse"] < theirs
