"""What a replay returns."""

import os
from importlib import import_module
from typing import Any, NamedTuple

from streamcore.evaluation.foreign import Foreign
from streamcore.evaluation.tables import Table, tables
from streamcore.models.base import Model
from streamcore.schema.columns import Schema


class Run(NamedTuple):
    """The result of a replay. Counts and metrics include the runs that it resumed.

    After a sweep, all but the leaderboard are the best model's. The properties give `tables` as
    Arrow tables, which have `to_pandas()` and `to_pylist()`.

    >>> import streamcore as sc
    >>> rows = [({"site": site}, site == "news") for site in ["news", "shop", "shop"] * 100]
    >>> sc.replay(rows, by="site").segments.select(["value", "rows", "positives"]).to_pylist()
    [{'value': 'shop', 'rows': 200, 'positives': 0}, {'value': 'news', 'rows': 100, 'positives': 100}]
    """  # noqa: E501

    model: Any
    metrics: dict[str, float | None]
    #: Rows that were predicted; of those, the ones scored and the ones still without a final label.
    rows: int
    scored: int
    pending: int
    rejected: int
    #: This run's own rows and time.
    new_rows: int
    seconds: float
    #: Labels that were "late", "duplicate" or "orphan", or lie "ahead" of the clock.
    labels: dict[str, int]
    settings: dict[str, Any]
    schema: Schema | None
    notices: list[str]
    #: What the monitor and the guard found: dicts with `kind`, `row`, `columns` and `message`.
    incidents: list[dict[str, Any]]
    #: By the name of each property below, its rows as dicts.
    tables: dict[str, Table]

    @classmethod
    def of(cls, model: Model, rows_before: int, seconds: float, notices: list[str]) -> "Run":
        history = model.history
        tally = history.tally()
        return cls(
            model=model.learner if isinstance(model, Foreign) else model,
            metrics=history.scores.values,
            rows=history.facts["rows"],
            scored=history.scores.count,
            pending=tally.pop("pending"),
            rejected=history.facts["rejected"],
            new_rows=history.facts["rows"] - rows_before,
            seconds=seconds,
            labels=tally,
            settings=history.settings,
            schema=model.schema,
            notices=notices,
            incidents=history.incidents,
            tables={"leaderboard": []} | tables(history),
        )

    @property
    def leaderboard(self) -> Any:
        """With `grid`: the settings from best to worst, a column for each name in the grid."""
        rows = self.tables["leaderboard"]
        columns: dict[str, Any] = {}
        for name in dict.fromkeys(name for row in rows for name in row["settings"]):
            values = [row["settings"].get(name) for row in rows]
            kinds = {float if type(v) is int else type(v) for v in values if v is not None}
            columns[name] = values if len(kinds) <= 1 else list(map(str, values))
        table = _arrow([{k: v for k, v in row.items() if k != "settings"} for row in rows])
        for place, (name, values) in enumerate(columns.items(), 1):
            table = table.add_column(place, name, [values])
        return table

    @property
    def segments(self) -> Any:
        """With `by`: the metrics of each value of those columns."""
        return _arrow(self.tables["segments"])

    @property
    def windows(self) -> Any:
        """With `every`: the metrics of each window."""
        return _arrow(self.tables["windows"])

    @property
    def curve(self) -> Any:
        """The learning curve, beside the baseline's."""
        return _arrow(self.tables["curve"])

    @property
    def calibration(self) -> Any:
        """Of two classes: predicted and observed rates, by quantile of the prediction."""
        return _arrow(self.tables["calibration"])

    @property
    def delays(self) -> Any:
        """With `label_time` or `conversions`: how long the labels took."""
        return _arrow(self.tables["delays"])

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write the HTML page of `report=`."""
        import_module("streamcore.report").write(self, path)

    def to_json(self) -> dict[str, Any]:
        fields = {k: v for k, v in self._asdict().items() if k not in ("model", "schema", "tables")}
        columns = [] if self.schema is None else self.schema.to_json()["columns"]
        asked = {k: t for k in ("leaderboard", "segments", "windows") if (t := self.tables[k])}
        return fields | {"model": repr(self.model), "columns": columns} | asked

    def __repr__(self) -> str:
        return f"Run(model={self.model!r}, rows={self.rows}, metrics={self.metrics})"


def _arrow(rows: Table) -> Any:
    import pyarrow as pa

    return pa.Table.from_pylist(rows)
