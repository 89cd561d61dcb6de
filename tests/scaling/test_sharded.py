import gzip
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import streamcore as sc

SMALL = {"label": "sold", "bits": 12, "on_notice": len}


@pytest.fixture
def sharded(client):
    def sharded(data, **options):
        return sc.replay(
            data, **SMALL | {"client": client, "shards": 3, "sync_every": 700} | options
        )

    return sharded


def write_as(table, path):
    if path.suffix == ".parquet":
        table.to_parquet(path, row_group_size=450)
    elif path.suffix == ".arrow":
        table.reset_index(drop=True).to_feather(path, chunksize=450)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    elif path.suffix == ".vw":
        lines = (
            f"{r.sold} |s {r.site} |d {r.device} price:{r.price}\n" for r in table.itertuples()
        )
        path.write_text("".join(lines))
    else:
        table.to_csv(path, index=False)
    return path


def spoil(path, *lines):
    rows = path.read_text().splitlines(keepends=True)
    for line in lines:
        rows[line - 1] = "too,few\n"
    return "".join(rows)


def message(*arguments, **options):
    with pytest.raises(sc.InputError) as caught:
        sc.replay(*arguments, **SMALL | options)
    return str(caught.value)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.arrow", "a.jsonl", "a.vw"])
def test_one_shard_is_the_local_run_in_any_format(name, table, tmp_path, sharded):
    path = write_as(table, tmp_path / name)
    options = {"label": None, "cross": "s:d"} if name == "a.vw" else {"cross": "site:device"}
    local = sc.replay(path, **SMALL | options, predictions=tmp_path / "local")
    run = sharded(path, shards=1, sync_every=1700, predictions=tmp_path / "sharded", **options)
    assert run.model == local.model
    assert run.metrics == pytest.approx(local.metrics, rel=1e-12)
    assert (tmp_path / "sharded").read_bytes() == (tmp_path / "local").read_bytes()


@pytest.mark.parametrize("names", [["a.csv"], ["a.csv.gz", "b.parquet", "c.csv.gz", "d.arrow"]])
def test_metrics_are_those_of_the_predictions_in_input_order(names, table, tmp_path, sharded):
    size = len(table) // len(names)
    paths = [write_as(table[n * size :][:size], tmp_path / name) for n, name in enumerate(names)]
    run = sharded(paths, predictions=tmp_path / "out", time="ts", by="device", every="6h")
    predictions, expected = np.loadtxt(tmp_path / "out", skiprows=1), sc.metrics.Classification()
    expected.update_many(table.sold, predictions)
    assert run.rows == run.scored == len(table)
    for name in "log_loss", "auc", "calibration", "accuracy":
        assert run.metrics[name] == pytest.approx(expected.values[name], rel=1e-12)
    local = sc.replay(paths, **SMALL, time="ts", by="device", every="6h")
    assert run.metrics == pytest.approx(local.metrics, rel=0.08, abs=0.02)
    for name, columns in ("segments", ["value", "rows"]), ("windows", ["start", "positives"]):
        assert getattr(run, name).select(columns) == getattr(local, name).select(columns)
    for row in run.tables["segments"]:
        assert row["predicted"] == pytest.approx(predictions[table.device == row["value"]].mean())
    assert sc.replay(paths, resume=run.model, on_notice=len).new_rows == 0


def test_slices_past_their_limits_are_joined_as_locally(write, sharded):
    rows = "".join(f"{1_700_000_000 + n},u{n % 5000},{n % 3 // 2}\n" for n in range(17_000))
    path, options = write("a.csv", "ts,user,sold\n" + rows), {"time": "ts", "every": "1s"}
    options |= {"by": "user", "model": "linear"}
    run, local = sharded(path, **options, sync_every=4000), sc.replay(path, **SMALL, **options)
    assert run.windows.select(["start", "rows"]) == local.windows.select(["start", "rows"])
    assert len(run.segments) == len(local.segments)
    assert sum(run.segments["rows"].to_pylist()) == 17_000


