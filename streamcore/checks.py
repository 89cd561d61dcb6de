"""The conformance suite: what every model must do. Run it on your own with `check_model`."""

import copy
import math
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcore.errors import ModelFileError
from streamcore.evaluation.run import replay
from streamcore.models.base import Classifier, Model
from streamcore.storage.modelfile import load

__all__ = ["CHECKS", "ROW_CHECKS", "check_model"]

Check = Callable[[Any], None]
#: Need only `learn_one` and `predict_one`, so they also suit learners written in Python.
ROW_CHECKS: list[Check] = []
#: All of them. Each takes a model that has learned nothing, and may change it.
CHECKS: list[Check] = []

ROWS = 600


def check_model(model: Any) -> None:
    """Raise AssertionError, naming the check, unless this untrained model conforms.

    >>> import streamcore as sc
    >>> check_model(sc.linear.LogisticRegression(bits=8))
    """
    for check in CHECKS if isinstance(model, Model) else ROW_CHECKS:
        if check.__name__ in getattr(model, "exempt_checks", ()):
            continue
        try:
            check(copy.deepcopy(model))
        except AssertionError as error:
            raise AssertionError(f"{check.__name__} fails for {model!r}: {error}") from error


def _check(check: Check) -> Check:
    CHECKS.append(check)
    return check


def _row_check(check: Check) -> Check:
    ROW_CHECKS.append(check)
    return _check(check)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise AssertionError(what)


def _has_classes(model: Any) -> bool:
    return hasattr(model, "predict_proba_one")


def _data(model: Any, rows: int = ROWS) -> tuple[NDArray[Any], NDArray[Any]]:
    """Counts, flags and amounts, all non-negative and with zeros, so that any model takes them."""
    random = np.random.default_rng(0)
    X = random.gamma(2, 0.5, (rows, 6)) * (random.random((rows, 6)) < 0.6)
    X[:, 5] = 1  # A constant column is ordinary.
    signal = X[:, 0] + X[:, 1] - X[:, 2] - X[:, 3] + random.normal(0, 0.2, rows)
    return X, signal > 0 if _has_classes(model) else np.abs(signal + 4)


def _dicts(X: NDArray[Any]) -> list[dict[Any, Any]]:
    return [dict(enumerate(row)) for row in X.tolist()]


def _taught(model: Any, rows: list[dict[Any, Any]], y: NDArray[Any]) -> Any:
    for x, label in zip(rows, y.tolist(), strict=True):
        model.learn_one(x, label)
    return model


def _outputs(model: Any, rows: list[dict[Any, Any]]) -> list[Any]:
    if isinstance(model, Model):
        return [model._outputs_one(x) for x in rows]
    return [
        (model.predict_proba_one if _has_classes(model) else model.predict_one)(x) for x in rows
    ]


def _is_sane(model: Any, x: dict[Any, Any]) -> bool:
    if not _has_classes(model):
        return bool(np.isfinite(_outputs(model, [x])[0]).all())
    shares = model.predict_proba_one(x).values()
    return math.isclose(sum(shares), 1) and min(shares) >= 0


def _refuses(action: Callable[..., object], *arguments: Any) -> bool:
    try:
        action(*arguments)
    except ValueError:
        return True
    return False


@_row_check
def predicts_before_learning(model: Any) -> None:
    _require(len(_outputs(model, [{0: 1.0}, {}])) == 2, "no prediction")


@_row_check
def predicting_changes_nothing(model: Any) -> None:
    X, y = _data(model)
    rows, quiet = _dicts(X), copy.deepcopy(model)
    for x, label in zip(rows, y.tolist(), strict=True):
        _outputs(model, [x | {99: 1.0}])
        model.learn_one(x, label)
    _require(_outputs(model, rows) == _outputs(_taught(quiet, rows, y), rows), "predictions differ")
    _require(not isinstance(model, Model) or model == quiet, "the state differs")


