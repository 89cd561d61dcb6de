from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.state import Stateful
from _streamcore.model import ModelCore
from _streamcore.replay.pending import PendingRows
from _streamcore.replay.recorder import Recorder

class Policy(IntEnum):
    WAIT = ...
    CORRECTED = ...
    INSTANT = ...

class DelayQueue(Stateful):
    def __init__(
        self, policy: Policy, window: float, silence_is_negative: bool, joins: bool, most_bytes: int
    ) -> None: ...
    @property
    def rows(self) -> PendingRows: ...
    def tally(self) -> dict[str, int]: ...
    def delay_counts(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def expect(self, times: ArrayLike, keys: ArrayLike, labels: ArrayLike) -> None: ...
    def attach(self, model: ModelCore, recorder: Recorder) -> None: ...
    def run(
        self,
        batch: Batch,
        labels: NDArray[np.float64],
        weights: NDArray[np.float64],
        times: NDArray[np.float64],
        arrivals: NDArray[np.float64],
        out: NDArray[np.float64],
        start: int,
        stop: int,
    ) -> None: ...
    def show_one(
        self, model: ModelCore, x: Mapping[Any, Any], key: int, time: float, weight: float
    ) -> Any: ...
    def label_one(self, key: int, label: float, time: float) -> None: ...
    def advance(self, now: float) -> None: ...