@pytest.mark.parametrize(
    "note", ["one\ntwo\nthree", "x\n1,looks like a row\n0,so does this\n1,and\n0,these\n1,too\n0,y"]
)
def test_quoted_line_ends_never_split_a_row(note, write, sharded, client):
    rows = "".join(f'{n % 2},"{note}{n % 5}"\n' for n in range(1500))
    path = write("notes.csv", "sold,note\n" + rows)
    run = sharded(path, sync_every=300, role={"note": "category"})
    assert (run.rows, run.rejected) == (1500, 0)
    assert np.array_equal(sc.predict(run.model, path, client=client), sc.predict(run.model, path))
    bad = write("bad.csv", "sold,note\n" + rows + "1,2,3\n")
    options = {"role": {"note": "category"}}
    assert message(bad, client=client, shards=3, **options) == message(bad, **options)


@pytest.mark.parametrize("packed", [False, True])
def test_the_first_bad_row_gives_the_local_error_and_those_before_are_saved(
    packed, log, write, client, tmp_path
):
    text = spoil(log, 4321, 4900).encode()
    bad, saved = write("bad.csv", gzip.compress(text) if packed else text), tmp_path / "m.sc"
    error = message(bad, client=client, shards=4, sync_every=800, save=saved)
    assert error == message(bad) and "line 4321" in error
    assert sc.load(saved).history.facts["rows"] == 4319
    assert sc.replay(log, resume=saved, on_notice=len).rows == 6000


def test_time_that_goes_back_at_any_row_is_an_error(write, client):
    for turn in 700, 1401:
        rows = "".join(f"{1_700_000_000 + n % turn},s{n % 7},{n % 2}\n" for n in range(1500))
        path = write("a.csv", "ts,site,sold\n" + rows)
        assert message(path, time="ts", client=client, sync_every=200) == message(path, time="ts")
    # Here the turn is a cut between two shards.
    options = {"time": "ts", "client": client, "sync_every": 701, "shards": 3}
    paths = [write(f"{n}.csv", "ts,site,sold\n" + rows[: 16 * 200]) for n in range(3)]
    assert message(paths, **options) == message(paths, time="ts")


def test_skipped_rows_are_reported_as_locally(log, table, write, sharded, tmp_path):
    text = spoil(log, 5, 2500, 2501, 5999)
    lines = write_as(table, tmp_path / "c.jsonl").read_text().splitlines()
    lines[3000:3001] = ["", "{"]
    paths = [write("a.csv.gz", gzip.compress(text.encode())), write("b.csv", text)]
    paths.append(write("c.jsonl", "\n".join(lines)))
    local = sc.replay(paths, **SMALL, on_bad_row="skip", rejects=tmp_path / "local")
    run = sharded(paths, on_bad_row="skip", rejects=tmp_path / "sharded", sync_every=1900)
    assert (run.rows, run.rejected, run.notices) == (local.rows, 9, local.notices)
    assert (tmp_path / "sharded").read_text() == (tmp_path / "local").read_text()


def stop_after(rows):
    def on_progress(done, share):
        if done >= rows:
            raise KeyboardInterrupt

    return on_progress


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.jsonl"])
def test_an_interrupted_run_goes_on_from_its_last_round(name, table, tmp_path, sharded):
    path, saved = write_as(table, tmp_path / name), tmp_path / "m.sc"
    with pytest.raises(KeyboardInterrupt):
        sharded(path, save=saved, on_progress=stop_after(2000))
    assert 2000 <= sc.load(saved).history.facts["rows"] < 6000
    whole, resumed = sharded(path), sharded(path, resume=saved)
    assert (resumed.model, resumed.metrics) == (whole.model, whole.metrics)
    local = sc.replay(path, resume=saved, on_notice=len)
    assert (local.rows, local.model.history.scores.count) == (6000, 6000)


def test_a_grown_file_is_learned_once_whoever_read_its_start(table, tmp_path, sharded):
    path = tmp_path / "log.csv"
    model = sc.replay(write_as(table[:1000], path), **SMALL).model
    assert sharded(write_as(table[:3500], path), resume=model).new_rows == 2500
    assert sc.replay(write_as(table[:4000], path), resume=model, on_notice=len).new_rows == 500
    assert sharded(write_as(table, tmp_path / "renamed.csv.gz"), resume=model).new_rows == 2000
    changed = table.assign(sold=np.where(table.index > 2000, 1 - table.sold, table.sold))
    with pytest.raises(sc.InputError, match="differs within those"):
        sharded(write_as(changed, path), resume=model)


