import gzip
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import streamcore as sc


@pytest.fixture
def log(clicks, write):
    return write("log.csv", clicks.to_csv(index=False))


def test_replay_predict_and_inspect_do_what_python_does(command, log, tmp_path):
    done = command(
        *("replay", log, "--label", "sold", "--optimizer", "ogd", "--bits", "12", "--json"),
        *("--set", "learning_rate=InverseSqrt(0.3, floor=1e-3)", "--set", "l2=1e-4"),
        *("--cross", "site:device", "--drop", "ad,country", "--save", "m.sc"),
    )
    optimizer = sc.optim.OGD(sc.optim.InverseSqrt(0.3, floor=1e-3), l2=1e-4)
    run = sc.replay(
        log, label="sold", optimizer=optimizer, bits=12, cross="site:device", drop=["ad", "country"]
    )
    summary = json.loads(done.stdout)
    assert (done.stderr, summary["metrics"], sc.load(tmp_path / "m.sc")) == (
        "",
        run.metrics,
        run.model,
    )
    assert [summary[key] for key in ("rows", "pending", "rejected", "incidents")] == [
        6000,
        0,
        0,
        [],
    ]

    command("predict", "m.sc", log, "-o", "p.csv")
    scores = np.loadtxt(tmp_path / "p.csv", skiprows=1)
    assert scores.tolist() == sc.predict(run.model, log).tolist()
    assert (
        command("inspect", "m.sc").stdout
        == command("inspect", log, "--label", "sold", "--drop", "ad,country").stdout
    )


def test_the_summary_says_what_was_left_out(command, log):
    summary = command("replay", log, "--label", "sold").stdout
    assert "left out (leaks the label: filled only when that is positive): sold_at" in summary
    assert "Log loss" in summary


def test_stdin_may_be_compressed(command, log, write):
    with write("log.gz", gzip.compress(log.read_bytes())).open("rb") as stdin:
        assert (
            json.loads(command("replay", "-", "--label", "sold", "--json", stdin=stdin).stdout)[
                "rows"
            ]
            == 6000
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["replay", "absent.csv", "--label", "y"], "absent.csv: No such file"),
        (["replay", "log.csv"], "name the label with --label"),
        (["replay", "log.csv", "--label", "sold", "--set", "bits=many"], "bits must be a whole"),
        (["replay", "log.csv", "--label", "sold", "--encoding", "klingon"], "unknown encoding"),
        (["replay", "log.csv", "--resume", "log.csv"], "not a whole streamcore model"),
        (["predict", "absent.sc", "log.csv"], "absent.sc: No such file"),
    ],
)
def test_bad_input_exits_with_a_message_and_no_traceback(command, log, arguments, message):
    done = command(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr and "Traceback" not in done.stderr


def test_users_text_stays_text(command, write, tmp_path):
    log = write("log.csv", "\x1b[31mred,n,y\n" + "a,1,1\nb,2,0\nc,3,0\n" * 50 + "=cmd(),x,1\n")
    done = command(
        "replay",
        log,
        "--label",
        "y",
        "--on-bad-row",
        "skip",
        "--rejects",
        "bad.csv",
        "--threads",
        "1",
    )
    assert "\\x1b[31mred" in done.stdout
    assert pd.read_csv(tmp_path / "bad.csv")["row"].tolist() == ["'=cmd(),x,1"]


def test_the_demo_beats_the_base_rate(command):
    metrics = json.loads(command("demo", "--rows", "30000", "--json").stdout)["metrics"]
    assert metrics["log_loss"] < metrics["baseline_log_loss"]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(log):
    code = "import streamcore.cli as c, streamcore.cli.display as d\n"
    code += "d.SECONDS_BEFORE_BAR = 0; c.main()"
    ours, theirs = os.openpty()
    line = [sys.executable, "-c", code, "replay", log, "--label", "sold"]
    subprocess.run(
        line,
        stderr=theirs,
        stdout=subprocess.DEVNULL,
        check=True,
        env=os.environ | {"TERM": "xterm"},
    )
    assert b" rows" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)


def test_pending_rows_can_be_settled_without_a_log(command, log):
    command("replay", log, "--label", "sold", "--delay", "100", "--save", "m.sc")
    summary = json.loads(command("replay", "--resume", "m.sc", "--flush", "--json").stdout)
    assert (summary["scored"], summary["pending"]) == (6000, 0)
