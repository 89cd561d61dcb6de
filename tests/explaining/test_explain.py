import json
import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import streamcore as sc
from streamcore import registry
from streamcore.explaining.names import bucket_range

REAL, NOISE = {"site", "device", "visits", "price"}, {"few", "user"}


def log(rows, seed=0):
    random = np.random.default_rng(seed)
    site, device = random.integers(12, size=rows), random.integers(3, size=rows)
    visits, price = (random.pareto(1, rows) * 6).astype(int), random.normal(size=rows)
    margin = np.linspace(-0.6, 0.6, 12)[site] + 2 * (site == 11) - 1.2 * (device == 2) - 0.5
    margin += 1.5 * ((visits >= 8) & (visits <= 11)) + 0.5 * price
    return pd.DataFrame(
        {
            "site": [f"s{s}" for s in site],
            "device": np.array(["desk", "phone", None])[device],
            "visits": visits,
            "price": 50 + 9 * price,
            "few": [f"f{f}" for f in random.integers(4, size=rows)],
            "user": [f"u{u}" for u in random.integers(rows // 3, size=rows)],
            "y": (random.random(rows) < 1 / (1 + np.exp(-margin))).astype(int),
        }
    )


def ranking(found):
    return found.columns["column"].to_pylist()


def values(found):
    return {(v["column"], v["value"]): v for v in found.values.to_pylist()}


def assert_noise_is_last(found):
    assert set(ranking(found)[:4]) == REAL and set(ranking(found)[4:]) == NOISE


@pytest.fixture(scope="module")
def frame():
    return log(8000)


@pytest.fixture(scope="module")
def model(frame):
    """It has memorised the users."""
    return sc.replay(
        frame, label="y", optimizer="adagrad", set={"learning_rate": 0.4}, bits=16
    ).model


def test_noise_ranks_last_on_the_very_log_that_was_learned(model, frame):
    found = sc.explain(model, frame)
    assert_noise_is_last(found)
    assert (found.facts["seen"], found.facts["judged"]) == (True, "copy")
    assert [low > 0 for low in found.columns["low"].to_pylist()] == [True] * 4 + [False] * 2
    with pytest.warns(UserWarning, match="memorised"):
        assert "user" in ranking(sc.explain(model, frame, held_out=True))[:2]


def test_noise_ranks_last_on_a_shuffled_part_of_the_log_and_for_an_export(model, frame):
    assert_noise_is_last(sc.explain(model, frame.sample(5000, random_state=0)))
    assert_noise_is_last(sc.explain(model, pd.concat([frame[4000:], log(9000, seed=1)[:4000]])))
    assert_noise_is_last(sc.explain(sc.export(model, max_size="8kB").model, frame))


def test_a_log_larger_than_the_sample_is_learned_by_the_copy(model, frame):
    found = sc.explain(model, frame, sample=1500)
    assert (found.facts["rows"], found.facts["sampled"]) == (8000, 1500)
    assert_noise_is_last(found)
    assert values(found)["device", "(blank)"]["support"] == pytest.approx(8000 / 3, rel=0.1)


def test_on_new_rows_the_model_itself_is_judged_as_a_plain_shuffle_would(model):
    later, before = log(9000, seed=1), model.copy()

    def loss(rows):
        return -np.log(model.predict_proba_many(rows)[np.arange(len(rows)), rows["y"]]).mean()

    found = sc.explain(model, later)
    assert found.facts["judged"] == "model" and model == before
    assert found.facts["loss"]["value"] == pytest.approx(loss(later))
    for column in found.columns.to_pylist():
        name = column["column"]
        rises = [loss(later.assign(**{name: np.roll(later[name], k)})) for k in range(1, 6)]
        assert column["low"] < np.mean(rises) - loss(later) < column["high"]


def test_values_are_named_and_ids_do_not_crowd_them_out(model, frame):
    found = values(sc.explain(model, frame, top=4))
    blank, bucket, price = ("device", "(blank)"), ("visits", "8 to 11"), ("price", "(number)")
    assert found.keys() == {("site", "s11"), blank, bucket, price}
    assert found["site", "s11"]["support"] == (frame["site"] == "s11").sum()
    assert found[blank]["effect"] == pytest.approx(-0.8, abs=0.25)
    assert found[price]["effect"] == pytest.approx(0.5, abs=0.2) and found[price]["per_deviation"]


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (0, "0"),
        (3, "3"),
        (5, "4 to 5"),
        (1500, "1,024 to 1,535"),
        (-9, "-11 to -8"),
        (0.3, "0.25 to 0.375"),
    ],
)
def test_buckets_read_as_ranges(number, text):
    assert bucket_range(int(np.array(number, float).view(np.uint64)) >> 51) == text


