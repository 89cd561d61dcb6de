"""The bytes of a file or of stdin: decompressed, as UTF-8, and with a head that can be re-read."""

import codecs
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from streamcore.errors import InputError
from streamcore.sources.remote import is_remote, open_remote, seekable

MAX_LINE_BYTES = 64 * 2**20

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_DECOMPRESSORS = {
    b"\x1f\x8b": "isal.igzip",
    b"\x28\xb5\x2f\xfd": _ZSTD,
    b"\xfd7zXZ\x00": "lzma",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
}


def open_bytes(path: str) -> tuple[Any, int | None]:
    """A local or remote file, or stdin, and its size unless it is a pipe."""
    if is_remote(path):
        return open_remote(path)
    # Not sys.stdin: a thread that is blocked on it would stop the interpreter from exiting.
    file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
    status = os.fstat(file.fileno())
    return file, status.st_size if stat.S_ISREG(status.st_mode) else None


class ByteStream:
    def __init__(self, path: str, encoding: str | None) -> None:
        self.name = "<stdin>" if path == "-" else path
        self._file, self.size = open_bytes(path)
        #: Reading ends at this position in the file.
        self.stop: int | None = None
        self.share_read: float | None = None
        self._held = bytearray()
        self._stream: Any = self._file
        self._text = None
        try:
            with self._explaining():
                self._stream = self._decompressed()
                if encoding is not None and codecs.lookup(encoding).name != "utf-8":
                    self._text = io.TextIOWrapper(self._stream, encoding, newline="")
            if self.head(3).startswith(codecs.BOM_UTF8):
                self.skip(3)
        except BaseException:
            self._file.close()
            raise

    def _decompressed(self) -> Any:
        start = self._file.peek(8)
        if start.startswith(b"PK\x03\x04"):
            import zipfile

            self._file = seekable(self._file)
            archive = zipfile.ZipFile(self._file)
            members = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if "[Content_Types].xml" in members:
                raise ValueError("it is a spreadsheet; save it as CSV")
            if len(members) != 1:
                raise ValueError(f"a zip must hold one file, but this one holds {len(members)}")
            return archive.open(members[0])
        for magic, module in _DECOMPRESSORS.items():
            if start.startswith(magic):
                return import_module(module).open(self._file)
        return self._file

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnicodeError as error:
            raise InputError(f"{self.name} does not fit its --encoding: {error}") from None
        except EOFError:
            raise InputError(f"{self.name} is cut short: its compressed data ends early") from None
        except Exception as error:  # Each decompressor has error types of its own.
            raise InputError(f"{self.name} cannot be read: {error}") from None

    def _hold_more(self) -> bool:
        with self._explaining():
            more = self._text.read(1 << 18).encode() if self._text else self._stream.read1(1 << 18)
        self._held += more
        self._note_position()
        return bool(more)

    def head(self, size: int) -> bytes:
        """The next `size` bytes, or all that are left, without using them up."""
        while len(self._held) < size and self._hold_more():
            pass
        return bytes(self._held[:size])

    def head_lines(self, lines: int) -> tuple[bytes, bool]:
        """At least that many lines unless they are too long, and whether that is the whole rest."""
        counted = found = 0
        while len(self._held) <= MAX_LINE_BYTES:
            found += self._held.count(b"\n", counted) or self._held.count(b"\r", counted)
            counted = len(self._held)
            if found > lines:
                break
            if not self._hold_more():
                return bytes(self._held), True
        return bytes(self._held), False

    def skip(self, size: int) -> None:
        del self._held[:size]

    def put_back(self, text: bytes | memoryview) -> None:
        self._held[:0] = text

    def read_into(self, room: memoryview) -> int:
        """Some bytes, and none only at the end. A pipe gives what it has, without waiting."""
        if self._text is not None and not self._held:
            self._hold_more()
        if self._held or self._text is not None:
            size = min(len(room), len(self._held))
            room[:size] = self._held[:size]
            self.skip(size)
            return size
        if self.stop is not None:
            room = room[: max(self.stop - self._file.tell(), 0)]
        with self._explaining():
            plain = self._stream is self._file
            size = (self._stream.readinto1 if plain else self._stream.readinto)(room)
        self._note_position()
        return int(size)

    @property
    def position(self) -> int | None:
        """Of the next byte in the file, or None if reading cannot jump to positions."""
        plain = self._stream is self._file and self._text is None
        if not (plain and self.size and self._file.seekable()):
            return None
        return int(self._file.tell()) - len(self._held)

    def read_at(self, position: int, size: int) -> bytes:
        """Bytes from anywhere in the file. Reading then goes on where it was."""
        with self._explaining():
            before = self._file.tell()
            self._file.seek(position)
            found: bytes = self._file.read(size)
            self._file.seek(before)
        return found

    def narrow(self, start: int, stop: int) -> None:
        self._file.seek(start)
        self._held, self.stop = bytearray(), stop

    def _note_position(self) -> None:
        # Here, because asking from another thread would wait for a read in progress.
        if self.size:
            self.share_read = self._file.tell() / self.size

    def close(self) -> None:
        if self.size is not None:  # Closing a pipe would wait for a thread that is blocked on it.
            self._file.close()
