"""The guardrail around a model in a running service."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from streamcore.evaluation.history import History
from streamcore.evaluation.live import live_moment
from streamcore.evaluation.options import Options
from streamcore.models.base import Classifier, Model
from streamcore.sources.times import TimeReader


class Guard:
    """Teach a model as usual, and have each window judged as `replay(guard=...)` does.

    model: the model to teach. The checkpoints are saved with it, so `Guard(sc.load(path))` goes on
        from a saved model, also from one that a guarded replay left.
    every: the length of a window, in rows or as a duration; 100,000 rows by default.
    action: "rollback" (the default) or "warn".

    With a duration, each call takes the `time` of its rows, which defaults to now. For late
    labels, use `Live(model, guard=..., every=...)` instead.

    >>> import streamcore as sc
    >>> guard = Guard(sc.linear.LogisticRegression(bits=10), every=1000)
    >>> for row in range(9000):
    ...     poisoned = 6000 <= row < 7000
    ...     guard.learn_one({"site": str(row % 7)}, row % 10 == 0 or poisoned)
    >>> [(incident["row"], incident["rolled_back"]) for incident in guard.incidents]
    [(6000, True)]
    >>> round(guard.predict_proba_one({"site": "3"})[True], 1)
    0.1
    """

    def __init__(
        self, model: Model, every: int | str | timedelta | None = None, action: str | None = None
    ) -> None:
        if not isinstance(model, Model) or not model.supervised:
            raise ValueError("a guard needs one of streamcore's models that learn from labels")
        if action == "off":
            raise ValueError("the action must be rollback or warn")
        given = Options.checked({"every": every, "guard": action}).settings()
        if model.history is None:
            classes = 0 if not isinstance(model, Classifier) else 2 if model.two_classes else 3
            History.begin(model, classes, {"guard": "rollback"} | given)
        else:
            settings = {"guard": "rollback"} | model.history.settings | given
            model.history.update_settings(settings, model)
        self.model, self._facts, self._guard = model, model.history.facts, model.history.guard
        self._times = TimeReader(model.history.settings.get("time_format"))
        self._guard.attach(model)

    def learn_one(
        self, x: Mapping[Any, Any], y: Any, weight: float = 1.0, time: Any = None
    ) -> None:
        self._turn(time)
        with self._guard.watching(self.model):
            self.model.learn_one(x, y, weight)
        self._facts["rows"] += 1

    def learn_many(self, X: Any, y: Any, weights: Any = None, time: Any = None) -> None:
        """The rows of one call all fall into the window of the first."""
        self._turn(time)
        with self._guard.watching(self.model):
            self.model.learn_many(X, y, weights)
        self._facts["rows"] += len(y)

    @property
    def incidents(self) -> list[dict[str, Any]]:
        """The latest 1,000, oldest first."""
        return list(self._guard.incidents)

    def __getattr__(self, name: str) -> Any:
        """Predicting, saving and all else are the model's."""
        return getattr(object.__getattribute__(self, "model"), name)

    def _turn(self, time: Any) -> None:
        place = rows = self._facts["rows"]
        if self._guard.by_time:
            place = self._facts["clock"] = live_moment(time, self._facts["clock"], self._times)
        if self._guard.is_due(place):
            with self.model._writing():
                self._guard.turn(self.model, place, rows)
