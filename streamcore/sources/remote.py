"""Paths such as s3://bucket/day1.parquet or https://host/log.csv, through fsspec."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

from streamcore.errors import InputError

BUFFER_BYTES = 1 << 16


def is_remote(path: Any) -> bool:
    return re.match(r"(\w+::)*[a-zA-Z][\w+]+://", str(path)) is not None


def file_name(path: str) -> str:
    """The last part of a path. A URL's query, which may hold a token, is no part of it."""
    return PurePosixPath(path.partition("?")[0]).name if is_remote(path) else Path(path).name


@contextmanager
def _explaining(url: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{url} needs a package that is missing ({error}); "
            "install the extra streamcore-ml[remote], and s3fs, gcsfs or adlfs for those stores"
        ) from None
    except FileNotFoundError as error:
        if error.__cause__ is None or getattr(error.__cause__, "status", None) == 404:
            raise FileNotFoundError(2, "No such file", url) from None
        raise InputError(f"{url} cannot be read: {error.__cause__}") from None
    except Exception as error:  # Each store has error types of its own.
        raise InputError(f"{url} cannot be read: {error}") from None


def _file_system(url: str) -> tuple[Any, str]:
    files, path = import_module("fsspec.core").url_to_fs(url)
    return files, path


def remote_files(url: str) -> list[str]:
    """The files that a URL names: itself, those that match it, or those below it."""
    with _explaining(url):
        files, path = _file_system(url)
        # To fsspec, every web page is a folder of its links.
        on_web = "http" in files.protocol
        if "*" in path or (not on_web and {"?", "["} & set(path)):
            found = [
                p for p, info in files.glob(path, detail=True).items() if info["type"] == "file"
            ]
        elif on_web or files.info(path)["type"] != "directory":
            return [url]
        else:
            found = [p for p in files.find(path) if not re.search(r"/[._]", p[len(path) - 1 :])]
        if on_web:
            return found
        # The paths lack the host, any credentials, and the other links of a chain.
        within = rf"(?<=/){re.escape(path.strip('/'))}/?(?=$|::)"
        if (place := re.search(within, url)) is None:
            return [files.unstrip_protocol(each) for each in found]
        return [url[: place.start()] + each.lstrip("/") + url[place.end() :] for each in found]


class _RemoteFile(io.RawIOBase):
    """An fsspec file with a position of its own, and with errors that name it."""

    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
        self._file: Any = None
        with _explaining(url):
            files, path = _file_system(url)
            self._files = files  # Some close their files when they are collected.
            self._file = files.open(path, "rb")
            self.size: int | None = self._file.size
            self._seeks = "http" not in files.protocol or self._serves_ranges(files, path)
            if not self._seeks:
                self._file.close()
                self._file = files.open(path, "rb", block_size=0)

    def _serves_ranges(self, files: Any, path: str) -> bool:
        try:
            with files.open(path, "rb", cache_type="none", size=self.size) as probe:
                probe.seek(1)
                return len(probe.read(1)) == 1
        except ValueError:
            return False

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seeks

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self.size or 0)[whence]
        return self._position

    def readinto(self, room: Any) -> int:
        with _explaining(self._url):
            if self._seeks:
                self._file.seek(self._position)
            data = self._file.read(len(room))
        room[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()


def open_remote(url: str) -> tuple[Any, int | None]:
    """A buffered binary file, and its size if that is known."""
    raw = _RemoteFile(url)
    return io.BufferedReader(raw, BUFFER_BYTES), raw.size


def seekable(file: Any) -> Any:
    """The file, or a temporary copy if it can only be read from start to end."""
    if file.seekable():
        return file
    import shutil
    import tempfile

    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with file:
        shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy
