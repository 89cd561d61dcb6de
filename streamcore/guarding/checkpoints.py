"""The guard's state: which checkpoint is trusted, and what happens when a window closes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from _streamcore.core.state import Stateful
from _streamcore.replay.witness import Witness
from streamcore.guarding.verdicts import Finding, Reading, forget_levels, judge, measure, remember
from streamcore.models.base import Model
from streamcore.sources.times import show_time, span_length
from streamcore.storage.transfer import copy_state, swap_states

DEFAULT_DURATION, DEFAULT_ROWS = "3600s", 100_000
#: A window with fewer labels runs on into the next: when --every is given, and when it is not.
FEWEST_LABELS, FEWEST_BY_DEFAULT = 200, 2000
#: An hour of poison mostly falls into two windows, so two bad ones in a row prove nothing.
MOST_UNDONE = 2
#: A window that is less far out of line than this share of the last is the tail of an incident.
FADING = 0.8
#: After a rollback the guard looks whether the change goes on, at doubling shares of the window.
FIRST_PROBE, LAST_PROBE, FEWEST_PROBED = 1 / 1024, 1 / 8, 16
MOST_INCIDENTS = 1000


class Checkpoints(Stateful):
    """`trusted` has passed a later window. The spare is the candidate from the end of the last
    window or, after a rollback, the model as it would be without. That one goes on learning, and
    comes back if the change lasts. While `adapting`, it is served on trial.
    """

    def __init__(self, blank: Model, classes: int, settings: dict[str, Any]) -> None:
        self._classes, self.rolls_back = classes, settings["guard"] == "rollback"
        timed = "time" in settings or "on" in settings
        every = settings.get("every", DEFAULT_DURATION if timed else DEFAULT_ROWS)
        self.by_time, self._length = isinstance(every, str), span_length(every)
        self._fewest = FEWEST_LABELS if "every" in settings else FEWEST_BY_DEFAULT
        self._witness = Witness(blank.clone()._learner, blank.clone()._learner, classes == 2)
        self.children["witness"] = self._witness
        # A place is a row's number or its time. `trusted` and `candidate` say where they date from.
        self.facts = dict.fromkeys(("opened", "due", "trusted", "candidate", "episode", "probe"))
        self.facts |= {
            "adapting": False,
            "row": 0,
            "judged": 0,
            "streak": [],
            "norms": {},
            "incidents": [],
        }

    def bind(self) -> None:
        self._witness.shadowing = self.rolls_back and bool(self.facts["streak"])

    @property
    def incidents(self) -> list[dict[str, Any]]:
        return [dict(incident) for incident in self.facts["incidents"]]

    def attach(self, model: Model) -> None:
        """Tell the checkpoints the names of the columns, which crosses go by."""
        if model.schema is not None and self._witness.reads_names:
            for column in model.schema.features:
                self._witness.meet_field(column.name, model.schema.field(column.name))

    @contextmanager
    def watching(self, model: Model) -> Iterator[None]:
        """Within this, the guard sees what the model learns."""
        self._witness.stand_in(model)
        try:
            yield
        finally:
            self._witness.step_aside(model)

    def is_due(self, place: float) -> bool:
        return self.facts["due"] is None or place >= self._next_stop()

    def turn(self, model: Model, place: float, row: int) -> float:
        """Do what is due before row number `row`, which is at `place`. Returns the next stop."""
        facts = self.facts
        if not math.isfinite(place):
            return place
        if facts["due"] is None or place >= facts["due"]:
            start = place // self._length * self._length
            if facts["due"] is None and row:  # The model's past is trusted.
                self._trust(model, start)
            if self._witness.taught >= self._fewest:
                self._close(model, facts["due"], row, *self._judge())
            if not self._witness.taught:
                facts["opened"], facts["row"] = start, row
            facts["due"] = start + self._length
        elif place >= self._next_stop():
            self._probe(model, place)
        return self._next_stop()

    def _next_stop(self) -> float:
        return float(min(self.facts["due"], self.facts["probe"] or math.inf))

    def _probe(self, model: Model, place: float) -> None:
        """If the change goes on undiminished after a rollback, serve the model that knows it."""
        elapsed, witness = place - (self.facts["due"] - self._length), self._witness
        self.facts["probe"] = place + elapsed if elapsed < self._length * LAST_PROBE else None
        if witness.taught >= FEWEST_PROBED:
            readings = measure(witness.verdicts(witness.trusted), self._classes)
            if self._persists(judge(readings, self.facts["norms"])):
                self._switch(model)
                self.facts["probe"] = None

    def _persists(self, finding: Finding | None) -> bool:
        return finding is not None and finding.severity >= FADING * self.facts["streak"][-1]

    def _switch(self, model: Model) -> None:
        swap_states(model._learner, self._witness.spare)
        self._witness.follow()
        self.facts["adapting"] = not self.facts["adapting"]

    def finish(self, model: Model, place: float, row: int) -> None:
        """At the end of a log, act on the open window if it is bad already."""
        if self._witness.taught >= self._fewest:
            readings, finding, promotes = self._judge()
            if finding is not None:
                self._close(model, place, row, readings, finding, promotes)
                self.facts["opened"], self.facts["row"] = place, row

    def _judge(self) -> tuple[dict[str, Reading], Finding | None, bool]:
        """The window's readings, what is wrong with it, and whether the candidate passed."""
        readings: dict[str, Reading] = {}
        finding, witness = None, self._witness
        # If only the candidate objects, it is the candidate that is bad.
        for name, learner in ("candidate", witness.spare), ("trusted", witness.trusted):
            if self.facts[name] is not None:
                readings = measure(witness.verdicts(learner), self._classes)
                if (finding := judge(readings, self.facts["norms"])) is None:
                    return readings, None, name == "candidate"
        return readings, finding, False

    def _close(
        self,
        model: Model,
        end: float,
        row: int,
        readings: dict[str, Reading],
        finding: Finding | None,
        promotes: bool,
    ) -> None:
        facts, witness, live = self.facts, self._witness, model._learner
        remember(readings, facts["norms"], passed=finding is None)
        facts["judged"] += bool(readings)
        if promotes:
            swap_states(witness.trusted, witness.spare)
            facts["trusted"] = facts["candidate"]
        if facts["adapting"]:
            self._switch(model)
        facts["candidate"], facts["probe"], streak = None, None, facts["streak"]
        if facts["trusted"] is None:
            self._trust(model, end)
        elif finding is None:
            copy_state(live, witness.spare)
            facts["candidate"], facts["streak"] = end, []
        elif len(streak) >= MOST_UNDONE and self._persists(finding):
            if self.rolls_back:
                swap_states(live, witness.spare)
            outcome = "taken as the new normal" + ", and the rollbacks undone" * self.rolls_back
            self._note("lasting change", end, row, finding, outcome)
            self._trust(model, end)
            forget_levels(facts["norms"])
            facts["streak"] = []
        else:
            outcome = "the model has learned from it"
            if self.rolls_back:
                if not streak:
                    swap_states(live, witness.spare)
                copy_state(witness.trusted, live)
                facts["probe"] = end + self._length * FIRST_PROBE
                outcome = f"rolled back to {self._shown(facts['trusted'])}"
            self._note("bad window", end, row, finding, outcome)
            streak.append(finding.severity)
        self.bind()
        witness.start_window()
        witness.follow()

    def _trust(self, model: Model, place: float) -> None:
        copy_state(model._learner, self._witness.trusted)
        self.facts["trusted"] = place

    def _shown(self, place: float) -> str:
        return show_time(place) if self.by_time else f"row {place:,.0f}"

    def _note(self, kind: str, end: float, row: int, finding: Finding, outcome: str) -> None:
        """Bad windows in a row are one incident, which is described by the worst of them."""
        facts, incidents = self.facts, self.facts["incidents"]
        if not facts["streak"]:
            facts["episode"] = {"start": facts["opened"], "row": facts["row"]}
            incidents[:] = [*incidents[1 - MOST_INCIDENTS :], {}]
        episode = facts["episode"]
        if finding.severity >= max(facts["streak"], default=0):
            episode["complaint"] = finding.complaint
        incidents[-1] = {
            "kind": kind,
            "row": episode["row"],
            "rows": row - episode["row"],
            "start": show_time(episode["start"]) if self.by_time else None,
            "end": show_time(end) if self.by_time else None,
            "rolled_back": self.rolls_back and kind == "bad window",
            "columns": [],
            "message": f"{kind} from {self._shown(episode['start'])} to {self._shown(end)}: "
            f"{episode['complaint']}; {outcome}",
        }