def test_crossed_values_tags_and_words_are_named():
    random = np.random.default_rng(0)
    a, b, tag, word = random.integers(5, size=(4, 6000))
    margin = 4 * ((a == 1) & (b == 2)) + 2 * (tag == 3) - 2 * (word == 4) - 1
    rows = pd.DataFrame(
        {
            "a": [f"a{i}" for i in a],
            "b": [f"bé{i}" for i in b],
            "tags": [f"all|t{i}" for i in tag],
            "title": [f"Buy Word{i} now" for i in word],
            "y": random.random(6000) < 1 / (1 + np.exp(-margin)),
        }
    )
    roles = {"tags": "set", "title": "text"}
    model = sc.replay(rows, label="y", cross=["a:b"], role=roles, bits=14).model
    found = values(sc.explain(model, rows, top=12))
    assert found["a × b", "a1 × bé2"]["support"] == ((a == 1) & (b == 2)).sum()
    assert found["a × b", "a1 × bé2"]["effect"] > 2
    assert found["tags", "t3"]["effect"] > 1 and found["title", "word4"]["effect"] < -1


def test_vw_files_rank_namespaces_and_libsvm_files_positions(frame, write):
    rows = list(frame.itertuples())
    vw = "".join(f"{r.y} |page {r.site} price:{r.price - 50:.1f} |who {r.user}\n" for r in rows)
    path = write("log.vw", vw)
    model = sc.replay(path, bits=16, cross=["page:page"]).model
    found = sc.explain(model, path)
    assert ranking(found) == ["page", "who"] and values(found)["page", "s11"]["effect"] > 1
    assert values(found)["page", "price"]["per_deviation"]
    assert rows[5].site in sc.explain(model, path, row=5).contributions["value"].to_pylist()
    path = write("log.svm", "".join(f"{r.y} {r.site[1:]}:1 20:{r.price - 50:.1f}\n" for r in rows))
    found = sc.explain(sc.replay(path, bits=10).model, path)
    assert set(ranking(found)[:2]) == {"11", "20"} and ("11", "(present)") in values(found)


def test_arrays_dicts_and_iterators_work_without_a_schema(frame):
    X = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 10, 1]
    (model := sc.linear.LinearRegression(bits=8)).learn_many(X, y := X @ [1, 0.3, 0])
    found = sc.explain(model, (X, y))
    assert ranking(found) == ["1", "0", "2"] and found.facts["loss"]["name"] == "squared_error"
    assert found.columns["importance"][0].as_py() == pytest.approx(2 * 3**2, rel=0.15)
    pairs = [({"site": r.site, "few": r.few}, r.y) for r in frame.itertuples()]
    (model := sc.linear.LogisticRegression(bits=10)).learn_many(*zip(*pairs, strict=True))
    found = sc.explain(model, iter(pairs))
    assert ranking(found) == ["site", "few"] and next(iter(values(found))) == ("site", "s11")


def test_late_labels_come_from_their_times_or_from_a_join(frame):
    shown = frame.assign(ts=1.7e9 + np.arange(8000.0), id=[f"r{i}" for i in range(8000)])
    sold = shown.assign(sold_at=(shown["ts"] + 30).where(shown["y"] == 1)).drop(columns="y")
    late = {"time": "ts", "label_time": "sold_at", "window": "100s", "bits": 16}
    found = sc.explain(sc.replay(sold, **late).model, sold)
    assert_noise_is_last(found)
    assert found.facts["rows"] == 7900
    shown, sales = shown.drop(columns="y"), sold[["id", "sold_at"]].dropna()
    model = sc.replay(shown, conversions=sales, on="id", **late).model
    assert sc.explain(model, shown, conversions=sales).columns == found.columns
    with pytest.raises(ValueError, match="give --conversions"):
        sc.explain(model, shown)


def test_a_replays_slices_guard_and_bad_rows_do_not_get_in_the_way(frame, write):
    path = write("log.csv", frame.to_csv(index=False) + "s1,desk,3,cheap,f1,u1,1\n")
    watched = {"by": ["few"], "every": 2000, "guard": "warn", "on_bad_row": "skip"}
    with pytest.warns(UserWarning, match="skipped"):
        model = sc.replay(path, label="y", bits=16, **watched).model
        assert_noise_is_last(sc.explain(model, path))


def test_weights_and_dropped_negatives_count(frame):
    later = log(9000, seed=1).assign(w=np.tile([0, 1, 3], 3000))
    model = sc.replay(frame.assign(w=1), label="y", weight="w", negatives_kept=0.25, bits=16).model
    losses = -np.log(model.predict_proba_many(later)[np.arange(9000), later["y"]])
    expected = np.average(losses, weights=later["w"] * np.where(later["y"], 1, 4))
    assert sc.explain(model, later).facts["loss"]["value"] == pytest.approx(expected)


def test_with_many_classes_a_value_names_its_class(frame):
    rows = frame.assign(y=np.where(frame["site"] == "s3", "c", frame["y"].map({0: "a", 1: "b"})))
    model = sc.replay(rows, label="y", bits=16).model
    assert values(sc.explain(model, rows))["site", "s3"]["class"] == "c"
    assert sc.explain(model, {"site": "s3"}).facts["class"] == "c"


