"""A damaged model file is refused, or else gives an object that is safe to use.

Random bytes would only ever fail a checksum. So an input is a choice of a good file and a list of
edits to its arrays and its manifest, which are then packed into a well-formed zip.
"""

import io
import json
import math
import struct
import traceback
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import streamcore as sc
from bench import formats
from bench.subjects import steps, subjects
from streamcore.storage.modelfile import MANIFEST

#: How, which array or JSON value, where in the array, which odd value, and a value of any bits.
EDIT = struct.Struct("<BBHB8s")
MOST_EDITS = 4
SMALL = {"bits": 5, "n_trees": 2, "n_models": 2, "grace_period": 20, "tie_threshold": 0.5}
SMALL |= {"window": 200, "budget": 16, "check_period": 50}
INTEGERS = [0, 1, -1, 2, -2, 3, 63, 64, 255, 300, 2**31 - 1, -(2**31), 2**32, 2**63 - 1, -(2**63)]
FLOATS = [0.0, 1.0, -1.0, 0.5, 1e-320, 1e9, 1e19, 1e308, -1e308, math.inf, -math.inf, math.nan]
JSON_VALUES = [*INTEGERS, *FLOATS, None, True, False, "", "x", [], [0], [0, 1, 2], [[]], {}]
LOG = formats.records(230)
REPLAYS: list[dict[str, Any]] = [
    {"time": "ts", "label_time": "sold_at", "window": "5m", "cross": "site:tags", "bits": 5},
    {"label": "label", "delay": 7, "monitor": True, "bits": 5},
    {"label": "site", "model": "hoeffding-tree", "set": {"grace_period": 20, "tie_threshold": 0.5}},
    {"label": "label", "model": "multinomial-nb"},
]


def good_objects() -> Iterator[Any]:
    for _, make in subjects(**SMALL):
        subject = make()
        for step in steps(subject, 400).values():
            result = step()
        yield getattr(result, "player", subject)
    for options in REPLAYS:
        yield sc.replay(LOG[:200], **options).model


def uses(loaded: Any) -> Iterator[Callable[[], object]]:
    if getattr(loaded, "history", None) is not None:
        yield partial(loaded.predict_many, LOG[:5])
        yield partial(sc.replay, LOG[200:], resume=loaded, flush=True)
    else:
        yield from steps(loaded, 20).values()
    if isinstance(loaded, sc.convex.Player):
        yield lambda: loaded.update(loaded.play(), np.ones(loaded.domain.dimension))
    for name in dir(type(loaded)):
        if not name.startswith("_"):
            yield partial(getattr, loaded, name)  # Properties read the state too.
    yield lambda: loaded.to_text()


def attempt(action: Callable[[], Any]) -> Any:
    """Errors are fine, but not those of Cython's checks: a normal build has none, and goes on."""
    try:
        return action()
    except Exception as error:
        cause = error.__cause__ or error
        last = traceback.extract_tb(cause.__traceback__)[-1].filename
        if isinstance(cause, IndexError | SystemError) and last.endswith((".pyx", ".pxd")):
            raise
        return None


def json_places(node: Any) -> Iterator[tuple[Any, Any]]:
    """Every value's container and key, apart from the arrays' layout."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            if key != "arrays":
                yield node, key
                yield from json_places(node[key])


def edit_cell(array: Any, how: int, where: int, odd: int, bits: bytes) -> None:
    while array.dtype.names:
        where, field = divmod(where, len(array.dtype.names))
        array = array[array.dtype.names[field]]
    if array.size:
        cells, at = array.flat, where % array.size
        odd_values = FLOATS if array.dtype.kind == "f" else INTEGERS
        cells[at] = [
            np.array(odd_values[odd % len(odd_values)]),
            np.array(cells[at]).astype(float if array.dtype.kind == "f" else int) + odd % 5 - 2,
            np.array(cells[odd % array.size]),
            np.frombuffer(bits, array.dtype, 1).reshape(()),
        ][how].astype(array.dtype)


class Loader:
    words = (b"\xff" * 8,)

    def __init__(self, scratch: Path) -> None:
        self.path, self.files = scratch / "input.sc", []
        for good in good_objects():
            good.save(self.path)
            with zipfile.ZipFile(self.path) as archive:
                self.files.append({name: archive.read(name) for name in archive.namelist()})

    def seeds(self) -> Iterator[bytes]:
        return (bytes([number]) + bytes(EDIT.size) for number in range(len(self.files)))

    def __call__(self, data: bytes) -> None:
        if not data:
            return
        members = dict(self.files[data[0] % len(self.files)])
        manifest = json.loads(members.pop(MANIFEST))
        edits = min((len(data) - 1) // EDIT.size, MOST_EDITS)
        for edit in EDIT.iter_unpack(data[1 : 1 + edits * EDIT.size]):
            self.apply(members, manifest, *edit)
        with zipfile.ZipFile(self.path, "w") as archive:
            for name, content in (members | {MANIFEST: json.dumps(manifest)}).items():
                archive.writestr(name, content)
        if (loaded := attempt(partial(sc.load, self.path))) is not None:
            for use in attempt(lambda: list(uses(loaded))) or ():
                attempt(use)

    @staticmethod
    def apply(
        members: dict[str, bytes],
        manifest: Any,
        how: int,
        which: int,
        where: int,
        odd: int,
        bits: bytes,
    ) -> None:
        how %= 6
        if how == 5:
            places = list(json_places(manifest))
            container, key = places[where % len(places)]
            container[key] = json.loads(json.dumps(JSON_VALUES[odd % len(JSON_VALUES)]))
            return
        name = list(members)[which % len(members)]
        array = np.load(io.BytesIO(members[name]))
        if how < 4:
            edit_cell(array, how, where, odd, bits)
        elif array.ndim:
            shape, axis = list(array.shape), where % array.ndim
            shape[axis] = [0, 1, max(shape[axis] - 1, 0), shape[axis] + 1, 2 * shape[axis]][odd % 5]
            folder, _, path = name.removesuffix(".npy").partition("/")
            # An earlier edit may have replaced the listing, and row numbers have none.
            if layout := attempt(lambda: manifest[folder]["arrays"][path]):
                layout["shape"][axis] = shape[axis]
                if layout["sparse"]:
                    shape[0] = len(array)
            array = np.resize(array, shape)
        np.save(stream := io.BytesIO(), array)
        members[name] = stream.getvalue()
