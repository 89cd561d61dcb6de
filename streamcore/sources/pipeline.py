"""Reading beside learning. Batches come out in the source's order, whatever the threads do."""

import threading
from collections.abc import Callable, Generator

from _streamcore.core.batch import BadRow, Batch
from _streamcore.core.threads import core_count
from streamcore.errors import InputError
from streamcore.schema.plan import Plan
from streamcore.sources.base import Parser, Source
from streamcore.sources.text import RowTooLong

# One learner cannot keep up with more readers than this.
MOST_THREADS_BY_DEFAULT = 4


def default_threads() -> int:
    return min(core_count(), MOST_THREADS_BY_DEFAULT)


def row_place(batch: Batch, row: int) -> str:
    return str(batch.source.place(batch.first_line + int(batch.info["line"][row])))


def row_error(batch: Batch, row: int, error: BadRow) -> InputError:
    return InputError(f"{row_place(batch, row)}{':' if error.column is None else ','} {error}")


def read_batches(
    source: Source,
    plan: Plan,
    threads: int | None = None,
    spare: list[Batch] | None = None,
    preparer: Callable[[], Callable[[Batch], None] | None] | None = None,
) -> Generator[Batch, None, None]:
    """`threads` counts the caller's. With `spare`, a batch is reused once the next is asked for.

    `preparer` is a learner's.
    """
    threads = (threads or default_threads()) if source.threaded else 1
    plain_parser = source.parsers(plan)

    def new_parser() -> Parser:
        prepare = preparer() if preparer is not None and threads > 1 else None
        return plain_parser() if prepare is None else _Preparing(plain_parser(), prepare, source)

    pipeline = _Pipeline(new_parser, threads, [] if spare is None else spare)
    line = source.first_line
    try:
        while (batch := pipeline.next_batch()) is not None:
            batch.source, batch.first_line = source, line
            if line == source.first_line:
                batch.field_names |= source.fields
            line += batch.lines
            yield batch
            if spare is not None:
                spare.append(batch)
    except RowTooLong as error:
        raise InputError(f"{source.place(line)}: {error}") from None
    finally:
        pipeline.stop(wait=not source.may_block)


class _Preparing:
    def __init__(self, parser: Parser, prepare: Callable[[Batch], None], source: Source) -> None:
        self._parser, self._prepare, self._fields = parser, prepare, source.fields

    def fetch(self) -> bool:
        return self._parser.fetch()

    def parse(self, batch: Batch) -> None:
        self._parser.parse(batch)
        batch.field_names |= self._fields
        self._fields = {}
        self._prepare(batch)


class _Pipeline:
    """Threads take turns to fetch numbered pieces, and parse them side by side.

    The caller parses too whenever its next batch is not ready, so no core idles and none is
    shared.
    """

    def __init__(self, new_parser: Callable[[], Parser], threads: int, spare: list[Batch]) -> None:
        self._new_parser, self._parser, self._spare = new_parser, new_parser(), spare
        self._turn, self._changed = threading.Lock(), threading.Condition()
        self._ready: dict[int, Batch | BaseException | None] = {}
        self._fetched = self._delivered = 0
        self._most_ahead, self._ended = 2 * threads, False
        self._workers = [
            threading.Thread(target=self._work, daemon=True) for _ in range(threads - 1)
        ]

    def next_batch(self) -> Batch | None:
        if self._delivered == 1:  # Small inputs never start a thread.
            for worker in self._workers:
                worker.start()
        while self._delivered not in self._ready:
            if self._has_room() and self._turn.acquire(blocking=False):
                self._read_piece(self._parser)
            else:
                with self._changed:
                    self._changed.wait_for(lambda: self._delivered in self._ready)
        with self._changed:
            result = self._ready.pop(self._delivered)
            self._delivered += 1
            self._changed.notify_all()
        if isinstance(result, BaseException):
            raise result
        return result

    def stop(self, wait: bool) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
        for worker in self._workers:
            if wait and worker.is_alive():
                worker.join()

    def _has_room(self) -> bool:
        return not self._ended and self._fetched - self._delivered < self._most_ahead

    def _work(self) -> None:
        parser = self._new_parser()
        while not self._ended:
            with self._changed:
                self._changed.wait_for(lambda: self._ended or self._has_room())
            self._turn.acquire()
            self._read_piece(parser)

    def _read_piece(self, parser: Parser) -> None:
        """Called with the turn, which it gives up once it has fetched."""
        if self._ended:
            self._turn.release()
            return
        number, self._fetched = self._fetched, self._fetched + 1
        result: Batch | BaseException | None = None
        try:
            found = False
            try:
                if found := parser.fetch():
                    result = self._spare.pop() if self._spare else Batch()
            finally:
                self._ended |= not found
                self._turn.release()
            if isinstance(result, Batch):
                parser.parse(result)
        except Exception as error:  # It is raised in its turn, after the rows before it.
            result = error
        with self._changed:
            self._ready[number] = result
            self._changed.notify_all()
