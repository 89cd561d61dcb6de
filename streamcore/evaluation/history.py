"""What a model carries so that a replay can go on where it stopped."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from _streamcore.replay.delay import DelayQueue, Policy
from _streamcore.replay.recorder import Recorder
from _streamcore.replay.slices import Slices
from streamcore.metrics import Classification, Metrics, Regression
from streamcore.models.base import Model
from streamcore.sources.times import span_length
from streamcore.storage.state import Persistent

if TYPE_CHECKING:
    from streamcore.guarding.checkpoints import Checkpoints

DEFAULT_MAX_PENDING = 4 * 10**9


class History(Persistent):
    """The settings, the metrics, the rows that wait for labels, and what has been read.

    `classes` is 0 for a number, 2 for two classes, and 3 for any number of them. With a guard,
    `blank` is a model like the guarded one that has learned nothing.
    """

    classes: int

    def __init__(self, classes: int, settings: dict[str, Any], blank: Model | None = None) -> None:
        self.scores: Metrics = Classification() if classes else Regression()
        self.recorder = Recorder(self.scores)
        self.children = {"scores": self.scores, "curve": self.recorder}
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
        self._start_slices()
        self._start_guard(blank)

    @staticmethod
    def begin(model: Model, classes: int, settings: dict[str, Any]) -> None:
        model.history = History(classes, settings, model.clone() if "guard" in settings else None)
        model._forget_readers()  # They must now read any offset.

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.params["settings"])

    def update_settings(self, settings: dict[str, Any], model: Model) -> None:
        """Slices and a guard whose settings change start anew."""
        before, self.params["settings"] = self.settings, settings
        changed = {name for name in before | settings if before.get(name) != settings.get(name)}
        if self.queue is not None:
            self.queue.rows.most_bytes = settings.get("max_pending", DEFAULT_MAX_PENDING)
        if changed & {"by", "every"}:
            self._start_slices()
        if changed & {"guard", "every"}:
            self._start_guard(model.clone() if "guard" in settings else None)

    def _start_slices(self) -> None:
        by, every = self.settings.get("by", ()), self.settings.get("every", 0)
        self.recorder.slices = None
        self.children.pop("slices", None)
        if by or every:
            self.children["slices"] = self.recorder.slices = Slices(
                self.classes,
                len(by),
                span_length(every),
                isinstance(every, str),
                self.facts["rows"],
            )

    def _start_guard(self, blank: Model | None) -> None:
        self.guard: Checkpoints | None = None
        self.children.pop("guard", None)
        self.params["blank"] = blank
        if blank is not None:
            from streamcore.guarding import checkpoints

            self.guard = checkpoints.Checkpoints(blank, self.classes, self.settings)
            self.children["guard"] = self.guard

    def attach(self, model: Model) -> None:
        """Get ready to go on with this model."""
        self.recorder.negatives_kept = model._negatives_kept
        if self.monitor is not None and (schema := model.schema) is not None:
            self.monitor.name_fields({c.name: schema.field(c.name) for c in schema.features})
        if self.guard is not None:
            self.guard.attach(model)
        if self.queue is not None:
            with self.watching(model):
                self.queue.attach(model, self.recorder)

    def watching(self, model: Model) -> AbstractContextManager[None]:
        """Within this, any guard sees what the model learns."""
        return nullcontext() if self.guard is None else self.guard.watching(model)

    def tally(self) -> dict[str, int]:
        """Pending rows, and the labels that were late, duplicate, orphan or ahead of the clock."""
        return {"pending": 0} if self.queue is None else self.queue.tally()

    @property
    def incidents(self) -> list[dict[str, Any]]:
        """What the monitor and the guard found, by row."""
        watchers = [watcher for watcher in (self.monitor, self.guard) if watcher is not None]
        found = [incident for watcher in watchers for incident in watcher.incidents]
        return sorted(found, key=lambda incident: incident["row"])
