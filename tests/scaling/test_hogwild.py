import numpy as np
import pandas as pd
import pytest

import streamcore as sc
from streamcore.sources import text

pytestmark = pytest.mark.filterwarnings("ignore:with --hogwild")
WIDE = {"label": "sold", "cross": "*:*", "bits": 16}


@pytest.fixture(scope="module")
def clicks():
    return pd.DataFrame(sc.streams.click_log(40_000)).drop(columns="sold_at")


@pytest.fixture
def path(clicks, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 1 << 17)
    clicks.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


@pytest.mark.parametrize("optimizer", ["auto", "adagrad", "ftrl", "ogd"])
def test_threads_learn_about_what_one_does_and_say_that_they_are_not_reproducible(path, optimizer):
    alone = sc.replay(path, **WIDE, optimizer=optimizer)
    run = sc.replay(path, **WIDE, optimizer=optimizer, hogwild=True, threads=3)
    assert run.scored == alone.scored
    assert run.metrics["log_loss"] == pytest.approx(alone.metrics["log_loss"], rel=0.01)
    assert np.abs(sc.predict(run.model, path) - sc.predict(alone.model, path)).mean() < 0.03
    assert "not reproducible" in run.notices[0]


def test_one_thread_is_the_plain_run(path):
    run = sc.replay(path, **WIDE, hogwild=True, threads=1)
    assert (run.model, run.notices) == (sc.replay(path, **WIDE).model, [])


def test_no_row_is_scored_after_it_was_learned(write):
    labels = np.random.default_rng(0).integers(2, size=60_000)
    log = write("ids.vw", "".join(f"{2 * y - 1} |a id{i}\n" for i, y in enumerate(labels)))
    run = sc.replay(log, optimizer="adagrad", set={"learning_rate": 0.5}, hogwild=True, threads=2)
    assert run.metrics["auc"] == pytest.approx(0.5, abs=0.02)


def test_refused_rows_are_skipped_and_every_other_is_learned_once(write, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 1 << 16)
    bad = {9000, 9001, 9300, 12_000, 19_999}
    lines = (f"{i % 2} {i}:{'1e200' if i in bad else 1}\n" for i in range(20_000))
    log = write("log.svm", "".join(lines))
    options = {"optimizer": "adagrad", "bits": 15, "hogwild": True, "threads": 3}
    run = sc.replay(log, **options, on_bad_row="skip", on_notice=lambda notice: None)
    assert (run.rows, run.rejected) == (19_995, 5)
    assert run.model.snapshot().arrays["learner/weights/steps"] == 19_995
    # AdaGrad's first step has the length of the rate.
    steps = np.abs(run.model.weights[:20_000]).round(6)
    assert steps.tolist() == [0 if i in bad else 0.05 for i in range(20_000)]
    with pytest.raises(sc.InputError, match="line 9001"):
        sc.replay(log, **options)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"delay": 10}, "late labels"),
        ({"guard": "warn"}, "--guard"),
        ({"grid": {"bits": [8, 9]}}, "--grid"),
        ({"workers": 2}, "cluster"),
        ({"model": "hoeffding-tree"}, "linear model"),
        ({"optimizer": "ogd", "set": {"l2": 0.1}}, "l2"),
    ],
)
def test_what_needs_one_sequence_of_rows_is_refused(clicks, options, reason):
    with pytest.raises(ValueError, match=reason):
        sc.replay(clicks[:100], label="sold", hogwild=True, **options)
