"""Click rows that are already in Python: a sparse matrix, frames and dicts."""

import json

import numpy as np

import streamcore as sc
from bench.clicklog import click_log
from bench.harness import Result, best_seconds, case


def click_table(space, rows):
    from pyarrow import parquet

    return parquet.read_table(click_log(space, "parquet"))[: space.rows(rows)]


@case
def sparse_matrix(space):
    from scipy import sparse
    from sklearn.linear_model import SGDClassifier

    table = click_table(space, 2_000_000)
    slots = []
    for salt, column in enumerate(table.columns[1:]):
        codes = column.combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
        random_slots = np.random.default_rng(salt).integers(2**22, size=codes.max() + 1, dtype=np.int32)
        slots.append(np.where(codes < 0, -1, random_slots[codes]))
    filled = (slots := np.column_stack(slots)) >= 0
    starts = np.append(0, np.cumsum(filled.sum(axis=1)))
    X = sparse.csr_matrix((np.ones(starts[-1]), slots[filled], starts), (len(slots), 2**22))
    y = table["label"].to_numpy()

    def peer():
        model = SGDClassifier("log_loss", penalty=None, learning_rate="constant", eta0=0.01, shuffle=False)
        model.partial_fit(X, y, classes=[0, 1])

    seconds = best_seconds(lambda: sc.linear.LogisticRegression(sc.optim.OGD(0.01), 22).learn_many(X, y))
    yield Result("CSR batch, OGD", "scikit-learn partial_fit", seconds, best_seconds(peer), 2)


@case
def frames(space):
    import datatable
    import polars
    from datatable.models import Ftrl

    table = click_table(space, 4_000_000)
    frame = datatable.fread(click_log(space, "tsv"))
    X, y = frame[:, 1:], frame[:, 0]
    theirs = best_seconds(lambda: Ftrl(nbins=2**22, alpha=0.05).fit(X, y))
    for name, rows in ("pandas", table.to_pandas()), ("polars", polars.from_arrow(table)):
        seconds = best_seconds(lambda rows=rows: sc.replay(rows, label="label", optimizer="adagrad", bits=22))
        yield Result(f"{name} frame, AdaGrad", "datatable Ftrl", seconds, theirs, 4)


@case
def dicts(space):
    from river import linear_model, optim

    rows = click_table(space, 100_000).to_pylist()
    labels = [bool(row.pop("label")) for row in rows]
    strings = [{name: str(value) for name, value in row.items()} for row in rows]
    one_hot = [{f"{name}={value}": 1 for name, value in row.items()} for row in strings]

    def loop(model, rows):
        for x, y in zip(rows, labels, strict=True):
            model.predict_proba_one(x)
            model.learn_one(x, y)

    seconds = best_seconds(lambda: loop(sc.linear.LogisticRegression("adagrad", 22), strings))
    theirs = best_seconds(lambda: loop(linear_model.LogisticRegression(optim.AdaGrad(0.05)), one_hot))
    yield Result("One dict at a time, AdaGrad", "river, given one-hot dicts", seconds, theirs, 15)


@case
def json_lines(space):
    from bench.clicklog import ours, vowpal_wabbit

    rows = click_table(space, 500_000).to_pylist()
    log, their_log = space.folder / "clicks.jsonl", space.folder / "clicks.vwjson"
    with log.open("w") as mine, their_log.open("w") as theirs:
        for row in rows:
            print(json.dumps(row), file=mine)
            label = 2 * row.pop("label") - 1
            print(json.dumps({"_label": label} | {k: str(v) for k, v in row.items()}), file=theirs)
    peer = vowpal_wabbit(their_log, len(rows), "--json --adaptive -l 0.05")
    yield Result("JSON Lines, AdaGrad", "VW --json", ours(log, "--optimizer adagrad").seconds, peer.seconds, 2)
