"""Trees as text and as Graphviz source, and the path of one row."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from _streamcore.core.batch import Batch
from _streamcore.core.hashing import name_key
from _streamcore.tree.hoeffding import Tree

# Beyond this depth a line states its depth instead, or a chain would print in quadratic space.
MOST_INDENTS = 40
MOST_CLASSES_SHOWN = 3


class Step(NamedTuple):
    """One test that a row passed. `value` is None where the row had none."""

    column: str
    value: float | str | None
    condition: str


class Explanation(NamedTuple):
    """The tests from the root down, the leaf that they lead to, and what the model predicts."""

    steps: list[Step]
    leaf: str
    prediction: Any

    def __str__(self) -> str:
        lines = [f"{step.condition} (it is {_shown(step.value)})" for step in self.steps]
        return "\n".join([*lines, f"leaf: {self.leaf}", f"prediction: {self.prediction}"])


class Place(NamedTuple):
    """A node as a walk meets it."""

    node: int
    parent: int | None
    depth: int
    condition: str


class TreeView:
    """Puts names to a kernel's numbers. `labels` is None for a regression tree.

    A tree holds only the hash of a category, so it can name those among `categories`.
    """

    def __init__(
        self,
        tree: Tree,
        columns: Mapping[int, str],
        labels: Sequence[object] | None,
        categories: Iterable[object] = (),
    ) -> None:
        self.tree, self.columns, self.labels = tree, columns, labels
        self.categories = {"", *_spellings(categories)}
        self._by_field: dict[int, dict[int, str]] = {}

    def column(self, field: int) -> str:
        return _printable(self.columns.get(field, f"x[{field}]"))

    def category(self, field: int, key: int) -> str:
        if field not in self._by_field:
            self._by_field[field] = {name_key(text, field): text for text in self.categories}
        return _printable(self._by_field[field].get(key, f"#{key:08x}")) or "(blank)"

    def conditions(self, node: dict[str, Any]) -> list[str]:
        """One per branch."""
        field, column = node["feature"], self.column(node["feature"])
        if node["categories"]:
            named = [f"{column} = {self.category(field, key)}" for key in node["categories"]]
            return [f"{column} is anything else", *named]
        return [f"{column} {sign} {node['threshold']:.6g}" for sign in ("<=", ">")]

    def summary(self, node: dict[str, Any]) -> str:
        tally = node["tally"]
        weight = tally[0] if self.labels is None else sum(tally)
        if not weight > 0:
            return "no rows"
        if self.labels is None:
            return f"mean {tally[1] / weight:.6g}, weight {weight:,.0f}"
        ranked = sorted(zip(tally, self.labels, strict=False), key=lambda pair: -pair[0])
        shares = [
            f"{_printable(str(label))} {part / weight:.0%}"
            for part, label in ranked[:MOST_CLASSES_SHOWN]
            if part / weight >= 0.005
        ]
        return ", ".join([*shares, f"weight {weight:,.0f}"])

    def walk(self, max_depth: int | None = None) -> Iterator[tuple[Place, dict[str, Any]]]:
        """Depth first, without recursion. Nodes at `max_depth` come without their children."""
        pending = [Place(self.tree.root, None, 0, "")]
        while pending:
            place = pending.pop()
            node = self.tree.node(place.node)
            if place.depth == max_depth:
                node["children"] = []
            yield place, node
            if node["children"]:
                branches = list(zip(node["children"], self.conditions(node), strict=True))
                if node["categories"]:
                    branches.append(branches.pop(0))
                pending += [Place(i, place.node, place.depth + 1, c) for i, c in reversed(branches)]

    def text(self, max_depth: int | None) -> str:
        lines = []
        for place, node in self.walk(max_depth):
            parts = [place.condition] if place.depth else []
            if not node["children"]:
                parts.append(self.summary(node))
            indent = "  " * min(place.depth - 1, MOST_INDENTS)
            if place.depth > MOST_INDENTS:
                indent += f"[{place.depth}] "
            if parts:
                lines.append(indent + ": ".join(parts))
        return "\n".join(lines)

    def graphviz(self, max_depth: int | None) -> str:
        lines = ["digraph tree {", "  node [shape=box];"]
        for place, node in self.walk(max_depth):
            if node["children"]:
                lines.append(f"  {place.node} [label={_quoted(self.column(node['feature']))}];")
            else:
                lines.append(
                    f"  {place.node} [label={_quoted(self.summary(node))}, style=rounded];"
                )
            if place.parent is not None:
                lines.append(
                    f"  {place.parent} -> {place.node} [label={_quoted(place.condition)}];"
                )
        return "\n".join([*lines, "}"])

    def explain(self, row: Batch, prediction: Any) -> Explanation:
        path, leaf = self.tree.path(row)
        steps = []
        for index, branch, number in path:
            node = self.tree.node(index)
            shown: float | str | None = None
            condition = self.conditions(node)[branch]
            if node["categories"]:
                shown = self.category(node["feature"], int(number)) if number else None
            elif math.isnan(number):
                condition += " or missing"
            else:
                shown = number
            steps.append(Step(self.column(node["feature"]), shown, condition))
        return Explanation(steps, self.summary(self.tree.node(leaf)), prediction)


def _spellings(values: Any) -> Iterator[str]:
    """As the readers spell values before they hash them, also within lists, dicts and frames."""
    if hasattr(values, "__arrow_c_stream__") and hasattr(values, "columns"):
        import pyarrow as pa

        values = [column.to_pylist() for column in pa.table(values).columns]
    for value in values.values() if isinstance(values, Mapping) else values:
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            yield from _spellings(value)
        else:
            yield str(value).lower() if isinstance(value, bool) else str(value).strip()


def _shown(value: float | str | None) -> str:
    return "missing" if value is None else value if isinstance(value, str) else f"{value:.6g}"


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def _quoted(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even between quotes."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
