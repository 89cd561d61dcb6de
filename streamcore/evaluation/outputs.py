"""The files that a run writes beside the model: predictions, and rejected rows."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow, Batch
from streamcore.evaluation.options import Options
from streamcore.models.base import Classifier, Model
from streamcore.sources.pipeline import row_error, row_place
from streamcore.sources.remote import is_remote
from streamcore.storage.atomic import replacing


def check_outputs(outputs: dict[str, Any], inputs: Iterable[Any]) -> None:
    """Refuse, before any work is done, paths that cannot be written or would destroy a file."""
    taken = {Path(path).resolve(): "an input" for path in inputs if path != "-"}
    for option, path in outputs.items():
        if path is None or path == "-" or Path(path).is_char_device():
            continue
        if is_remote(path):
            raise ValueError(f"{option} needs a local file; only logs may be remote")
        target = Path(path).resolve()
        if target in taken:
            raise ValueError(f"{option} would overwrite {path}, which is {taken[target]}")
        if target.is_dir():
            raise ValueError(f"{option} needs a file's name, but {path} is a folder")
        if not os.access(target.parent, os.W_OK):
            raise ValueError(f"{option}: the folder of {path} does not exist or is read-only")
        taken[target] = f"also {option}"


def output_stream(path: Any, cleanup: ExitStack) -> BinaryIO:
    """A file that appears if `cleanup` exits without an error, or stdout for "-"."""
    return sys.stdout.buffer if path == "-" else cleanup.enter_context(replacing(path))


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def csv_lines(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    safe = ([spreadsheet_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(safe)
    return text.getvalue().encode(errors="backslashreplace")


def names_classes(model: Model) -> bool:
    """Whether a prediction is a class with its probability, and not one number."""
    return isinstance(model, Classifier) and len(model.classes) != 2


def served(model: Model, outputs: NDArray[np.float64], by_label: bool) -> NDArray[np.float64]:
    """One row of numbers per prediction: a value, or a class's number and its probability."""
    if by_label:
        return np.column_stack([outputs.argmax(axis=1), outputs.max(axis=1)])
    if isinstance(model, Classifier):
        return outputs[:, model._class_order()[-1] if len(model.classes) == 2 else 1, None].copy()
    return outputs[:, :1].copy()


class PredictionWriter:
    """One line per row. A row without a prediction, such as a rejected one, has an empty cell."""

    def __init__(self, stream: BinaryIO, model: Model) -> None:
        self._stream, self._model = stream, model
        self.by_label = names_classes(model)
        stream.write(b"prediction,probability\n" if self.by_label else b"prediction\n")

    def write(self, rows: NDArray[np.float64]) -> None:
        """`rows` come from `served`, with NaN for no prediction."""
        if self.by_label:
            labels = self._model._labels or []
            cells = ((labels[int(k)], p) if p > 0 else ("", "") for k, p in rows.tolist())
            self._stream.write(csv_lines(cells))
        elif len(rows):
            from orjson import OPT_SERIALIZE_NUMPY, dumps

            # The shortest text that reads back exactly, twenty times faster than repr().
            numbers = dumps(np.ascontiguousarray(rows[:, 0]), option=OPT_SERIALIZE_NUMPY)
            if b"n" in numbers:
                numbers = numbers.replace(b"null", b'""')
            self._stream.write(numbers[1:-1].replace(b",", b"\n") + b"\n")


class Rejects:
    """Stops at a bad row, or skips it: the first few with a notice, and all into --rejects."""

    NOTICES = 3

    def __init__(self, options: Options, cleanup: ExitStack, notify: Callable[[str], None]) -> None:
        self._stream = None if options.rejects is None else output_stream(options.rejects, cleanup)
        self._skips, self._notify, self.count = options.on_bad_row == "skip", notify, 0
        if self._stream is not None:
            self._stream.write(b"place,column,reason,row\n")

    def stops(self, error: BadRow) -> bool:
        return not (self._skips and error.skippable)

    def refuse(self, batch: Batch, row: int, error: BadRow) -> None:
        if self.stops(error):
            raise row_error(batch, row, error)
        self.skip(row_place(batch, row), error)

    def skip(self, place: str, error: BadRow) -> None:
        self.count += 1
        if self.count <= self.NOTICES:
            self._notify(f"skipped {place}: {error}")
        if self._stream is not None:
            self._stream.write(csv_lines([(place, error.column or "", error.cause, error.text)]))


class Outputs(NamedTuple):
    """Where predictions, bad rows and notices go."""

    write: Callable[[NDArray[np.float64]], None]
    rejects: Rejects
    notify: Callable[[str], None]
