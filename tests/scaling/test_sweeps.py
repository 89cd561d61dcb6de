import pytest

import streamcore as sc


def both(data, client, tmp_path, **options):
    results = []
    for cluster in {}, {"client": client}:
        files = {name: tmp_path / name for name in ("predictions", "rejects", "save")}
        run = sc.replay(data, label="sold", bits=12, on_notice=len, **files, **cluster, **options)
        saved = sc.load(files.pop("save"))
        written = [path.read_bytes() for path in files.values()]
        results.append((run.model, saved, saved.history, run.metrics, run.tables, written))
    return results


def test_a_sweep_is_the_local_one_late_labels_and_all(log, client, tmp_path):
    grid = {"alpha": [0.01, 0.05, 0.2], "cross": ["none", "site:device"]}
    options = {"optimizer": "ftrl", "grid": grid, "time": "ts", "delay": "10m", "by": "device"}
    local, spread = both(log, client, tmp_path, **options)
    assert spread == local and len(local[4]["leaderboard"]) == 6


def test_settings_that_diverge_drop_out_also_if_a_worker_has_no_others(log, client, tmp_path):
    options = {"model": "linear", "optimizer": "ogd", "grid": {"learning_rate": [0.001, 1e6]}}
    local, spread = both(log, client, tmp_path, **options)
    assert spread == local and "overflows" in local[4]["leaderboard"][1]["error"]


def test_a_bad_row_is_named_as_locally(log, write, client, monkeypatch):
    monkeypatch.chdir(write("bad.csv", log.read_text() + "too,few\n").parent)
    with pytest.raises(sc.InputError, match=r"^bad\.csv, line 6002: the row has 2 cells"):
        sc.replay("bad.csv", label="sold", grid={"bits": [8, 9]}, client=client)