@_row_check
def features_may_appear_and_vanish(model: Any) -> None:
    X, y = _data(model)
    rows = [{k + i // 200: v for k, v in x.items() if v} for i, x in enumerate(_dicts(X))]
    _taught(model, rows, y)
    _require(all(_is_sane(model, x) for x in [rows[0], {}, {50: 1.0}]), "a prediction is not sane")


@_row_check
def a_pickled_copy_goes_on_alike(model: Any) -> None:
    X, y = _data(model)
    rows = _dicts(X)
    twin = pickle.loads(pickle.dumps(_taught(model, rows[:250], y[:250])))
    ours, its = (_outputs(_taught(each, rows[250:], y[250:]), rows) for each in (model, twin))
    _require(ours == its, "predictions differ")


@_check
def saving_and_resuming_equals_the_unbroken_run(model: Model) -> None:
    X, y = _data(model)
    unbroken = model.clone()
    unbroken.learn_many(X, y)
    with tempfile.TemporaryDirectory() as folder:
        for start, stop in (0, 0), (0, 1), (1, 37), (37, 411), (411, ROWS):
            model.learn_many(X[start:stop], y[start:stop])
            model.save(Path(folder, "model.sc"))
            model = load(Path(folder, "model.sc"))
    _require(model == unbroken, "the state differs")


@_check
def containers_change_nothing(model: Model) -> None:
    import pyarrow as pa

    X, y = _data(model)
    X[::7, 4] = math.nan
    by_array, by_list = model.clone(), model.clone()
    by_array.learn_many(X, y)
    by_list.learn_many(_dicts(X), y.tolist())
    _require(by_array == by_list == _taught(model.clone(), _dicts(X), y), "dicts differ")
    batch = by_array._outputs_many(X)
    _require(np.array_equal(batch, _outputs(by_array, _dicts(X))), "batch predictions differ")

    without_zeros = _taught(
        model.clone(), [{k: v for k, v in x.items() if v} for x in _dicts(X)], y
    )
    _require(np.array_equal(batch, without_zeros._outputs_many(X)), "an absent value is not a zero")

    frame = pa.table({"amount": X[:, 0], "kind": [f"k{int(v * 2)}" for v in X[:, 2]]})
    model.learn_many(frame, y)
    _require(model == _taught(model.clone(), frame.to_pylist(), y), "a frame differs from dicts")


@_check
def none_and_nan_both_mean_missing(model: Model) -> None:
    X, y = _data(model)
    with_none, with_nan = (
        [x | {0: gap} if i % 3 else x for i, x in enumerate(_dicts(X))] for gap in (None, math.nan)
    )
    _require(
        _taught(model.clone(), with_none, y) == _taught(model, with_nan, y), "the state differs"
    )
    _require(_is_sane(model, {0: math.nan, 1: None}), "a prediction is not sane")


@_check
def refused_and_weightless_rows_leave_no_trace(model: Model) -> None:
    X, y = _data(model)
    before = _taught(model, _dicts(X), y).copy()
    label = y[0].item()
    model.learn_one({0: 1.0, 77: 1.0}, label, 0.0)
    model.learn_many(X[:9], y[:9], np.zeros(9))
    if model.supervised:
        model.learn_one({0: 1.0}, None)
    _require(_refuses(model.learn_one, {78: 1.0, 0: math.inf}, label), "infinity is accepted")
    _require(_refuses(model.learn_many, [[1, 1], [1, -math.inf]], y[:2]), "infinity is accepted")
    for weight in -1, math.inf, math.nan:
        _require(_refuses(model.learn_one, {0: 1.0}, label, weight), f"weight {weight} is accepted")
        _require(_refuses(model.learn_many, X[:2], y[:2], [1, weight]), "a bad weight is accepted")
    _require(model == before, "the state differs")


@_check
def one_huge_value_does_not_ruin_the_model(model: Model) -> None:
    X, y = _data(model, 4000)

    def error(trained: Model) -> float:
        if isinstance(trained, Classifier):
            return float(np.mean(trained.predict_many(X[3000:]) != y[3000:]))
        outputs = trained._outputs_many(X[3000:])
        _require(np.isfinite(outputs).all(), "predictions are not finite")
        return float(np.std(outputs[:, 0] - y[3000:]) / np.std(y)) if trained.supervised else 0

    model.learn_many(X[:3000], y[:3000])
    for row, huge in (0, 1e300), (500, 1e15), (500, 1e300):
        spoiled, other = X[:3000].copy(), model.clone()
        spoiled[row, 0] = huge
        for x, label in zip(_dicts(spoiled), y.tolist(), strict=False):
            _refuses(other.learn_one, x, label)  # Refusing the row is as good as absorbing it.
        _require(error(other) <= error(model) + 0.06, f"{huge:g} in row {row} ruins it")


@_check
def labels_may_be_spelled_any_way(model: Model) -> None:
    if not isinstance(model, Classifier):
        return
    X, y = _data(model)
    model.learn_many(X, y)
    spellings: list[tuple[Any, Any]] = [
        (0, 1),
        (-1, 1),
        ("0", "1"),
        ("No", "YES"),
        ("false", "True"),
    ]
    for no, yes in spellings:
        other = _taught(model.clone(), _dicts(X), np.where(y, yes, no))
        same = np.array_equal(other.predict_proba_many(X), model.predict_proba_many(X))
        _require(same, f"{no}/{yes} gives other predictions")


@_check
def a_late_class_is_learned_or_refused(model: Model) -> None:
    if not isinstance(model, Classifier):
        return
    X, y = _data(model)
    model.learn_many(X, np.where(y, "cat", "ant"))
    if model.two_classes:
        _require(_refuses(model.learn_one, {0: 1.0}, "bee"), "a third label is accepted")
        return
    model.learn_many(X + 9, ["bee"] * ROWS)
    _require(model.classes == ["ant", "bee", "cat"], f"the classes are {model.classes}")
    _require(model.predict_proba_many(X + 9)[:, 1].mean() > 0.2, "the new class is not learned")
    _require(_is_sane(model, {0: 1.0}), "a prediction is not sane")


@_check
def a_damaged_file_is_refused_or_loads_unchanged(model: Model) -> None:
    X, y = _data(model, 60)
    model.learn_many(X, y)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.sc"))
        whole = path.read_bytes()
        for place in np.random.default_rng(0).integers(len(whole), size=20).tolist():
            flipped = bytes([whole[place] ^ 1 << place % 8])
            for damaged in whole[:place], whole[:place] + flipped + whole[place + 1 :]:
                path.write_bytes(damaged)
                try:
                    _require(load(path) == model, f"damage at byte {place} loads as another model")
                except ModelFileError:
                    continue


@_check
def replay_predicts_before_it_learns_whatever_the_threads(model: Model) -> None:
    if not model.supervised:
        return
    X, y = _data(model)
    with tempfile.TemporaryDirectory() as folder:
        log, scores = Path(folder, "log.libsvm"), Path(folder, "scores.csv")
        rows = [{k: v for k, v in x.items() if v} for x in _dicts(X)]
        lines = (" ".join(f"{k}:{v!r}" for k, v in x.items()) for x in rows)
        log.write_text("".join(f"{float(a)!r} {b}\n" for a, b in zip(y, lines, strict=True)))
        first, second = (
            replay(log, model=model.clone(), threads=n, predictions=scores) for n in (1, 3)
        )
        _require(first.model == second.model, "the thread count changes the model")
        written = np.loadtxt(scores, skiprows=1)
        late = replay(log, model=model.clone(), delay=25, flush=True)
    if isinstance(model, Classifier):
        model.adopt_labels([False, True])
    for x, label, score in zip(rows, y.tolist(), written, strict=True):
        expected = (
            model.predict_proba_one(x).get(True, 0)
            if isinstance(model, Classifier)
            else model.predict_one(x)
        )
        _require(score == expected, "replay's prediction is not the one made before learning")
        model.learn_one(x, label)
    if not model._learner.memo_size:  # With a memo, a learner also judges what it served.
        _require(late.model == model, "a delay changes what is learned, not only when")
