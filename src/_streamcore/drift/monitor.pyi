from typing import Any

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.state import Stateful
from _streamcore.reading.records import RecordReader

WATCH: np.dtype[Any]

class MonitorCore(Stateful):
    def __init__(
        self, classifies: bool, window: int, least_distance: float, delta: float, most_columns: int
    ) -> None: ...
    def _read(self, reader: RecordReader, x: Any, batch: Batch) -> None: ...
    def _observe(
        self,
        batch: Batch,
        labels: NDArray[np.float64],
        weights: NDArray[np.float64],
        out: NDArray[np.float64],
        start: int,
        stop: int,
    ) -> None: ...