def test_killed_workers_change_nothing(log, table, tmp_path, sharded, client):
    paths = [write_as(table, tmp_path / "a.csv.gz"), log]
    calm = sharded(paths, predictions=tmp_path / "calm", sync_every=400)
    victims, timers = list(client.run(os.getpid).values()), []

    def kill(rows, share):
        if len(victims) == 2 and rows > 2000:  # Between rounds, and then within one.
            os.kill(victims.pop(), signal.SIGKILL)
        elif len(victims) == 1 and rows > 5000:
            timers.append(threading.Timer(0.01, os.kill, (victims.pop(), signal.SIGKILL)))
            timers[0].start()

    run = sharded(paths, predictions=tmp_path / "rough", sync_every=400, on_progress=kill)
    timers[0].join()
    assert (run.model, run.metrics, run.rows) == (calm.model, calm.metrics, 12_000)
    assert (tmp_path / "rough").read_bytes() == (tmp_path / "calm").read_bytes()
    client.wait_for_workers(2, timeout=60)


def test_a_script_needs_no_set_up_and_one_worker_gives_the_same(log, write, sharded, tmp_path):
    options = {"label": "sold", "bits": 12, "shards": 3, "sync_every": 700}
    code = f"print('once'); import streamcore as sc; sc.replay({str(log)!r}, **{options}, "
    script = write("script.py", code + "workers=1, save='m.sc')")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\n", "")
    assert sc.load(tmp_path / "m.sc") == sharded(log).model


def test_the_command_line_joins_a_scheduler(log, command, client):
    cluster = "--scheduler", client.scheduler.address
    assert command("replay", log, "--label", "sold", "--save", "m.sc", *cluster).returncode == 0
    assert (
        command("predict", "m.sc", log, *cluster).stdout == command("predict", "m.sc", log).stdout
    )


def test_a_local_cluster_listens_only_on_the_loopback(client):
    import psutil

    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_predictions_are_the_local_ones(log, table, write, tmp_path, client):
    paths = [write_as(table, tmp_path / "a.csv.gz"), write("b.csv", spoil(log, 4000))]
    for model, label in ("logistic", "sold"), ("hoeffding-tree", "device"):
        trained, found = sc.replay(log, label=label, model=model).model, []
        for cluster in {}, {"client": client}:
            files = {"output": tmp_path / "out", "rejects": tmp_path / "rejects"}
            sc.predict(trained, paths, **files, **cluster, on_bad_row="skip", on_notice=len)
            found.append([path.read_bytes() for path in files.values()])
        assert found[0] == found[1]
    with pytest.raises(sc.InputError, match=r"b\.csv, line 4000"):
        sc.predict(trained, paths, client=client)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"delay": 10}, "--delay cannot be sharded: a late label"),
        ({"time": "ts", "sort": True}, "--sort cannot"),
        ({"passes": 2}, "--passes cannot"),
        ({"monitor": True}, "--monitor cannot"),
        ({"guard": "warn"}, "--guard cannot"),
        ({"every": 100}, "--every in rows"),
        ({"model": "hoeffding-tree"}, "HoeffdingTreeClassifier cannot be merged"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "choose one"),
        ({"workers": None, "shards": 2}, "need --workers"),
        ({"grid": {"bits": [4, 5]}, "shards": 2}, "each worker reads the whole log"),
    ],
)
def test_what_cannot_be_sharded_is_refused(options, reason, log):
    with pytest.raises(ValueError, match=reason):
        sc.replay(log, label="sold", **{"workers": 2} | options)


def test_workers_need_files(table, log, command):
    with pytest.raises(ValueError, match="write it to Parquet"):
        sc.replay(table, label="sold", workers=2)
    piped = command("replay", "-", "--label", "sold", "--workers", 2, input=log.read_text())
    assert "<stdin> can only be read once" in piped.stderr


def test_a_missing_extra_is_named(log, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"streamcore-ml\[dask\]"):
        sc.replay(log, label="sold", workers=2)


