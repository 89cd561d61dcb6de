import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import Batch
from _streamcore.core.learner import Learner

class Sampler(Learner):
    rows: int
    names: dict[int, str]
    def __init__(
        self, pupil: Learner | None, outputs: int, most_rows: int, most_entries: int
    ) -> None: ...
    def sample(self) -> Batch: ...

def swap_field(
    batch: Batch, rows: NDArray[np.int64], donors: NDArray[np.int64], field: int, into: Batch
) -> None: ...
def drop_entries(
    batch: Batch, rows: NDArray[np.int64], places: NDArray[np.int64], into: Batch
) -> None: ...
