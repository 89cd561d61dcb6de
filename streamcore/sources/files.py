"""From paths and globs to sources."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamcore.errors import InputError, check_choice
from streamcore.schema.sample import Sample
from streamcore.sources.base import ReadOptions, Source
from streamcore.sources.remote import file_name, is_remote, remote_files
from streamcore.sources.stream import ByteStream

FORMATS = {
    "csv": (".csv", ".tsv", ".tab", ".psv"),
    "vw": (".vw",),
    "libsvm": (".libsvm", ".svm", ".svmlight"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "arff": (".arff",),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
}
_COMPRESSED = (".gz", ".zst", ".bz2", ".xz", ".zip")
# For stdin, and for names that say nothing.
_FIRST_LINES = {
    "parquet": rb"PAR1\x15",
    "arrow": rb"ARROW1\0",
    "jsonl": rb"\s*\{",
    "arff": rb"(?i)(\s*%.*)*+\s*@relation",
    "libsvm": rb"(\s*#.*)*+\s*[-+\d.eE]+([ \t]+(qid|\d+):[-+\d.eE]+)+[ \t]*(#|\r|\n|$)",
    "vw": rb"\s*(([-+\d.eE]+ +){1,3}[^\s|]* *| *)\|[^\s|]* ",
}


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def expand_paths(patterns: list[Any]) -> list[str]:
    """The files in the order given. Those of one glob or folder are sorted, day2 before day10."""
    paths = []
    for pattern in map(os.fspath, patterns):
        if is_remote(pattern):
            found = remote_files(pattern)
        elif Path(pattern).is_dir():
            below = (path for path in Path(pattern).rglob("*") if path.is_file())
            # Spark and friends leave _SUCCESS and .crc files beside the data.
            found = [
                str(path)
                for path in below
                if not any(part[0] in "._" for part in path.relative_to(pattern).parts)
            ]
        elif pattern == "-" or Path(pattern).exists():
            found = [pattern]
        elif {"*", "?", "["} & set(pattern):
            found = [p for p in glob.glob(pattern, recursive=True) if Path(p).is_file()]  # noqa: PTH207
        else:
            raise FileNotFoundError(2, "No such file", pattern)
        if not found:
            raise InputError(f"no file matches {pattern!r}")
        paths += sorted(found, key=_natural)
    return paths


def _natural(path: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))]


def open_file(path: str, options: ReadOptions) -> Source:
    suffixes = [s for s in Path(file_name(path).lower()).suffixes if s not in _COMPRESSED][-1:]
    by_name = next((name for name, known in FORMATS.items() if set(suffixes) & set(known)), None)
    chosen = {"tsv": "csv"}.get(options.format or "", options.format) or by_name
    if chosen in ("parquet", "arrow"):
        from streamcore.sources import arrow

        if path == "-":
            raise InputError(f"{chosen} cannot be read from stdin; save it to a file")
        return arrow.ParquetSource(path) if chosen == "parquet" else arrow.arrow_file_source(path)
    stream = ByteStream(path, options.encoding)
    try:
        return _text_source(stream, chosen, path, options)
    except BaseException:
        stream.close()
        raise


def _text_source(stream: ByteStream, chosen: str | None, path: str, options: ReadOptions) -> Source:
    start, complete = stream.head_lines(20)
    if complete and not start.strip():
        raise InputError(f"{stream.name} is empty")
    if chosen is None:
        chosen = next((k for k, first in _FIRST_LINES.items() if re.match(first, start)), "csv")
    check_choice("format", chosen, FORMATS)
    if chosen == "csv":
        from streamcore.sources.delimited import DelimitedSource

        return DelimitedSource(stream, options)
    if chosen in ("vw", "libsvm"):
        from streamcore.sources.text import SparseSource

        return SparseSource(stream, vw=chosen == "vw")
    if chosen == "jsonl":
        from streamcore.sources.jsonlines import JsonLinesSource

        return JsonLinesSource(stream)
    if chosen == "arff":
        from streamcore.sources.arff import ArffSource

        return ArffSource(stream)
    stream.close()
    return open_file(path, options._replace(format=chosen))


class Inputs:
    """The sources of one run. Each is opened when first needed, and closed once it is read."""

    def __init__(self, data: Any, options: ReadOptions) -> None:
        self.options, self._opened = options, dict[int, Source]()
        self._samples: dict[int, Sample] = {}
        many = isinstance(data, list | tuple) and bool(data) and all(map(is_path, data))
        if many or is_path(data):
            self.paths = expand_paths(list(data) if many else [data])
        else:
            from streamcore.sources.memory import memory_source

            self.paths, self._opened[0] = [], memory_source(data, options.label)
        self.count = len(self.paths) or 1

    def __getitem__(self, index: int) -> Source:
        if index not in self._opened:
            self._opened[index] = open_file(self.paths[index], self.options)
        return self._opened[index]

    def __iter__(self) -> Iterator[Source]:
        for index in range(self.count):
            yield self[index]
            self.release(index)

    def release(self, index: int) -> None:
        if index in self._opened:
            self._opened.pop(index).close()

    def sample(self, rows: int) -> Sample:
        """The first rows, across as many sources as that takes."""
        if rows in self._samples:
            return self._samples[rows]
        sample = Sample(0, {})
        for index in range(min(self.count, 200)):  # Each stays open, and handles are limited.
            if sample.rows < rows:
                sample = sample.then(self[index].sample(rows - sample.rows))
        return self._samples.setdefault(rows, sample)

    def close(self) -> None:
        for index in list(self._opened):
            self.release(index)