def test_a_plain_run_imports_none_of_this(log):
    code = f"""
import sys, streamcore as sc
sc.predict(sc.replay({str(log)!r}, label="sold").model, {str(log)!r})
print(*(m for m in sys.modules if {{"dask", "distributed", "fsspec", "scaling", "merging"}}
        & set(m.split("."))))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize(
    ("model", "label"),
    [(sc.naive_bayes.GaussianNB, "kind"), (sc.linear.RecursiveLeastSquares, "y")],
)
def test_exact_merges_end_in_the_local_model_also_if_classes_come_late(
    model, label, write, sharded
):
    x = np.random.default_rng(0).normal(size=(4000, 2)) + np.arange(4000)[:, None] / 1000
    kinds = ["ab"[n % 2] if n < 2000 or n % 5 else "dcfe"[n // 500 - 4] for n in range(4000)]
    rows = (f"{a},{b},{a - 2 * b + n % 3},{kinds[n]}\n" for n, (a, b) in enumerate(x))
    path = write("a.csv", "a,b,y,kind\n" + "".join(rows))
    options = {"label": label, "bits": None, "model": model, "drop": {"y": "kind"}.get(label, "y")}
    run, local = sharded(path, **options), sc.replay(path, **options)
    assert run.rows == run.scored == 4000
    outputs = [each.model._outputs_one({"a": 2.5, "b": 3.0}) for each in (run, local)]
    assert outputs[0] == pytest.approx(outputs[1], rel=1e-6)


def test_ctrl_c_in_a_terminal_saves_the_last_round_quietly(log, tmp_path):
    options = "--label sold --bits 12 --workers 1 --sync-every 500 --checkpoint-every 500"
    line = [sys.executable, "-m", "streamcore", "replay", *[log] * 200, *options.split()]
    with subprocess.Popen(
        [*line, "--save", saved := tmp_path / "m.sc"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as run:
        while not saved.exists() and run.poll() is None:
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGINT)
        errors = run.communicate()[1]
    assert run.returncode == 130 and errors.startswith("Interrupted.") and "Traceback" not in errors
    assert sc.load(saved).history.facts["rows"] > 0


def packed_log(write, name, times, positives):
    rows = "".join(f"{1_700_000_000 + t},a,{int(t % 4 < positives)}\n" for t in times)
    return write(name, gzip.compress(f"ts,site,y\n{rows}".encode()))


def test_one_shard_finishes_a_tightly_packed_file_before_the_next(write, client):
    paths = [packed_log(write, f"{n}.csv.gz", [0, 1, 2, 3] * 1250, n) for n in (1, 3)]
    run = sc.replay(paths, label="y", bits=8, client=client, shards=1, sync_every=2000)
    assert run.model == sc.replay(paths, label="y", bits=8).model


def test_times_that_overlap_between_files_read_side_by_side_are_an_error(write, client):
    paths = [packed_log(write, f"{n}.csv.gz", range(n, n + 6000), 1) for n in (0, 4000)]
    with pytest.raises(sc.InputError, match=r"4000\.csv\.gz.* time goes back"):
        sc.replay(paths, label="y", bits=8, time="ts", client=client, shards=2, sync_every=1000)


@pytest.mark.parametrize("optimizer", ["auto", "adagrad", "ftrl"])
def test_rounds_do_not_swing_when_the_base_rate_jumps(tmp_path, client, optimizer):
    random, rows = np.random.default_rng(0), 80_000
    log = pd.DataFrame({f"c{j}_id": random.zipf(1.1, rows) % 3000 for j in range(30)})
    chances = np.where(np.arange(rows) // 20_000 % 2, 0.3, 0.03)
    log["y"] = 1 * (random.random(rows) < chances)
    log.to_parquet(path := tmp_path / "log.parquet", row_group_size=5000)
    options = {"label": "y", "bits": 16, "optimizer": optimizer}
    local = sc.predict(sc.replay(path, **options).model, log[:2000]).mean()
    run = sc.replay(path, **options, client=client, shards=4, sync_every=5000)
    # The model may lag, since it follows a jump at the pace of one shard.
    assert 0.7 * local < sc.predict(run.model, log[:2000]).mean() < 1.1 * local
