import numpy as np
import pandas as pd
import pytest

import streamcore as sc

ROWS = 3000
random = np.random.default_rng(0)
LABELS = random.random(ROWS) < 0.2

COLUMNS = {
    "x1": (random.zipf(1.5, ROWS) * 7919 % 1000, "category"),
    "shop_id": (random.integers(300, size=ROWS), "category"),
    "x2": (random.lognormal(3, 2, ROWS).astype(int) - 2, "count"),
    "x3": (random.normal(1e9, 1e-3, ROWS) - 1e9, "number"),
    "x4": (np.arange(ROWS) + 500, "row id"),
    "x5": ([f"{i * 2654435761 % 2**32:08x}" for i in range(ROWS)], "row id"),
    "user": ([f"u{i}" for i in range(ROWS)], "category"),
    "x6": (1_772_000_000_000 + random.integers(10**8, size=ROWS), "time"),
    "x7": (random.choice(["31/01/2026 10:00", "01/02/2026 11:30"], ROWS), "time"),
    "x8": (random.choice(["3 Jan 2026", "14 Feb 2026"], ROWS), "time"),
    "x9": (["|".join(random.choice(list("abcdef"), 1 + i % 3)) for i in range(ROWS)], "set"),
    "x10": (random.choice(["Portland, OR", "Austin, TX", "Salem, OR"], ROWS), "category"),
    "x11": (random.choice(["01234", "90210", "10001"], ROWS), "category"),
    "x12": ([None] * 2000 + list(random.normal(size=ROWS - 2000)), "number"),
    "x13": ([None] * ROWS, "mixed"),
    "revenue": (np.where(LABELS, random.random(ROWS), np.nan), "ignored"),
}
FRAME = pd.DataFrame({name: values for name, (values, _) in COLUMNS.items()} | {"y": LABELS})


@pytest.mark.parametrize("name", COLUMNS)
def test_roles(name):
    assert sc.inspect(FRAME[[name, "y"]], label="y")[name].role == COLUMNS[name][1]


@pytest.mark.parametrize(
    "ids",
    [
        random.integers(200, size=20_000),
        random.integers(10**12, size=200)[random.integers(200, size=20_000)],
    ],
)
def test_integer_ids_without_a_telling_name_are_not_magnitudes(ids):
    y = (ids * 2654435761 >> 7) % 2
    assert sc.replay(pd.DataFrame({"f": ids, "y": y}), label="y").metrics["auc"] > 0.98


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("optimizer", ["auto", "adagrad"])
def test_numbers_of_any_scale_work_despite_a_wild_one(scale, optimizer):
    z = np.random.default_rng(1).normal(size=ROWS)
    frame = pd.DataFrame({"f": (1000 + z) * scale + 0.5 * (scale > 1), "y": z > 0})
    frame.loc[[3, 2000], "f"] = 1e300
    assert sc.replay(frame, label="y", optimizer=optimizer).metrics["auc"] > 0.97


def test_missing_is_a_value_of_its_own():
    y = np.arange(ROWS) % 3 == 0
    frame = pd.DataFrame({"f": np.where(y, np.nan, np.sin(np.arange(ROWS))), "y": y})
    assert sc.replay(frame, label="y").metrics["accuracy"] > 0.99


def test_a_rare_leak_is_found_beyond_the_first_rows(data):
    schema = sc.inspect(data / "talkingdata.csv.gz", label="is_attributed")
    assert "leaks the label" in schema["attributed_time"].why
    assert [column.name for column in schema.features] == ["app", "channel", "device", "ip", "os"]


@pytest.mark.parametrize(
    ("labels", "model", "classes"),
    [
        (["UP", "down", "Up"], "LogisticRegression", ["down", "UP"]),
        (["click", "no click"], "LogisticRegression", ["no click", "click"]),
        ([1, 2, 1], "LogisticRegression", [1, 2]),
        (["ant", "bee", "cat"], "SoftmaxRegression", ["ant", "bee", "cat"]),
        ([0, 1, 2], "SoftmaxRegression", [0, 1, 2]),
        ([0.5, 1.5, 7], "LinearRegression", None),
        (range(50), "LinearRegression", None),
    ],
)
def test_the_label_picks_the_model(labels, model, classes):
    run = sc.replay([({"f": f"v{i}"}, label) for i, label in enumerate(labels)] * 20)
    assert (type(run.model).__name__, getattr(run.model, "classes", None)) == (model, classes)


def test_a_stray_label_in_the_head_is_a_bad_row_and_not_a_third_class():
    rows = [({"f": "a"}, label) for label in [0, 1] * 20 + ["maybe"]]
    with pytest.raises(sc.InputError, match="row 40, column 'label': 'maybe' is a third label"):
        sc.replay(rows)


def test_positive_chooses_what_is_predicted(replayed):
    rows = [({"f": label}, label) for label in ["ham", "spam"] * 50]
    assert replayed(rows)[1][-1] > 0.9 > 0.1 > replayed(rows, positive="HAM")[1][-1]


def test_roles_can_be_overridden_by_option_or_by_file(tmp_path):
    sc.inspect(FRAME, tmp_path / "schema.toml", label="y")
    assert (
        sc.replay(FRAME, schema=tmp_path / "schema.toml").metrics
        == sc.replay(FRAME, label="y").metrics
    )
    (tmp_path / "mine.toml").write_text('[columns]\ny = "label"\nx2 = {role = "number"}\n')
    schema = sc.replay(
        FRAME, schema=tmp_path / "mine.toml", role={"x4": "count"}, drop="x1?"
    ).schema
    assert [schema[name].role for name in ("x2", "x4", "x10", "x1")] == [
        "number",
        "count",
        "ignored",
        "category",
    ]
    assert schema["x2"].scale > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "revenu"}, "--drop names no column 'revenu'; did you mean 'revenue'"),
        ({"weight": "usr"}, "did you mean 'user'"),
        ({"role": {"x1": "categry"}}, "did you mean 'category'"),
        ({"optimiser": "ftrl"}, "did you mean 'optimizer'"),
        ({"set": {"alpha": 1}}, "goes with --optimizer ftrl"),
        ({"model": "logistc"}, "did you mean 'logistic'"),
    ],
)
def test_a_mistyped_option_suggests_the_nearest_name(options, message):
    with pytest.raises(ValueError, match=message):
        sc.replay(FRAME, label="y", **options)
