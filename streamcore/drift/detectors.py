"""The public detectors. They check parameters; `update` is the kernel's own method."""

from typing import Literal

from _streamcore.drift import adwin, ddm, detector, page_hinkley
from streamcore.errors import check_choice, check_number
from streamcore.storage.state import Persistent


class Detector(Persistent, detector.Detector):
    """What all detectors share: `update`, `update_many`, `reset`, `state`, `drift_detected`,
    `warning_detected`, `direction` and `n_detections`. None needs a reset after a drift.
    """

    def __init__(self) -> None:
        raise TypeError("Detector is only an interface; use ADWIN, DDM or PageHinkley")


class ADWIN(Detector, adwin.ADWIN):
    """Keeps the longest recent window whose older and newer parts have the same mean.

    It fires on a fall as well as on a rise: read `direction` before discarding a model.

    delta: the confidence of the test. Smaller gives fewer false alarms and longer delays.
    warning_delta: the same for warnings; at least `delta`. By default ten times `delta`.
    clock: values between tests, and the size of the smallest bucket. 1 is the paper's algorithm.

    >>> detector = ADWIN()
    >>> detector.update_many([0.0] * 1000 + [1.0] * 1000)
    array([1007])
    >>> detector.direction, detector.width, round(detector.mean, 2)
    (1, 1008, 0.99)

    Bifet and Gavaldà (2007), Learning from time-changing data with adaptive windowing.
    """

    def __init__(
        self, delta: float = 0.002, warning_delta: float | None = None, clock: int = 16
    ) -> None:
        check_number("delta", delta, above=0, below=1)
        if warning_delta is None:
            warning_delta = min(10 * delta, 1)
        check_number("warning_delta", warning_delta, at_least=delta, at_most=1)
        check_number("clock", clock, at_least=1, at_most=2**20, whole=True)
        adwin.ADWIN.__init__(self, delta, warning_delta, clock)


class DDM(Detector, ddm.DDM):
    """Signals when an error rate climbs above the lowest that it has been.

    It takes 1 for a mistake and 0 for a right prediction, or any loss between the two.

    warning_threshold, drift_threshold: how many standard errors above the lowest rate give each
        signal. The paper has 2 and 3.
    warm_up: how many mistakes, and how many right predictions, to see before any signal.

    >>> detector = DDM()
    >>> detector.update_many([0, 0, 0, 1] * 250 + [1] * 100)
    array([1056])

    Gama, Medas, Castillo and Rodrigues (2004), Learning with drift detection.
    """

    def __init__(
        self, warning_threshold: float = 2.0, drift_threshold: float = 4.0, warm_up: int = 50
    ) -> None:
        check_number("warning_threshold", warning_threshold, above=1)
        check_number("drift_threshold", drift_threshold, at_least=warning_threshold)
        check_number("warm_up", warm_up, at_least=1, whole=True)
        ddm.DDM.__init__(self, warning_threshold, drift_threshold, warm_up)


class PageHinkley(Detector, page_hinkley.PageHinkley):
    """Adds up deviations from the running mean, and signals when they pile up on one side.

    Deviations count as they are for values in [0, 1]. Where twice the standard deviation exceeds
    1 they are divided by it, so the defaults also suit wider values.

    delta: the deviation that is tolerated at each value.
    threshold: the sum that signals a drift. Half of it gives a warning.
    mode: whether to watch for the mean going 'up', 'down' or 'both' ways.

    >>> detector = PageHinkley()
    >>> detector.update_many([1.0] * 1000 + [0.0] * 100), detector.direction
    (array([1032]), -1)

    Page (1954), Continuous inspection schemes. Hinkley (1971), Inference about the change-point
    from cumulative sum tests.
    """

    def __init__(
        self,
        delta: float = 0.05,
        threshold: float = 30.0,
        mode: Literal["up", "down", "both"] = "both",
    ) -> None:
        check_number("delta", delta, at_least=0)
        check_number("threshold", threshold, above=0)
        check_choice("mode", mode, ["up", "down", "both"])
        page_hinkley.PageHinkley.__init__(self, delta, threshold, mode != "down", mode != "up")
