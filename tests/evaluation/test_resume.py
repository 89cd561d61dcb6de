import gzip
import json
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import streamcore as sc

OPTIONS = {
    "label": "sold",
    "optimizer": "ftrl",
    "set": {"alpha": 0.1},
    "bits": 12,
    "cross": "site:ad",
}


@pytest.fixture
def whole(clicks):
    return sc.replay(clicks, **OPTIONS)


def same(run, other):
    return run.model == other.model and run.metrics == other.metrics and run.rows == other.rows


def test_days_with_resumes_equal_one_run_with_no_setting_repeated(clicks, whole, write, tmp_path):
    first = write("today.csv", clicks[:1500].to_csv(index=False))
    sc.replay(first, **OPTIONS).model.save(model := tmp_path / "m.sc")
    for start, stop in (1500, 1501), (1501, 4000), (4000, 6000):
        day = write("today.csv", clicks[start:stop].iloc[:, ::-1].to_csv(index=False))
        run = sc.replay(day, resume=model, save=model)
    assert same(run, whole) and run.new_rows == 2000
    assert (
        sc.replay([clicks.iloc[0].to_dict()], resume=pickle.loads(pickle.dumps(run.model))).rows
        == 6001
    )


def test_what_has_been_learned_is_not_learned_again(clicks, whole, write, tmp_path):
    text, model = clicks.to_csv(index=False), tmp_path / "m.sc"
    log = write("log.csv", clicks[:2000].to_csv(index=False))
    first = sc.replay(log, save=model, **OPTIONS)
    for again in log, write("renamed.csv.gz", gzip.compress(log.read_bytes())), clicks[:2000]:
        with pytest.warns(UserWarning, match="learned already"):
            assert same(sc.replay(again, resume=model), first)
    with pytest.warns(UserWarning, match="first 2,000 rows"):
        assert same(sc.replay(write("log.csv", text), resume=model), whole)
    with pytest.raises(sc.InputError, match="differs within those"), pytest.warns(UserWarning):
        sc.replay(pd.concat([clicks[:500], clicks[3000:]]), resume=model)


@pytest.mark.filterwarnings("ignore:the first")
@pytest.mark.parametrize("row", [30, 4321])
def test_a_bad_row_leaves_a_checkpoint_that_goes_on_once_it_is_mended(clicks, write, tmp_path, row):
    lines = clicks.to_csv(index=False).splitlines(keepends=True)
    spoiled = "".join([*lines[: row + 1], "oops\n", *lines[row + 2 :]])
    with pytest.raises(sc.InputError) as caught:
        sc.replay(write("log.csv", spoiled), save=tmp_path / "m.sc", **OPTIONS)
    assert f"The {row:,} rows before this are saved" in caught.value.__notes__[0]
    mended = sc.replay(write("log.csv", "".join(lines)), resume=tmp_path / "m.sc")
    assert (
        mended.metrics == sc.replay(clicks, schema=mended.schema, **OPTIONS).metrics
        and mended.new_rows == 6000 - row
    )


@pytest.mark.parametrize(
    "change",
    [
        {"bits": 13},
        {"optimizer": "adagrad"},
        {"set": {"alpha": 0.2}},
        {"label": "price"},
        {"cross": "site:device"},
        {"model": "linear"},
        {"delay": 5},
        {"drop": "ad"},
    ],
)
def test_an_option_that_conflicts_with_the_saved_ones_is_an_error(clicks, whole, change):
    with pytest.raises(ValueError, match="but the resumed model was trained"):
        sc.replay(clicks[5000:], resume=whole.model, **change)


def test_repeating_the_saved_options_is_no_conflict(clicks, whole):
    model = sc.replay(clicks[:3000], **OPTIONS).model
    assert same(sc.replay(clicks[3000:], resume=model, **OPTIONS | {"label": "SOLD"}), whole)


def test_later_files_with_other_columns_are_noticed(clicks, whole):
    with pytest.warns(UserWarning) as notices:
        sc.replay(clicks[10:].drop(columns="price").assign(extra=1), resume=whole.model)
    assert [
        "lacks the column 'price'" in str(notices[0].message),
        "'extra'" in str(notices[1].message),
    ] == [True, True]


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "log.csv"
    pd.DataFrame(sc.streams.click_log(150_000)).to_csv(path, index=False)
    return path


LATE = [
    "--label",
    "sold",
    "--time",
    "ts",
    "--label-time",
    "sold_at",
    "--window",
    "1h",
    "--bits",
    "12",
]


def started(log, model):
    settings = ["--resume", model] if model.exists() else LATE
    line = ["replay", log, *settings, "--save", model, "--checkpoint-every", "1000"]
    return subprocess.Popen(
        [sys.executable, "-m", "streamcore", *line],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_a_checkpoint(process, model):
    before = model.stat().st_ino if model.exists() else None
    while process.poll() is None and (not model.exists() or model.stat().st_ino == before):
        time.sleep(0.001)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_twenty_kills_and_resumes_end_as_the_unbroken_run(long_log, tmp_path, command):
    model, random, kills = tmp_path / "m.sc", np.random.default_rng(0), 0
    for _ in range(20):
        with started(long_log, model) as process:
            wait_for_a_checkpoint(process, model)
            time.sleep(random.uniform(0, 0.01))
            process.kill()
        kills += process.returncode == -signal.SIGKILL
    resumed = json.loads(
        command("replay", long_log, "--resume", model, "--save", model, "--json").stdout
    )
    unbroken = json.loads(command("replay", long_log, *LATE, "--save", "one.sc", "--json").stdout)
    assert kills >= 10
    assert [resumed[key] == unbroken[key] for key in ("metrics", "rows", "pending")] == [True] * 3
    assert sc.load(model) == sc.load(tmp_path / "one.sc")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_a_checkpoint_even_while_stdin_is_idle(long_log, tmp_path, number, status):
    model = tmp_path / "m.sc"
    line = [sys.executable, "-m", "streamcore", "replay", "-", "--label", "sold", "--save", model]
    with subprocess.Popen(
        line,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(long_log.read_bytes()[:7_000_000])
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(30) == status
        assert b"go on with --resume" in process.stderr.read()
    with pytest.warns(UserWarning, match="learned already"):
        assert same(sc.replay(long_log, resume=model), sc.replay(long_log, label="sold"))
