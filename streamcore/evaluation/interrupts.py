"""Ctrl-C and SIGTERM, held back while the model and its history do not agree."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Terminated(KeyboardInterrupt):
    """SIGTERM, raised like Ctrl-C so that the same clean-up runs."""


class Interrupts:
    def __init__(self) -> None:
        self._held, self._waiting = False, list[BaseException]()
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "Interrupts":
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                # A program's own handler stays in charge.
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: object) -> None:
        error = Terminated() if number == signal.SIGTERM else KeyboardInterrupt()
        if not self._held or len(self._waiting) > 1:  # The third time, the user means it.
            raise error
        self._waiting.append(error)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._held = True
        try:
            yield
        finally:
            self._held = False
        if self._waiting:
            error, self._waiting = self._waiting[0], []
            raise error
