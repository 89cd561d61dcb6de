import numpy as np
import pytest
from sklearn import metrics as exact

from streamcore.metrics import Classification, Regression


def scored(y, predictions, weights=None, kind=Classification):
    metrics = kind()
    metrics.update_many(y, predictions, weights)
    return metrics.values


@pytest.mark.parametrize("rows", [300, 400_000])
@pytest.mark.parametrize(("rate", "spread"), [(0.3, 1), (0.001, 1), (0.001, 0.05)])
def test_weighted_metrics_agree_with_exact_ones(rows, rate, spread):
    random = np.random.default_rng(0)
    p = 1 / (1 + (1 - rate) / rate * random.lognormal(0, spread, rows))
    y, weights = random.random(rows) < p, random.uniform(0, 3, rows)
    y[:2] = True
    values = scored(y, p, weights)
    assert values["auc"] == pytest.approx(
        exact.roc_auc_score(y, p, sample_weight=weights), abs=1e-4
    )
    assert values["log_loss"] == pytest.approx(exact.log_loss(y, p, sample_weight=weights))
    assert values["accuracy"] == pytest.approx(np.average(y == (p > 0.5), weights=weights))
    assert values["calibration"] == pytest.approx(p @ weights / (y @ weights))


@pytest.mark.parametrize("copies", [1, 10_000])
def test_auc_at_click_rates_with_ties_and_with_one_class(copies):
    assert scored([0, 0, 1, 1] * copies, [0.001, 0.01, 0.002, 0.03] * copies)["auc"] == 0.75
    assert scored([0, 1, 1] * copies, [0.2] * 3 * copies)["auc"] == 0.5
    assert scored([1, 1] * copies, [0.2, 0.4] * copies)["auc"] is None


def test_baselines_use_only_earlier_labels():
    values = scored([1, 1, 0], [0.5] * 3)
    assert values["baseline_log_loss"] == pytest.approx(-np.log([1 / 2, 3 / 4, 1 / 6]).mean())
    assert values["baseline_accuracy"] == pytest.approx(1 / 3)


def test_regression_metrics_are_weighted():
    values = scored([1, 4], [2, 2], [3, 1], Regression)
    assert (values["rmse"], values["mae"]) == pytest.approx((1.75**0.5, 1.25))


def test_nothing_scored_is_undefined():
    assert set(Classification().values.values()) == set(Regression().values.values()) == {None}
