import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets, linear_model, preprocessing

import streamcore as sc
from reference.family import softmax_filter
from streamcore.linear import SoftmaxRegression


def prequential(model, X, y):
    predictions = np.zeros((len(y), y.max() + 1))
    for row, (x, label) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
        for known, share in model.predict_proba_one(dict(enumerate(x))).items():
            predictions[row, known] = share
        model.learn_one(dict(enumerate(x)), label)
    return predictions


def shuffled(load):
    X, y = load(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def test_the_filter_equals_the_reference():
    random = np.random.default_rng(0)
    X = 1.0 * (random.random((300, 8)) < 0.4)  # Flags are not standardised.
    y = np.append(np.arange(6), (X[6:, :6] + random.random((294, 6))).argmax(axis=1))
    assert prequential(SoftmaxRegression(bits=10), X, y) == pytest.approx(softmax_filter(X, y))


@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_wine, datasets.load_iris])
def test_raw_data_gives_fewer_errors_than_scikit_learn_gets_on_scaled_data(load):
    X, y = shuffled(load)
    scaled, theirs = preprocessing.scale(X), linear_model.SGDClassifier("log_loss", random_state=0)
    ours, hits, their_hits = SoftmaxRegression(bits=12), 0, 0
    for start in range(0, len(y) - 20, 10):
        now, then = slice(start, start + 10), slice(start + 10, start + 20)
        ours.learn_many(X[now], y[now])
        theirs.partial_fit(scaled[now], y[now], classes=np.unique(y))
        hits += (ours.predict_many(X[then]) == y[then]).sum()
        their_hits += (theirs.predict(scaled[then]) == y[then]).sum()
    assert hits >= their_hits


@given(scale=st.floats(1e-8, 1e8), shift=st.floats(-1000, 1000))
def test_the_scale_and_offset_of_numbers_hardly_matter(scale, shift):
    X, y = shuffled(datasets.load_wine)
    model = SoftmaxRegression(bits=8)
    model.learn_many((X + shift) * scale, y)
    assert np.mean(model.predict_many((X + shift) * scale) == y) > 0.95


def test_a_class_that_comes_after_many_rows_is_learned_within_a_few():
    X, y = shuffled(datasets.load_digits)
    model = SoftmaxRegression(bits=12)
    for _ in range(20):
        model.learn_many(X[y < 9], y[y < 9])
    model.learn_many(X[:400], y[:400])
    assert np.mean(model.predict_many(X[400:][y[400:] == 9]) == 9) > 0.7


def test_the_most_classes_are_learned_and_one_more_is_refused():
    model, rows = SoftmaxRegression(bits=20), [{"word": f"w{k}"} for k in range(1024)]
    model.learn_many(rows * 4, list(range(1024)) * 4)
    assert np.mean(model.predict_many(rows) == np.arange(1024)) > 0.9
    with pytest.raises(ValueError, match="limit"):
        model.learn_one({}, "another")


def test_rare_numbers_of_any_size_are_learned_in_wide_rows():
    random = np.random.default_rng(0)
    X = 1e-4 * random.random((600, 3000)) * (random.random((600, 3000)) < 0.002)
    y = random.integers(3, size=600)
    X[:, 10:13] = 0
    X[np.arange(600), 10 + y] = 1e-4
    model = SoftmaxRegression(bits=14)
    model.learn_many(X[:500], y[:500])
    assert np.mean(model.predict_many(X[500:]) == y[500:]) > 0.95


def test_replay_picks_it_for_three_classes(tmp_path):
    path = tmp_path / "wine.csv"
    datasets.load_wine(as_frame=True).frame.sample(frac=1, random_state=0).replace(
        {"target": dict(enumerate("abc"))}
    ).to_csv(path, index=False)
    run = sc.replay(path, label="target")
    assert isinstance(run.model, SoftmaxRegression)
    assert run.metrics["accuracy"] > 0.9


def test_a_state_that_points_past_the_common_numbers_is_refused():
    model = SoftmaxRegression(bits=4)
    state = model.snapshot()
    state.arrays["learner/places"][0, 1] = 5000
    with pytest.raises(ValueError, match="inconsistent"):
        model.restore(state)


def test_numbers_in_namespaces_are_standardised_too(tmp_path):
    X, y = shuffled(datasets.load_wine)
    rows = (" ".join(f"f{k}:{v}" for k, v in enumerate(x)) for x in X)
    path = tmp_path / "wine.vw"
    path.write_text("".join(f"{a + 2} |wine {b}\n" for a, b in zip(y, rows, strict=True)))
    assert sc.replay(path, model="softmax").metrics["accuracy"] > 0.9
