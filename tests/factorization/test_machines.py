import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

import streamcore as sc
from reference.family import pair_sum
from streamcore.factorization import FFMClassifier, FFMRegressor, FMClassifier, FMRegressor


def slot(model, i, j):
    if not model._field_aware:
        return i
    return (i + ((j + 1) * 0x9E3779B97F4A7C15 % 2**64 >> 32)) % 2 ** (model.bits + 2)


def with_random_vectors(cls, rank, seed):
    """An untrained model whose outer vectors are random and count in full."""
    model = cls(n_factors=rank, bits=8, l2=0.01)
    state = model.snapshot()
    table = state.arrays["learner/inner/factors"]
    table[:, :rank] = np.random.default_rng(seed).normal(0, 0.3, (len(table), rank))
    table[:, -1] = state.arrays["learner/inner/summary"][4] = 1
    state.arrays["learner/places"][:4] = [[key, 1] for key in range(4)]
    state.arrays["learner/measures"][:4, 1] = 1  # The first four numbers have the unit 1.
    model.restore(state)
    return model, table[:, :rank]


@given(
    cls=st.sampled_from([FMClassifier, FFMClassifier]),
    rank=st.integers(1, 13),
    seed=st.integers(0, 99),
)
def test_the_margin_and_the_step_equal_the_sum_over_pairs(cls, rank, seed):
    model, vectors = with_random_vectors(cls, rank, seed)
    x = np.random.default_rng(seed).uniform(1, 2, 4)

    def margin(table):
        return pair_sum(x, lambda i, j: table[slot(model, i, j)]) / np.sqrt(x @ x)

    p = model.predict_proba_one(dict(enumerate(x)))[True]
    assert logit(p) == pytest.approx(margin(vectors))

    first, gradient = slot(model, 0, 1), np.zeros(rank)
    for k in range(rank):
        moved = vectors.copy()
        moved[first, k] += 1  # The margin is linear in each vector.
        gradient[k] = (p - 1) * (margin(moved) - margin(vectors)) + 0.01 * vectors[first, k]
    total = 1 + gradient @ gradient
    rate = 0.15 / np.sqrt(total) if model._field_aware else 3 / total
    model.learn_one(dict(enumerate(x)), True)
    learned = model.snapshot().arrays["learner/inner/factors"][first, :rank]
    assert learned == pytest.approx(vectors[first] - rate * gradient)


@pytest.mark.parametrize("scale", [1e-3, 1e6])
@pytest.mark.parametrize("cls", [FMRegressor, FFMRegressor])
def test_pairs_that_were_never_seen_are_predicted_at_any_scale(cls, scale):
    random = np.random.default_rng(0)
    truth = scale * random.normal(size=(30, 2)) @ random.normal(size=(2, 30))
    users, items = random.integers(30, size=(2, 30_000))
    rows = np.array([{"user": f"{u}", "item": f"{i}"} for u, i in zip(users, items, strict=True)])
    seen, y, model = (users + items) % 7 > 0, truth[users, items], cls(bits=16)
    model.learn_many(list(rows[seen]), y[seen])
    assert np.std(model.predict_many(list(rows[~seen])) - y[~seen]) < 0.3 * y.std()


def test_a_product_of_numbers_is_learned():
    X = np.random.default_rng(0).normal(100, 5, (5000, 4))
    y, model = (X[:, 0] > 100) == (X[:, 1] > 100), FMClassifier(bits=8)
    model.learn_many(X, y)
    assert np.mean(model.predict_many(X) == y) > 0.9


@pytest.mark.parametrize(("name", "ratio"), [("frappe", 0.98), ("a9a", 1.002)])
def test_the_default_beats_the_logistic_model_or_costs_nothing(data, name, ratio):
    ours, linear = (sc.replay(data / f"{name}.libsvm.gz", model=m) for m in ("fm", "logistic"))
    assert ours.metrics["log_loss"] < ratio * linear.metrics["log_loss"]


def test_a_row_too_wide_for_fields_is_refused():
    model = FFMClassifier(bits=8)
    with pytest.raises(ValueError, match="at most 1,024"):
        model.learn_one({f"f{i}": "a" for i in range(1025)}, True)
    assert not model.snapshot().arrays["learner/inner/child/cells"].any()


@pytest.mark.parametrize("options", [{"n_factors": 0}, {"n_factors": 256, "bits": 30}, {"l2": -1}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(ValueError, match=r"factors|l2"):
        FMClassifier(**options)


@pytest.mark.parametrize("cls", [FFMClassifier, FFMRegressor])
@pytest.mark.parametrize("bits", [4, 16])
def test_the_order_of_a_dict_changes_no_field_aware_prediction(cls, bits):
    random, forwards, backwards = np.random.default_rng(0), cls(bits=bits), cls(bits=bits)
    for _ in range(500):
        site, ad, tag = random.choice(list("abc"), 3).tolist()
        x = {"site": site, "ad": ad, "tags": [tag, "z"], "age": random.random(), "hour": 2.0}
        turned = dict(reversed(x.items())) | {"tags": ["z", tag]}
        assert np.array_equal(forwards._outputs_one(x), backwards._outputs_one(turned))
        forwards.learn_one(x, site == ad)
        backwards.learn_one(turned, site == ad)