@pytest.mark.parametrize("name", [n for n, cls in registry.entries("MODELS") if cls.supervised])
def test_every_model_is_explained_and_its_contributions_add_up(name):
    random, cls = np.random.default_rng(0), registry.find("model", name)
    rows = pd.DataFrame({"real": random.random(900), "noise": random.random(900)})
    rows["kind"] = np.where(rows["real"] + random.normal(0, 0.3, 900) > 0.5, "up", "down")
    rows["y"] = (rows["real"] > 0.5).astype(int)
    bits = 8 if "bits" in cls.parameter_names() else None
    model = sc.replay(rows, label="y", model=name, bits=bits).model
    assert ranking(sc.explain(model, rows))[0] != "noise"
    x = {"real": 0.7, "noise": 0.2, "kind": "up"}
    why = sc.explain(model, x)
    assert sum(why.contributions["contribution"].to_pylist()) == pytest.approx(why.margin, abs=1e-9)
    link = {"log-odds": lambda m: 1 / (1 + math.exp(-m)), "log": math.exp, "value": float}
    assert link[why.facts["scale"]](why.margin) == pytest.approx(model._outputs_one(x)[-1])


def test_contributions_are_shapley_values_under_auto_with_a_cross(frame):
    model, x = (
        sc.linear.LogisticRegression(bits=14, cross=["site:few"]),
        {"site": "s11", "few": "f1", "user": "u5"},
    )
    model.learn_many(frame[list(x)], frame["y"])

    def margin(names):
        chances = model.predict_proba_one({name: x[name] for name in names})
        return math.log(chances[True] / chances[False])

    parts = {p["column"]: p for p in sc.explain(model, x).contributions.to_pylist()}
    assert parts["(base)"]["contribution"] == pytest.approx(margin(()))
    for name, value in x.items():
        places = [(order, order.index(name)) for order in permutations(x)]
        exact = np.mean([margin(order[: at + 1]) - margin(order[:at]) for order, at in places])
        assert parts[name]["contribution"] == pytest.approx(exact, abs=0.005)
        assert parts[name]["value"] == value


def test_a_numbered_row_is_explained_as_its_dict_with_its_offset(frame):
    rows = frame.assign(prior=0.25)
    model = sc.replay(rows, label="y", offset="prior", optimizer="ftrl", bits=16).model
    why = sc.explain(model, rows, row=4321)
    assert why == sc.explain(model, rows.iloc[4321].to_dict())
    assert why.facts["prediction"] == sc.predict(model, rows)[4321]
    parts = {p["column"]: p for p in why.contributions.to_pylist()}
    assert parts["(offset)"]["contribution"] == pytest.approx(0.25)
    assert float(parts["price"]["value"]) == pytest.approx(rows["price"][4321])
    with pytest.raises(sc.InputError, match="the data has 8,000 rows"):
        sc.explain(model, rows, row=8000)


def test_what_cannot_be_explained_is_refused(model, frame):
    with pytest.raises(ValueError, match="learn from labels, but got a"):
        sc.explain(registry.find("model", "k-means")(), frame)
    with pytest.raises(sc.InputError, match="no column 'y'"):
        sc.explain(model, frame.drop(columns="y"))


def test_planted_noise_ranks_below_what_matters_in_real_data(data):
    bikes, random = pd.read_csv(data / "bike_hours.csv.gz"), np.random.default_rng(0)
    bikes = bikes[["hr", "temp", "hum", "weathersit", "cnt"]].assign(
        few=random.choice(list("abc"), len(bikes)),
        user=[f"u{u}" for u in random.integers(6000, size=len(bikes))],
    )
    found = sc.explain(sc.replay(bikes, label="cnt", bits=16).model, bikes)
    assert ranking(found)[0] == "hr" and set(ranking(found)[-2:]) == NOISE


def test_memorised_noise_has_no_importance_under_drift(data):
    prices = pd.read_csv(data / "electricity.csv.zip")
    prices["user"] = [f"u{u}" for u in np.random.default_rng(0).integers(15_000, size=len(prices))]
    found = sc.explain(sc.replay(prices, label="class", bits=16).model, prices, top=0)
    user = found.columns.to_pylist()[ranking(found).index("user")]
    assert ranking(found)[0] == "nswprice" and user["low"] < 0 < user["high"]


def test_the_command_reads_a_pipe_and_keeps_text_as_text(frame, command, tmp_path):
    rows = frame.replace({"s11": "a\x1b[31m"}).rename(columns={"site": "\x1b]0;site"})
    rows.to_csv(tmp_path / "log.csv", index=False)
    sc.replay(tmp_path / "log.csv", label="y", bits=16, save=tmp_path / "m.sc")
    shown = command("explain", "m.sc", "log.csv").stdout
    assert "\x1b" not in shown and "\\x1b[31m" in shown and "a fresh copy" in shown
    piped = command("explain", "m.sc", "-", "--json", input=(tmp_path / "log.csv").read_text())
    assert json.loads(piped.stdout) == sc.explain(tmp_path / "m.sc", tmp_path / "log.csv").to_json()
    assert "Margin (log-odds)" in command("explain", "m.sc", "log.csv", "--row", 2).stdout
