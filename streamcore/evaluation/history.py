"""What a model carries so that a replay can go on where it stopped."""

import math
from typing import Any

from _streamcore.replay.delay import DelayQueue, Policy
from streamcore.metrics import Classification, Metrics, Regression
from streamcore.sources.times import span_length
from streamcore.storage.state import Persistent

DEFAULT_MAX_PENDING = 4 * 10**9


class History(Persistent):
    """The settings, the metrics, the rows that wait for labels, and what has been read.

    `classes` is 0 for a number, 2 for two classes, and 3 for any number of them.
    """

    classes: int

    def __init__(self, classes: int, settings: dict[str, Any]) -> None:
        self.scores: Metrics = Classification() if classes else Regression()
        self.children["scores"] = self.scores
        self.facts = {"rows": 0, "rejected": 0, "clock": None, "inputs": [], "conversions": []}
        self.queue = self.monitor = None
        if settings.get("monitor"):
            from streamcore.drift import Monitor

            self.monitor = Monitor("classification" if classes else "regression")
            self.children["monitor"] = self.monitor
        if "delay_policy" in settings:
            # Without a window, a fixed delay closes rows in order just as a window does.
            span = settings.get("window", settings.get("delay"))
            policy = Policy[settings["delay_policy"].upper()]
            self.queue = self.children["queue"] = DelayQueue(
                policy,
                math.inf if span is None else span_length(span),
                classes == 2 and ("window" in settings or policy == Policy.CORRECTED),
                "on" in settings,
                settings.get("max_pending", DEFAULT_MAX_PENDING),
            )

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.params["settings"])

    def update_settings(self, settings: dict[str, Any]) -> None:
        self.params["settings"] = settings
        if self.queue is not None:
            self.queue.rows.most_bytes = settings.get("max_pending", DEFAULT_MAX_PENDING)

    def tally(self) -> dict[str, int]:
        """Pending rows, and the labels that were late, duplicate, orphan or ahead of the clock."""
        return {"pending": 0} if self.queue is None else self.queue.tally()
