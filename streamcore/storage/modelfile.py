"""The model file: a zip of one JSON manifest and .npy arrays. docs/model-file.md describes it."""

import json
import math
import mmap
import os
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.state import aligned_zeros
from _streamcore.serving.pages import paged_zeros
from streamcore.errors import ModelFileError
from streamcore.storage.atomic import replacing
from streamcore.storage.parameters import describe, rebuild
from streamcore.storage.state import Persistent, Snapshot, adopt_state, live_state

FORMAT_VERSION = 1
HASH_NAME = "folded-multiply"
MANIFEST = "manifest.json"
# Smaller arrays are stored whole: a second member would cost more than their zeros.
SPARSE_FROM_BYTES = 1024


def write(path: str | os.PathLike[str], owner: Persistent) -> None:
    with replacing(path, durable=True) as stream:
        write_to(stream, owner)


def write_to(stream: BinaryIO, owner: Persistent) -> None:
    parts = {"object": owner}
    if isinstance(history := getattr(owner, "history", None), Persistent):
        parts["history"] = history
    manifest: dict[str, Any] = {
        "format": "streamcore",
        "version": FORMAT_VERSION,
        "hash": HASH_NAME,
    }
    manifest |= {folder: describe(part) for folder, part in parts.items()}
    with zipfile.ZipFile(stream, "w") as archive:
        for folder, part in parts.items():
            manifest[folder] |= _write_state(archive, folder, part)
        # A bare ZipInfo has a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest), zipfile.ZIP_DEFLATED)


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as a model file does, however damaged its rest."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        start = stream.read(37)
    return start.startswith(b"PK") and start.endswith(b"object/")


def load(path: str | os.PathLike[str]) -> Any:
    """Read back what `save` wrote. A damaged file raises `ModelFileError`."""
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                return _read(archive)
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from None
        except Exception as error:  # Damage surfaces as a dozen types from zipfile, json and NumPy.
            raise ModelFileError(f"{path} is not a whole streamcore model: {error}") from error


def _read(archive: zipfile.ZipFile) -> Any:
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"the file has format version {manifest['version']}, but this streamcore reads up to "
            f"{FORMAT_VERSION}; upgrade streamcore-ml"
        )
    if (manifest["format"], manifest["hash"]) != ("streamcore", HASH_NAME):
        raise ValueError("unknown format or hash")
    owner = _read_part(archive, "object", manifest["object"])
    if "history" in manifest:
        owner.history = _read_part(archive, "history", manifest["history"])
    return owner


def _read_part(archive: zipfile.ZipFile, folder: str, listing: dict[str, Any]) -> Any:
    part = rebuild(listing)
    adopt_state(part, _read_state(archive, folder, listing))
    return part


def _write_state(archive: zipfile.ZipFile, folder: str, owner: Persistent) -> dict[str, Any]:
    def add(name: str, array: NDArray[Any]) -> None:
        entry = zipfile.ZipInfo(f"{folder}/{name}.npy")
        entry.compress_type = (
            zipfile.ZIP_DEFLATED if array.nbytes < packed_up_to else zipfile.ZIP_STORED
        )
        with archive.open(entry, "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)

    state, packed_up_to = live_state(owner), owner._packed_up_to()
    layout = {}
    for name, array in state.arrays.items():
        sparse = array.nbytes >= SPARSE_FROM_BYTES
        layout[name] = {"shape": array.shape, "sparse": sparse}
        if sparse:
            touched = touched_rows(array)
            add(f"{name}.rows", _pack_rows(touched))
            array = np.compress(touched, array, axis=0)
        if SPARSE_FROM_BYTES <= array.nbytes < packed_up_to and array.dtype.kind in "fiu":
            layout[name]["planes"], array = array.dtype.str, _byte_planes(array)
        add(name, array)
    return {"arrays": layout, "facts": state.facts} | ({"packed": True} if packed_up_to else {})


def _read_state(archive: zipfile.ZipFile, folder: str, listing: dict[str, Any]) -> Snapshot:
    def member(name: str) -> NDArray[Any]:
        with archive.open(f"{folder}/{name}.npy") as stream:
            array: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
            # The checksum is compared only once the member has been read to its end.
            if stream.read(1):
                raise ValueError(f"array {name!r} is longer than its header says")
        return array

    arrays = {}
    for name, layout in listing["arrays"].items():
        stored = member(name)
        shape = tuple(layout["shape"])
        if "planes" in layout:
            stored = np.ascontiguousarray(stored.T).view(layout["planes"]).reshape(-1, *shape[1:])
        scattered = (
            listing.get("packed")
            and layout["sparse"]
            and len(stored) * mmap.PAGESIZE < (math.prod(shape) * stored.itemsize)
        )
        array = arrays[name] = (paged_zeros if scattered else aligned_zeros)(shape, stored.dtype)
        rows = _unpack_rows(member(f"{name}.rows"), len(array)) if layout["sparse"] else ...
        array[rows] = stored
    return Snapshot(arrays, listing["facts"])


def _byte_planes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Every row's first byte, then every row's second, and so on, which deflates far better."""
    return np.ascontiguousarray(array.reshape(len(array), -1).view(np.uint8).T)


def touched_rows(array: NDArray[Any]) -> NDArray[np.bool_]:
    """The rows with any bit set. Bits, not values, so that -0.0 survives."""
    row_bytes = array.nbytes // len(array)
    words = array.reshape(-1).view(f"u{math.gcd(row_bytes, 8)}")
    flags = (words != 0).reshape(len(array), -1)
    if flags.shape[1] in (1, 2, 4, 8):  # NumPy reduces short rows ten times slower than this.
        return np.asarray(flags.view(f"u{flags.shape[1]}")[:, 0] != 0)
    return np.asarray(flags.any(axis=1))


def _pack_rows(touched: NDArray[np.bool_]) -> NDArray[Any]:
    """Row numbers or a bitmap, whichever is smaller."""
    if np.count_nonzero(touched) * 32 < len(touched) <= 2**32:
        return np.flatnonzero(touched).astype(np.uint32)
    return np.packbits(touched)


def _unpack_rows(packed: NDArray[Any], length: int) -> NDArray[Any]:
    if packed.dtype == np.uint8:
        return np.flatnonzero(np.unpackbits(packed, count=length))
    return packed
