import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamcore import load, metrics

FORMS = [
    (metrics.Classification, metrics.RollingClassification, metrics.FadingClassification),
    (metrics.Regression, metrics.RollingRegression, metrics.FadingRegression),
]
every_kind = pytest.mark.parametrize(("plain", "rolling", "fading"), FORMS)


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    scores = random.random(count)
    return (random.random(count) < scores).astype(float), scores, random.gamma(2, size=count)


def fed(metric, *columns):
    metric.update_many(*columns)
    return metric


@every_kind
@given(window=st.integers(1, 50), count=st.integers(0, 120))
def test_rolling_is_the_plain_metric_of_the_latest_rows(plain, rolling, fading, window, count):
    columns = rows(count)
    latest = [column[-window:] for column in columns]
    assert fed(rolling(window), *columns).values == fed(plain(), *latest).values


def test_rolling_takes_many_classes_and_passes_over_unscored_rows():
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 40)
    labels = np.arange(40.0) % 4
    rolling = fed(metrics.RollingClassification(10), labels, shares)
    rolling.update_many([np.nan, 1], shares[:2], [1, 0])
    assert rolling.values == fed(metrics.Classification(), labels[-10:], shares[-10:]).values


@pytest.mark.parametrize("outlier", [1e9, 1e300])
def test_rolling_is_exact_again_once_an_outlier_has_left(outlier):
    rolling = fed(metrics.RollingRegression(3), [outlier, 0.1, 0.2, 0.3, 0, 0, 0], [0] * 7)
    assert rolling.values == {"rmse": 0, "baseline_rmse": 0, "mae": 0}


@every_kind
@pytest.mark.parametrize(("half_life", "count"), [(50, 300), (3, 905), (3, 5000), (60, 18_030)])
def test_fading_is_the_plain_metric_with_halved_weights(plain, rolling, fading, half_life, count):
    y, scores, weights = rows(count)
    faded = np.maximum(weights * 0.5 ** (np.arange(count)[::-1] / half_life), 1e-300)
    ours, expected = fed(fading(half_life), y, scores, weights), fed(plain(), y, scores, faded)
    for name in expected.values.keys() - {"baseline_log_loss"}:
        assert ours.values[name] == pytest.approx(expected.values[name], rel=1e-9), name


def test_the_fading_baseline_predicts_the_faded_class_shares():
    y, scores, _ = rows(2000)
    shares, loss, factor = np.zeros(2), 0.0, 0.5 ** (1 / 4)
    for label in y.astype(int):
        shares *= factor
        loss = factor * loss - np.log((shares[label] + 0.5) / (shares.sum() + 1))
        shares[label] += 1
    values = fed(metrics.FadingClassification(4), y, scores).values
    assert values["baseline_log_loss"] == pytest.approx(loss / shares.sum())


def test_even_the_largest_error_fades():
    fading = fed(metrics.FadingRegression(1), [1e300] + [1.0] * 2000, np.zeros(2001))
    assert fading.values["rmse"] == pytest.approx(1)


@every_kind
def test_saving_and_going_on_equals_the_unbroken_run(plain, rolling, fading, tmp_path):
    columns = rows(1500)
    for kind in rolling, fading:
        fed(kind(3), *(column[:700] for column in columns)).save(tmp_path / "metric.sc")
        resumed = pickle.loads(pickle.dumps(load(tmp_path / "metric.sc")))
        assert fed(resumed, *(column[700:] for column in columns)) == fed(kind(3), *columns)


@every_kind
def test_bad_sizes_and_rows_are_refused(plain, rolling, fading):
    for kind in rolling, fading:
        with pytest.raises(ValueError, match="at least 1"):
            kind(0)
        with pytest.raises(ValueError, match="finite"):
            kind().update(1, np.inf)
    with pytest.raises(ValueError, match="between 0 and 1"):
        metrics.RollingClassification().update(1, 2.0)
