"""The methods of every model, written once over the compiled learner contract."""

import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from _streamcore.core.learner import Learner
from _streamcore.model import ModelCore, code_tokens
from _streamcore.reading.encoder import Kind
from _streamcore.reading.records import RecordReader
from streamcore.errors import InputError
from streamcore.models.batches import NamedColumns, is_frame, is_records, matrix_batch, row_weights
from streamcore.models.labels import (
    Classes,
    Label,
    label_number,
    label_tokens,
    plain_label,
    sort_key,
)
from streamcore.schema.columns import NumberStyle, Schema
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.storage.state import Persistent

# Python gets control back this often during a batch call, so that Ctrl-C works.
ROWS_BETWEEN_SIGNALS = 8192


class Model(Persistent, ModelCore):
    """A compiled learner behind one vocabulary. A subclass only builds its learner.

    In a dict, numbers are values and strings are categories. A model that has been replayed on a
    table carries that table's `schema` instead, and reads raw values exactly as the replay did.
    """

    #: How replay hands this model a table's numbers.
    number_style: ClassVar[NumberStyle] = "raw"
    #: Whether the model learns from labels at all.
    supervised: ClassVar[bool] = True
    #: The conformance checks that do not apply to this kind of model, with the reasons.
    exempt_checks: ClassVar[dict[str, str]] = {}

    schema: Schema | None = None
    #: What `replay` needs in order to resume: settings, metrics, position and pending rows.
    history: Any = None
    # How `learn_many` has known columns in this process. Scoring by the other way finds no weights.
    _keyed_by: frozenset[str] = frozenset()

    def __init__(self, learner: Learner) -> None:
        self._use(learner)
        self.bind()

    def bind(self) -> None:
        stored = self.facts.get("schema")
        self.schema = None if stored is None else Schema.from_json(stored)
        self._forget_readers()
        if self.schema is not None and self._learner.reads_names:
            for column in self.schema.features:
                self._learner.meet_field(column.name, self.schema.field(column.name))

    def use_threads(self, count: int | None) -> None:
        """For models that work on several threads: how many, or None for one per core."""

    def adopt_schema(self, schema: Schema) -> None:
        self.facts["schema"] = schema.to_json()
        self.bind()

    def learn_many(self, X: Any, y: Any = None, weights: Any = None) -> None:
        """The same as `learn_one` on each row in order.

        X is an array, a SciPy sparse matrix, a pandas, polars or Arrow frame, or a list of dicts.
        Values, labels and weights are checked before any row is learned. If the learner itself
        refuses a row, as when its arithmetic overflows, the rows before that one stay learned.
        """
        with self._writing():
            if isinstance(batches := self._batches(X), NamedColumns):
                rows = len(batches.values)
            else:  # Reading them is what checks them.
                rows = sum(map(len, batches := list(batches)))
            self._keyed_by |= _key_kinds(X)
            weights = row_weights(weights, rows)
            labels = self._label_codes(_label_array(y, rows, self.supervised), weights)
            start = 0
            for batch in batches:
                self._run_batch(batch, start, labels[start:], weights[start:], None)
                start += len(batch)

    def merge(self, other: Self, ancestor: Self | None = None) -> None:
        """Take in what `other` has learned from other rows; see docs/scaling.md.

        ancestor: what both were copied from, if it had learned anything. That counts once.
        """
        from streamcore.scaling.merging import merge

        check_settled(other)
        merge(self, other, ancestor)

    def _outputs_many(self, X: Any) -> NDArray[np.float64]:
        with self._reading():
            if self.schema is None and self._keyed_by and not self._keyed_by & _key_kinds(X):
                (kind,) = self._keyed_by
                raise InputError(f"this model has learned columns by {kind}, but X's are not")
            parts, start = [np.zeros((0, self._width()))], 0
            for batch in self._batches(X):
                parts.append(np.zeros((len(batch), self._width())))
                no_labels = np.broadcast_to(math.nan, len(batch))
                self._run_batch(batch, start, no_labels, row_weights(None, len(batch)), parts[-1])
                start += len(batch)
        return parts[-1] if len(parts) <= 2 else np.concatenate(parts)

    def _run_batch(
        self,
        batch: Batch,
        first_row: int,
        labels: NDArray[np.float64],
        weights: NDArray[np.float64],
        out: NDArray[np.float64] | None,
    ) -> None:
        self._meet_fields(batch)
        try:
            for start in range(0, len(batch), ROWS_BETWEEN_SIGNALS):
                stop = min(start + ROWS_BETWEEN_SIGNALS, len(batch))
                self._run(batch, labels, weights, out, start, stop)
        except BadRow as error:
            raise InputError(f"X, row {first_row + error.row}: {error}") from None

    def _batches(self, X: Any) -> Iterable[Batch]:
        if not is_frame(X) and not is_records(X):
            if self.schema is None:
                return [matrix_batch(X)]
            if self.schema.has_header:
                raise InputError("this model reads named columns: pass a frame or dicts")
            X = [dict(enumerate(row)) for row in np.asarray(X, object).tolist()]
        from streamcore.sources.memory import feature_batches

        return feature_batches(X, self._plan())

    def _plan(self) -> Plan:
        offset = None if self.history is None else self.history.settings.get("offset")
        facts = [] if offset is None else [ColumnPlan(offset, Kind.OFFSET)]
        return Plan(self.schema, facts, announces=self._learner.reads_names)

    def _record_reader(self) -> RecordReader:
        return self._plan().record_reader()

    def _label_code(self, label: Any, weight: float) -> float:
        return label_number(label) if self.supervised else 0.0

    def _label_codes(self, labels: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[Any]:
        if labels.dtype.kind in "biuf" and not np.isinf(labels).any():
            return np.ascontiguousarray(labels, np.float64)
        return np.array([_coded(row, self._label_code, y, 1.0) for row, y in enumerate(labels)])

    @contextmanager
    def _holding(self, writing: bool) -> Iterator[None]:
        self._enter(writing)
        try:
            yield
        finally:
            self._leave(writing)

    def _reading(self) -> AbstractContextManager[None]:
        return self._holding(False)

    def _writing(self) -> AbstractContextManager[None]:
        return self._holding(True)

    def __getstate__(self) -> Any:
        return self.snapshot(), self.history

    def __setstate__(self, state: Any) -> None:
        snapshot, self.history = state
        self.restore(snapshot)


class Regressor(Model):
    """A model of a number."""

    def predict_many(self, X: Any) -> NDArray[np.float64]:
        return self._outputs_many(X)[:, 0]


class Classifier(Model):
    """A model of classes. Labels are numbers, bools or strings, in any letter case."""

    #: Whether a third label is an error. Otherwise new classes may arrive at any time.
    two_classes: ClassVar[bool] = False

    predict_proba_one = ModelCore._predict_proba_one

    def bind(self) -> None:
        super().bind()
        self._classes = Classes(self.facts.get("labels", ()), self.two_classes)
        self._labels, self._codes = self._classes.shown(), {}
        self._negatives_kept = self.facts.get("negatives kept", 1.0)

    def adopt_labels(self, labels: list[Label], positive_last: bool = False) -> None:
        """Number the classes before learning. `positive_last` keeps this order in `classes`."""
        self.facts["labels"] = labels
        if positive_last and labels != sorted(labels, key=sort_key):
            self.facts["positive last"] = True
        self.bind()

    def adopt_sampling(self, negatives_kept: float) -> None:
        """The rows to learn have only this share of all negatives; predictions allow for that."""
        self.facts["negatives kept"] = negatives_kept
        self.bind()

    @property
    def classes(self) -> list[Label]:
        """The labels, sorted; of two, the positive one is last."""
        labels = self._classes.shown()
        return [labels[number] for number in self._class_order()]

    def predict_proba_many(self, X: Any) -> NDArray[np.float64]:
        """One row per row of X, and one column per label in `classes`."""
        outputs, order = self._outputs_many(X), self._class_order()
        return outputs if order == list(range(outputs.shape[1])) else outputs[:, order]

    def predict_many(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row."""
        outputs, labels = self._outputs_many(X), self._classes.shown()
        if not labels or not self._learner.outputs:
            return np.full(len(outputs), None)
        mixed = len({isinstance(label, str) for label in labels}) > 1
        choices = np.array(labels, object if mixed else None)
        return np.asarray(choices[outputs[:, : len(labels)].argmax(axis=1)])

    def _class_order(self) -> list[int]:
        labels = self._classes.shown()
        if self.facts.get("positive last"):
            return list(range(len(labels)))
        return sorted(range(len(labels)), key=lambda number: sort_key(labels[number]))

    def _label_code(self, label: Any, weight: float) -> float:
        if (plain := plain_label(label)) is None:
            return math.nan
        code = self._classes.number(plain, add=weight > 0)
        if not math.isnan(code):
            self._codes[label] = code
            self._keep_classes(self._classes)
        return code

    def _label_codes(self, labels: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[Any]:
        # New classes are numbered on a copy, so that a refused batch leaves no trace.
        classes = Classes(self._classes.labels, self.two_classes)

        def code(label: Any) -> float:
            plain = plain_label(label)
            return math.nan if plain is None else classes.number(plain)

        codes = np.empty(len(labels))
        code_tokens(label_tokens(labels), weights, codes, lambda at: _coded(at, code, labels[at]))
        self._keep_classes(classes)
        return codes

    def _keep_classes(self, classes: Classes) -> None:
        self._classes, self._labels = classes, classes.shown()
        if any(label is not None for label in classes.labels):
            self.facts["labels"] = list(classes.labels)


def check_settled(other: Any) -> None:
    """Before `other` is merged into a model, which keeps only its own history."""
    if getattr(other, "history", None) is not None and (rows := other.history.tally()["pending"]):
        raise ValueError(
            f"the other model has {rows:,} rows that wait for labels, which a merge would lose; "
            "resume it with later logs, or with flush=True, first"
        )


def _key_kinds(X: Any) -> frozenset[str]:
    if is_records(X):
        return frozenset(("name", "position"))
    names = getattr(X, "columns", ()) if is_frame(X) else [0]
    return frozenset("position" if isinstance(n, int | np.integer) else "name" for n in names)


def _coded(row: int, code: Any, *arguments: Any) -> float:
    try:
        return float(code(*arguments))
    except BadRow as error:
        raise InputError(f"y, row {row}: {error}") from None


def _label_array(y: Any, rows: int, supervised: bool) -> NDArray[Any]:
    if not supervised:
        return np.zeros(rows)
    if y is None:
        raise InputError("y is missing: this model learns from labels")
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        labels = np.asarray(y, object)  # NumPy would turn a NaN among strings into "nan".
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"expected {rows:,} labels, one per row, but got shape {labels.shape}")
    return labels.reshape(rows)
