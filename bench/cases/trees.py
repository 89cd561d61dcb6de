"""Trees beside river and MOA. `python -m bench.cases.trees DATA` prints their accuracy."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import streamcore as sc
from bench.harness import Result, Workspace, best_seconds, case
from bench.moa import Timing, time_java
from streamcore import registry

# rows[0] says how many values each column has: 0 for a number. The last column is the class.
MOA_PREPARE = """
var attributes = new java.util.ArrayList<com.yahoo.labs.samoa.instances.Attribute>();
for (int j = 0; j < rows[0].length; j++) {
    var values = new java.util.ArrayList<String>();
    for (int v = 0; v < rows[0][j]; v++) values.add("v" + v);
    attributes.add(values.isEmpty() ? new com.yahoo.labs.samoa.instances.Attribute("x" + j)
        : new com.yahoo.labs.samoa.instances.Attribute("x" + j, values));
}
header = new com.yahoo.labs.samoa.instances.InstancesHeader(
    new com.yahoo.labs.samoa.instances.Instances("rows", attributes, 0));
header.setClassIndex(rows[0].length - 1);
instances = new com.yahoo.labs.samoa.instances.Instance[rows.length - 1];
for (int i = 1; i < rows.length; i++) {
    instances[i - 1] = new com.yahoo.labs.samoa.instances.DenseInstance(1, rows[i]);
    instances[i - 1].setDataset(header);
}
"""
MOA_FIELDS = """
static com.yahoo.labs.samoa.instances.InstancesHeader header;
static com.yahoo.labs.samoa.instances.Instance[] instances;
"""
MOA_WORK = """
model.setModelContext(header);
model.prepareForUse();
double right = 0;
for (var row : instances) {
    if (moa.core.Utils.maxIndex(model.getVotesForInstance(row)) == (int) row.classValue()) right++;
    model.trainOnInstance(row);
}
return right / instances.length;
"""
MOA_MODELS = {
    "hoeffding-tree": "var model = new moa.classifiers.trees.HoeffdingTree();",
    "adaptive-tree": "var model = new moa.classifiers.trees.HoeffdingAdaptiveTree();",
    "adaptive-forest": "var model = new moa.classifiers.meta.AdaptiveRandomForest();"
    "model.ensembleSizeOption.setValue(10);",
}
ROWS = {"hoeffding-tree": 500_000, "adaptive-tree": 200_000, "adaptive-forest": 50_000}
MOST_ROWS_FOR_PYTHON = 10_000  # river's adaptive tree is not compiled.


class Data(NamedTuple):
    """`values` has each column's number of categories, or 0 for a numeric column."""

    X: np.ndarray
    y: np.ndarray
    values: list[int]

    def table(self) -> pa.Table:
        columns = [
            pa.DictionaryArray.from_arrays(column.astype(np.int32), [f"v{v}" for v in range(count)])
            if count
            else column
            for column, count in zip(self.X.T, self.values, strict=True)
        ]
        return pa.table(columns, [f"x{j}" for j in range(len(columns))])

    def head(self, rows: int) -> "Data":
        return Data(self.X[:rows], self.y[:rows], self.values)


def numeric(rows: int, seed: int) -> Data:
    """Ten uniform numbers, and a noisy linear label."""
    random = np.random.default_rng(seed)
    X = random.random((rows, 10))
    margins = (X - 0.5) @ random.normal(size=10) + random.normal(0, 0.2, rows)
    return Data(X, (margins > 0).astype(int), [0] * 10)


def categorical(rows: int, seed: int) -> Data:
    """Ten columns of five values, labelled by a random tree of depth 3, with 5% noise."""
    random = np.random.default_rng(seed)
    X, node = random.integers(5, size=(rows, 10)), np.zeros(rows, int)
    for depth in range(3):
        node = 5 * node + X[np.arange(rows), random.integers(10, size=5**depth)[node]]
    y = random.integers(2, size=125)[node] ^ (random.random(rows) < 0.05)
    return Data(X, y, [5] * 10)


def multiclass(rows: int, seed: int) -> Data:
    """Ten numbers around 50 centres, of ten classes."""
    random = np.random.default_rng(seed)
    centres = random.integers(50, size=rows)
    X = random.random((50, 10))[centres] + random.normal(0, 0.15, (rows, 10))
    return Data(X, centres % 10, [0] * 10)


def coded(columns: dict[str, Any], labels: Any) -> Data:
    coded_columns, values = [], []
    for column in map(np.asarray, columns.values()):
        distinct, codes = np.unique(column, return_inverse=True)
        is_number = column.dtype.kind in "fi"
        coded_columns.append(column if is_number else codes)
        values.append(0 if is_number else len(distinct))
    y = np.unique(labels, return_inverse=True)[1]
    return Data(np.stack(coded_columns, axis=1, dtype=float), y, values)


def predictions(model: Any, batches: Iterable[Any], y: np.ndarray) -> np.ndarray:
    """`learn_many`, but keeping the prediction made before each row is learned."""
    model.adopt_labels(list(range(y.max() + 1)))
    start, labels, out = 0, y.astype(float), np.zeros((len(y), model._width()))
    for batch in batches:
        weights = np.broadcast_to(1.0, len(batch))
        model._run_batch(batch, start, labels[start:], weights, out[start:])
        start += len(batch)
    return out


