"""The same rows give the same predictions, whatever holds them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import streamcore as sc


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    rows = 2500

    def gappy(values):
        return [
            None if gap else v for v, gap in zip(values, random.random(rows) < 0.1, strict=True)
        ]

    def pick(*values):
        return gappy([values[i] for i in random.integers(len(values), size=rows)])

    columns = {
        "site": pick(
            "a", "news.example", "NA", "007", "7", "a rather long name of a site", "Zürich"
        ),
        "user_id": pick(*range(2**53, 2**53 + 9)),
        "channel": pick(17, 205, 480, -3),
        "visits": gappy(random.lognormal(2, 2, rows).astype(int).tolist()),
        "hour": pick(*range(24)),
        "price": gappy(random.normal(5e6, 1e6, rows).tolist()),
        "member": pick(True, False),
        "tags": pick(
            ["red"], ["red", "big"], ["new", "big", "sale"], ["sale", "new"], ["big", "new", "red"]
        ),
        "query": gappy(
            [
                " ".join(random.choice(["Cheap", "red", "shoes", "naïve", "sale"], 5))
                for _ in range(rows)
            ]
        ),
        "late": [None] * 2000 + [5, 70] * 250,
        "seen": pd.date_range("2026-03-01", periods=rows, freq="s").to_pydatetime().tolist(),
    }
    click = [
        (site == "NA") ^ (chance < 0.2)
        for site, chance in zip(columns["site"], random.random(rows), strict=True)
    ]
    return pa.table(columns | {"click": np.array(click, int)})


def to_csv(table, folder):
    frame = table.to_pandas(integer_object_nulls=True)
    frame["tags"] = [None if tags is None else str(list(tags)) for tags in frame["tags"]]
    frame.to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


def to_parquet(table, folder):
    pyarrow.parquet.write_table(table, folder / "log.parquet", row_group_size=700)
    return folder / "log.parquet"


def to_ipc(table, folder):
    pl.from_arrow(table).write_ipc(folder / "log.arrow")
    return folder / "log.arrow"


def to_jsonl(table, folder):
    lines = (json.dumps(row, default=str) + "\n" for row in table.to_pylist())
    (folder / "log.jsonl").write_text("".join(lines))
    return folder / "log.jsonl"


def to_pandas(table, folder):
    frame = table.to_pandas()  # Integers with gaps become floats.
    frame["user_id"] = pd.array(table["user_id"].to_pylist(), "Int64")
    return frame.astype({"site": "category"})


def to_sliced(table, folder):
    return pa.Table.from_batches(
        pa.concat_tables([table[:5], table]).combine_chunks()[5:].to_batches(333)
    )


CONTAINERS = {
    "parquet": to_parquet,
    "ipc": to_ipc,
    "jsonl": to_jsonl,
    "pandas": to_pandas,
    "polars": lambda table, folder: pl.from_arrow(table),
    "polars categories": lambda table, folder: pl.from_arrow(table).cast({"site": pl.Categorical}),
    "arrow slices": to_sliced,
    "dicts": lambda table, folder: table.to_pylist(),
    "pairs": lambda table, folder: (
        ({k: v for k, v in reversed(row.items()) if v is not None and k != "click"}, row["click"])
        for row in table.to_pylist()
    ),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_predicts_as_csv_does(table, tmp_path, replayed, container):
    options = {"label": "click", "bits": 14, "cross": "site:tags"}
    first, expected = replayed(to_csv(table, tmp_path), **options)
    roles = {column.name: column.role for column in first.schema.columns}
    assert (roles["tags"], roles["query"], roles["seen"]) == ("set", "text", "time")
    np.testing.assert_array_equal(
        replayed(CONTAINERS[container](table, tmp_path), **options)[1], expected
    )


def test_a_saved_model_scores_raw_values_alike_everywhere(table, tmp_path):
    log = to_csv(table, tmp_path)
    sc.replay(log, label="click", save=tmp_path / "m.sc")
    model = sc.load(tmp_path / "m.sc")
    expected = sc.predict(tmp_path / "m.sc", log)
    np.testing.assert_array_equal(model.predict_proba_many(table)[:, 1], expected)
    assert [model.predict_proba_one(row)[True] for row in table.to_pylist()] == expected.tolist()


def test_spellings_of_a_value(table):
    model = sc.replay(table, label="click").model

    def p(**x):
        return model.predict_proba_one(x)[True]

    assert (
        p(channel=17) == p(channel=17.0) == p(channel="17") == p(CHANNEL=" 17.0") != p(channel=205)
    )
    assert p(site=7) == p(site=7.0) == p(site="7") != p(site="007")
    assert p(user_id=2**53) != p(user_id=2**53 + 1) == p(user_id=str(2**53 + 1))
    assert p(member=True) == p(member="TRUE") == p(member=np.True_) != p(member=False)
    assert p(site="NA") != p(site=None) == p(site="") == p(site=pd.NA) == p()
    assert p(visits="NA") == p(visits=float("nan")) == p(channel="NA") == p() != p(visits=0)
    assert p(visits=-5) != p(visits=5) == p(visits=5.5)
    assert p(unknown="x") == p()


def test_nested_records_and_structs_become_columns(replayed, tmp_path):
    rows = [
        {"user": {"land": "ab"[i % 2], "age": {"years": i % 7}}, "y": i % 2} for i in range(200)
    ]
    run, expected = replayed(rows, label="y")
    assert [column.name for column in run.schema.features] == ["user.age.years", "user.land"]
    np.testing.assert_array_equal(
        replayed(to_parquet(pa.Table.from_pylist(rows), tmp_path), label="y")[1], expected
    )


def test_keys_that_appear_late_are_learned():
    rows = [({"old": "a"}, i % 2) for i in range(60_000)]
    rows += [({"new": "ab"[i % 2]}, i % 2) for i in range(500)]
    assert sc.replay(rows).model.predict_proba_one({"new": "b"})[True] > 0.8


def test_an_iterable_may_reuse_its_dict():
    def rows(x):
        for i in range(300):
            x["kind"] = "ab"[i % 2]
            yield x, i % 2

    assert sc.replay(rows({})).metrics["accuracy"] > 0.98


def test_arff_dense_and_sparse(write, data):
    head = "% note\n@RELATION r\n@attribute 'the kind' {a,'b, c'}\n"
    head += "@attribute n real\n@attribute y {no,yes}\n@data\n"
    dense = sc.replay(write("dense.arff", head + "a,0,no\n'b, c', 1.5, yes\n% skip\na,?,yes\n" * 9))
    packed = sc.replay(
        write("packed.txt", head + "{}\n{0 'b, c', 1 1.5, 2 yes}\n{1 ?, 2 yes}\n" * 9)
    )
    assert dense.rows == 27 and dense.model == packed.model
    houses = sc.replay(data / "house_8L.arff.gz")
    assert houses.rows == 2278 and houses.metrics["rmse"] < 0.8 * houses.metrics["baseline_rmse"]


def test_damaged_files_are_errors(table, tmp_path, write):
    for path in to_parquet(table, tmp_path), to_ipc(table, tmp_path):
        with pytest.raises(sc.InputError, match="cannot be read"):
            sc.replay(write(path.name, path.read_bytes()[:-100]), label="click")
    with pytest.raises(sc.InputError, match="line 2: not a JSON object"):
        sc.replay(write("log.jsonl", '{"a": "x", "y": 1}\n{"a": \n'), label="y")
    with pytest.raises(sc.InputError, match="row 1, column 'x': the value is infinite"):
        sc.replay(pd.DataFrame({"x": [0.5, np.inf], "y": [0, 1]}), label="y")


@pytest.mark.parametrize("kind", ["int8", "uint16", "int32", "uint64", "float32"])
def test_narrow_numbers_in_slices_read_as_wide_ones(replayed, kind):
    wide = pa.table(
        {"n": [None if i % 7 == 0 else i * i % 101 for i in range(300)], "y": [0, 1] * 150}
    )
    narrow = pa.Table.from_batches(wide.cast(pa.schema({"n": kind, "y": kind})).to_batches(37))
    np.testing.assert_array_equal(replayed(narrow, label="y")[1], replayed(wide, label="y")[1])
