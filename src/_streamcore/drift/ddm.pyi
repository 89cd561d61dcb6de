from _streamcore.drift.detector import Detector

class DDM(Detector):
    def __init__(
        self, warning_threshold: float, drift_threshold: float, warm_up: float
    ) -> None: ...
    @property
    def mean(self) -> float: ...