def time_batch(name: str, data: Data, reading: bool = False, repeats: int = 3, **params: Any):
    """The peers get their rows ready-made. With `reading`, encoding a frame counts against us."""
    X, make = data.table() if any(data.values) else data.X, registry.find("model", name)
    ready, made = list(make()._batches(X)), {}

    def work() -> None:
        model = make(**params)
        made["out"] = predictions(model, model._batches(X) if reading else ready, data.y)

    seconds = best_seconds(work, repeats)
    return Timing(seconds, float(np.mean(made["out"].argmax(axis=1) == data.y)))


def time_dicts(make: Callable[[], Any], data: Data, repeats: int = 3) -> Timing:
    rows, outcome = list(zip(data.table().to_pylist(), data.y.tolist(), strict=True)), []

    def work() -> None:
        model, right = make(), 0
        for x, y in rows:
            right += model.predict_one(x) == y
            model.learn_one(x, y)
        outcome.append(right / len(rows))

    return Timing(best_seconds(work, repeats), outcome[-1])


def river_model(name: str, data: Data) -> Callable[[], Any]:
    from river import forest, tree

    make = {
        "hoeffding-tree": tree.HoeffdingTreeClassifier,
        "adaptive-tree": partial(tree.HoeffdingAdaptiveTreeClassifier, seed=1),
        "adaptive-forest": partial(forest.ARFClassifier, n_models=10, seed=1),
    }[name]
    nominal = [f"x{j}" for j, count in enumerate(data.values) if count]
    return partial(make, nominal_attributes=nominal or None)


def time_moa(name: str, data: Data, **options: Any) -> Timing:
    rows = np.vstack([[*data.values, data.y.max() + 1], np.column_stack([data.X, data.y])])
    work = MOA_MODELS[name] + MOA_WORK
    return time_java(work, rows, fields=MOA_FIELDS, prepare=MOA_PREPARE, **options)


def result(work: str, peer: str, ours: Timing, theirs: Timing, target: float) -> Result:
    note = f"accuracy {ours.outcome:.2%}; {peer} {theirs.outcome:.2%}"
    return Result(work, peer, ours.seconds, theirs.seconds, target, note=note)


@case
def batch(space: Workspace) -> Iterator[Result]:
    for name, rows in ROWS.items():
        for kind in numeric, categorical, multiclass:
            data, work = kind(space.rows(rows), space.seed), f"{name}, {kind.__name__}, batch"
            theirs = time_moa(name, data)
            yield result(work, "MOA", time_batch(name, data), theirs, 10)
            if any(data.values):
                ours = time_batch(name, data, reading=True)
                yield result(f"{work}, with reading the frame", "MOA", ours, theirs, 10)
            data = data.head(MOST_ROWS_FOR_PYTHON) if name == "adaptive-tree" else data
            theirs = time_dicts(river_model(name, data), data)
            yield result(work, "river", time_batch(name, data), theirs, 10)


@case
def dicts(space: Workspace) -> Iterator[Result]:
    for kind in numeric, categorical, multiclass:
        data = kind(space.rows(200_000), space.seed)
        ours = time_dicts(sc.tree.HoeffdingTreeClassifier, data)
        theirs = time_dicts(river_model("hoeffding-tree", data), data)
        yield result(f"hoeffding-tree, {kind.__name__}, per dict", "river", ours, theirs, 2)


@case
def budget(space: Workspace) -> Iterator[Result]:
    """The largest `nbytes` of a tree that would outgrow its budget many times over."""
    model, peak = sc.tree.HoeffdingTreeClassifier(max_bytes=2**20), 0
    rows, data = space.rows(50_000_000), numeric(1_000_000, space.seed)
    random = np.random.default_rng(space.seed)
    for start in range(0, rows, 100_000):
        drawn = random.integers(len(data.y), size=min(100_000, rows - start))
        model.learn_many(data.X[drawn], data.y[drawn])
        peak = max(peak, model.nbytes)
    note = f"{rows:,} rows, {model.n_leaves:,} leaves"
    yield Result("hoeffding-tree, memory", "max_bytes", peak, model.max_bytes, 1, "B", note)


def quality_streams(folder: Path) -> dict[str, Data]:
    import pandas as pd

    electricity = pd.read_csv(folder / "electricity.csv.zip")
    drift = sc.streams.Abrupt([25_000, 50_000, 75_000])
    return {
        "electricity": coded(dict(electricity.drop(columns="class")), electricity["class"]),
        **{kind.__name__: kind(100_000, 0) for kind in (numeric, categorical, multiclass)},
        "SEA, drifting": coded(*sc.streams.SEA(drift=drift, noise=0.1).columns()),
        "Agrawal, drifting": coded(*sc.streams.Agrawal(drift=drift, perturbation=0.05).columns()),
    }


def print_quality(folder: Path) -> None:
    print("| Stream | Tree | MOA's | Adaptive tree | MOA's | Forest | MOA's | CVFDT |")
    print("|---" * 8 + "|")
    for stream, data in quality_streams(folder).items():
        cells = []
        for name in [*MOA_MODELS, "cvfdt"]:
            seeds = [{"seed": seed} for seed in range(5)] if name == "adaptive-forest" else [{}]
            cells.append(np.mean([time_batch(name, data, repeats=1, **s).outcome for s in seeds]))
            if name in MOA_MODELS:
                cells.append(time_moa(name, data, repeats=1, warm_up_seconds=0).outcome)
        print(f"| {stream} | {' | '.join(f'{100 * cell:.2f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    print_quality(Path(sys.argv[1]))
