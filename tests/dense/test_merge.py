import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamcore as sc

NAMES = ["gaussian-nb", "multinomial-nb", "bernoulli-nb", "rls", "scaler"]
every_model = pytest.mark.parametrize("name", NAMES)


def trained(name, *shards, **parameters):
    return go_on(sc.registry.find("model", name)(**parameters), *shards)


def go_on(model, *shards):
    for rows, labels, weights in shards:
        if rows:
            model.learn_many(rows, labels, weights)
    return model


def shard(random, name, size):
    """Rows with some of the features and classes, in an order of their own."""
    names = [f"x{j}" for j in random.permutation(12)[: random.integers(1, 12)]]
    rows = [
        {key: random.choice([None, 0, 1, 3 * random.random()]) for key in names}
        for _ in range(size)
    ]
    classes = random.permutation(list("abcd"))[:3]
    labels = random.normal(size=size) if name == "rls" else random.choice(classes, size)
    return rows, labels, random.choice([0.5, 1, 2], size)


def assert_alike(merged, whole, rows):
    assert getattr(merged, "classes", None) == getattr(whole, "classes", None)
    assert np.array_equal(*(m._kernel.coordinates.known_keys() for m in (merged, whole)))
    np.testing.assert_allclose(merged._outputs_many(rows), whole._outputs_many(rows), atol=1e-6)


@every_model
@given(seed=st.integers(0, 1000), sizes=st.tuples(*[st.sampled_from([0, 1, 40])] * 3))
def test_a_merge_is_like_learning_the_others_rows(name, seed, sizes):
    random = np.random.default_rng(seed)
    common, left, right, later = (shard(random, name, size) for size in (*sizes, 30))
    ancestor = trained(name, common)
    merged, other = trained(name, common, left), trained(name, common, right)
    untouched = other.copy()
    if sizes[0]:
        merged.merge(other, ancestor=ancestor)
    else:
        merged.merge(other)
    whole = trained(name, common, left, right)
    assert other == untouched
    assert_alike(merged, whole, later[0])
    assert_alike(go_on(merged, later), go_on(whole, later), later[0])


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rounds_of_least_squares_count_the_prior_and_each_row_once(random, fit_intercept):
    X, y = random.normal(1000, 1, (3600, 6)), random.normal(size=3600)
    shared, whole = (trained("rls", l2=50, fit_intercept=fit_intercept) for _ in range(2))
    for shards in np.arange(3600).reshape(4, 3, 300):
        start = shared.copy()
        for rows in shards:
            worker = start.copy()
            worker.learn_many(X[rows], y[rows])
            shared.merge(worker, ancestor=start)
    whole.learn_many(X, y)
    np.testing.assert_allclose(shared.weights, whole.weights, atol=1e-10)
    assert shared.intercept == pytest.approx(whole.intercept, abs=1e-7)


@every_model
def test_a_model_merges_with_itself(name, random):
    rows = shard(random, name, 50)
    model = trained(name, rows)
    model.merge(model)
    assert_alike(model, trained(name, rows, rows), rows[0])


def test_an_untrained_model_takes_the_others_schema():
    rows = [{"size": i % 7, "town": "ab"[i % 2], "y": i % 7 + i % 2} for i in range(100)]
    replayed, fresh = sc.replay(rows, label="y", model="rls").model, trained("rls")
    fresh.merge(replayed)
    assert fresh.schema == replayed.schema
    assert fresh.predict_one(rows[3]) == pytest.approx(replayed.predict_one(rows[3]))
    with pytest.raises(ValueError, match="schemas differ in the column"):
        fresh.merge(trained("rls", ([{"size": 1}], [1], [1])))


def test_unsound_merges_are_refused_and_change_nothing(random):
    model = trained("scaler", ([dict.fromkeys(range(600), 1.0)], None, None))
    wide = trained("scaler", ([dict.fromkeys(range(600, 1200), 1.0)], None, None))
    before = model.copy()
    for arguments, message in [
        ((trained("scaler", clip=3),), "parameters must be equal"),
        ((trained("rls"),), "parameters must be equal"),
        ((wide,), "1,200 features, over the limit of 1,024"),
        ((before, wide), "the ancestor has learned rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.merge(*arguments)
    assert model == before
    with pytest.raises(ValueError, match="with forgetting"):
        trained("rls", forgetting=0.9).merge(trained("rls", forgetting=0.9))
