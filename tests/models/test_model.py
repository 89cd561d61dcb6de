import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import streamcore as sc
from streamcore import registry


def test_sparse_dense_and_frame_rows_are_the_same():
    X = sparse.random(300, 40, 0.1, "coo", rng=0)
    y = np.arange(300) % 2
    models = [sc.linear.LogisticRegression(bits=8) for _ in range(4)]
    for model, rows in zip(
        models, [X, X.tocsc(), X.toarray(), pd.DataFrame(X.toarray())], strict=True
    ):
        model.learn_many(rows, pd.Series(y))
    assert all(model == models[0] for model in models)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3, np.inf]], [0, 1], "row 1, column 1: the value is infinite"),
        (sparse.csr_matrix([[0, 0], [0, np.inf]]), [0, 1], "row 1, column 1"),
        ([[1], [2], [3]], [0, 1, 2], "y, row 2: 2 is a third label"),
        ([[1], [2]], [0], "expected 2 labels"),
        ([1, 2], [0, 1], "rows and columns"),
        ([["a"]], [0], "pass categories in a frame"),
        ([{"a": 1}, {"a": object()}], [0, 1], "row 1, column 'a': expected a number"),
    ],
)
def test_a_bad_batch_is_refused_whole(X, y, message):
    model = sc.linear.LogisticRegression(bits=4)
    with pytest.raises(sc.InputError, match=message):
        model.learn_many(X, y)
    assert model == model.clone()


def test_probabilities_are_keyed_and_ordered_by_label():
    model = sc.linear.LogisticRegression(bits=4)
    assert model.predict_proba_one({}) == {False: 0.5, True: 0.5}
    model.learn_many([[1], [-1]] * 20, ["spam", "ham"] * 20)
    assert model.classes == ["ham", "spam"] and model.predict_many([[1]]).tolist() == ["spam"]
    assert model.predict_proba_many([[1]])[0, 1] == model.predict_proba_one({0: 1})["spam"] > 0.9


def test_many_threads_may_predict_at_once():
    X = np.random.default_rng(0).normal(size=(5000, 20))
    model = sc.linear.LogisticRegression(bits=10, cross="*:*")
    model.learn_many(X, X[:, 0] > 0)
    with ThreadPoolExecutor(4) as pool:
        assert (
            len({result.tobytes() for result in pool.map(model.predict_proba_many, [X] * 8)}) == 1
        )


def test_learning_beside_another_call_is_an_error():
    model, inside, leave = sc.linear.LinearRegression(bits=4), threading.Event(), threading.Event()

    class Slow:
        def __float__(self):
            inside.set()
            leave.wait()
            return 1.0

    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.learn_one, {0: 1}, Slow())
        inside.wait()
        try:
            with pytest.raises(RuntimeError, match="in use"):
                model.predict_one({0: 1})
        finally:
            leave.set()
    assert model.predict_one({0: 1}) == 1


def test_an_array_is_refused_by_a_model_that_learned_named_columns():
    frame, model = pd.DataFrame({"a": [1.0, -1.0]}), sc.linear.LogisticRegression(bits=8)
    model.learn_many(frame, [1, 0])
    with pytest.raises(sc.InputError, match="by name"):
        model.predict_proba_many(frame.to_numpy())


@pytest.mark.parametrize("name", [name for name, _ in registry.entries("MODELS")])
def test_a_pandas_frame_of_numbers_is_learned_as_its_dicts_are(name, monkeypatch):
    monkeypatch.setattr("streamcore.models.batches.TRANSPOSED_CELLS", 2000)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((1500, 3)), columns=["b", 7, "a"])
    frame["n"], frame.loc[1400, "a"] = random.integers(3, size=1500), np.nan
    y = (frame["b"] > 0.5).to_numpy(int)
    whole, by_row = (registry.find("model", name)() for _ in range(2))
    whole.learn_many(frame, y)
    by_row.learn_many(rows := frame.to_dict("records"), y)
    np.testing.assert_array_equal(whole._outputs_many(frame[:20]), by_row._outputs_many(rows[:20]))


def test_a_pandas_frame_names_an_infinite_value_and_a_repeated_column():
    model = sc.linear.LinearRegression()
    with pytest.raises(sc.InputError, match="row 1, column 'b': the value is infinite"):
        model.learn_many(pd.DataFrame({"a": [1.0, 2], "b": [0, np.inf]}), [0, 1])
    with pytest.raises(sc.InputError, match="two columns are named 'a'"):
        model.learn_many(pd.DataFrame([[1, 2]], columns=["a", "a"]), [0])
