"""Hoeffding trees, plain and drift-aware."""

from collections.abc import Iterable, Mapping
from typing import Any

from _streamcore.tree.adaptive import AdaptiveTree
from _streamcore.tree.hoeffding import Tree
from _streamcore.tree.plain import PlainTree
from _streamcore.tree.regressor import RegressionTree
from _streamcore.tree.windowed import WindowedTree
from streamcore.errors import check_number
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.tree.display import Explanation, TreeView
from streamcore.tree.growth import MEBIBYTE, growth_of


class TreeModel(Model):
    """The ways to look at a single tree.

    A tree holds only the hashes of categories. To see them by name, pass some of the data as
    `categories`: a frame, dicts, or any collection of the values that occur.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        super().__init__(tree)

    def _view(self, categories: Iterable[object] = ()) -> TreeView:
        names = self._tree.features.facts.get("names", {})
        columns = {int(field): str(name) for field, name in names.items()}
        if self.schema is not None:
            columns |= {self.schema.field(c.name): c.name for c in self.schema.features}
        return TreeView(self._tree, columns, self._labels, categories)

    def to_text(self, max_depth: int | None = None, categories: Iterable[object] = ()) -> str:
        """One line per branch. `print(model)` shows the same."""
        with self._reading():
            return self._view(categories).text(max_depth)

    def to_graphviz(self, max_depth: int | None = None, categories: Iterable[object] = ()) -> str:
        """Source for Graphviz's `dot`."""
        with self._reading():
            return self._view(categories).graphviz(max_depth)

    def explain_one(self, x: Mapping[Any, Any]) -> Explanation:
        """The tests that the dict `x` passes on the way to its prediction."""
        with self._reading():
            (row,) = self._batches([x])
            return self._view(x.values()).explain(row, self.predict_one(x))

    def _leaf_depths(self) -> list[int]:
        with self._reading():
            return [place.depth for place, node in self._view().walk() if not node["children"]]

    @property
    def n_leaves(self) -> int:
        return len(self._leaf_depths())

    @property
    def depth(self) -> int:
        """The most tests that a row can meet."""
        return max(self._leaf_depths())

    def __str__(self) -> str:
        return self.to_text()


class HoeffdingTreeClassifier(TreeModel, Classifier):
    """A decision tree that splits a leaf once enough rows agree on the best test (VFDT).

    grace_period: the weight that a leaf learns between attempts to split.
    delta: the δ of the Hoeffding bound ε. Smaller is more cautious.
    tie_threshold: once ε is below this share of the criterion's range, a tie is broken.
    criterion: "information_gain" or "gini".
    leaves: "majority", "naive_bayes", or "adaptive" for a blend that each leaf tunes by log loss.
    max_depth: the most tests on a path, or None.
    max_bytes: the budget of `nbytes`. Near it, only the leaves that err most go on growing.

    >>> model = HoeffdingTreeClassifier()
    >>> for age in list(range(77)) * 10:
    ...     model.learn_one({"age": age}, "adult" if age > 20 else "minor")
    >>> print(model)
    age <= 20.7273: minor 100%, weight 210
    age > 20.7273: adult 100%, weight 560
    >>> model.explain_one({"age": 30}).steps
    [Step(column='age', value=30.0, condition='age > 20.7273')]

    Domingos and Hulten, "Mining High-Speed Data Streams", KDD 2000.
    """

    def __init__(
        self,
        grace_period: float = 200,
        delta: float = 1e-5,
        tie_threshold: float = 0.05,
        criterion: str = "information_gain",
        leaves: str = "adaptive",
        max_depth: int | None = None,
        max_bytes: int = 64 * MEBIBYTE,
    ) -> None:
        super().__init__(PlainTree(growth_of(self.params), max_bytes))


class HoeffdingAdaptiveTreeClassifier(TreeModel, Classifier):
    """A Hoeffding tree that regrows the subtrees whose errors rise.

    drift_delta: the δ of the ADWIN that watches each node's errors.
    switch_delta: the risk at which a subtree and its alternate count as different.
    trial_rows: how many rows both must have been judged on first.
    The other parameters are those of `HoeffdingTreeClassifier`.

    >>> model = HoeffdingAdaptiveTreeClassifier()
    >>> X = [[i % 10] for i in range(3000)]
    >>> model.learn_many(X, [x < 5 for (x,) in X])
    >>> model.learn_many(X, [x >= 5 for (x,) in X])
    >>> model.predict_one({0: 9})
    True

    Bifet and Gavaldà, "Adaptive Learning from Evolving Data Streams", IDA 2009.
    """

    def __init__(
        self,
        grace_period: float = 200,
        delta: float = 1e-5,
        tie_threshold: float = 0.05,
        criterion: str = "information_gain",
        leaves: str = "adaptive",
        max_depth: int | None = None,
        max_bytes: int = 64 * MEBIBYTE,
        drift_delta: float = 0.002,
        switch_delta: float = 0.05,
        trial_rows: int = 300,
    ) -> None:
        check_number("drift_delta", drift_delta, above=0, below=1)
        check_number("switch_delta", switch_delta, above=0, below=1)
        check_number("trial_rows", trial_rows, at_least=1, whole=True)
        growth = growth_of(self.params)
        super().__init__(AdaptiveTree(growth, max_bytes, drift_delta, switch_delta, trial_rows))

    @property
    def n_replacements(self) -> int:
        """How many subtrees have been replaced."""
        with self._reading():
            return self._tree.replacements


class CVFDTClassifier(TreeModel, Classifier):
    """A Hoeffding tree that forgets each row as it leaves a sliding window.

    window: how many rows it remembers. They count against `max_bytes`, at 8 bytes a feature.
    check_period: the weight that passes a node between checks of its test, and in each trial
        of its alternate.
    The other parameters are those of `HoeffdingTreeClassifier`.

    >>> model = CVFDTClassifier(window=1000)
    >>> X = [[i % 10] for i in range(3000)]
    >>> model.learn_many(X, [x < 5 for (x,) in X])
    >>> model.learn_many(X, [x >= 5 for (x,) in X])
    >>> model.predict_one({0: 9})
    True

    Hulten, Spencer and Domingos, "Mining Time-Changing Data Streams", KDD 2001.
    """

    def __init__(
        self,
        window: int = 20_000,
        check_period: float = 1000,
        grace_period: float = 200,
        delta: float = 1e-5,
        tie_threshold: float = 0.05,
        criterion: str = "information_gain",
        leaves: str = "adaptive",
        max_depth: int | None = None,
        max_bytes: int = 256 * MEBIBYTE,
    ) -> None:
        growth = growth_of(self.params)
        check_number("window", window, at_least=1, at_most=max_bytes // 32, whole=True)
        check_number("check_period", check_period, above=0)
        super().__init__(WindowedTree(growth, max_bytes, window, check_period))

    n_replacements = HoeffdingAdaptiveTreeClassifier.n_replacements


class HoeffdingTreeRegressor(TreeModel, Regressor):
    """A Hoeffding tree for a number, whose splits reduce its variance.

    leaves: "mean", "linear", or "adaptive" for whichever has done better of late in each leaf.
    The other parameters are those of `HoeffdingTreeClassifier`.

    >>> model = HoeffdingTreeRegressor()
    >>> for hour in list(range(24)) * 50:
    ...     model.learn_one({"hour": hour}, 90.0 if hour > 7 else 10.0)
    >>> print(model)
    hour <= 7: mean 10, weight 400
    hour > 7: mean 90, weight 800

    Ikonomovska, Gama and Džeroski, "Learning Model Trees from Evolving Data Streams", 2011.
    """

    def __init__(
        self,
        grace_period: float = 200,
        delta: float = 1e-5,
        tie_threshold: float = 0.05,
        leaves: str = "adaptive",
        max_depth: int | None = None,
        max_bytes: int = 64 * MEBIBYTE,
    ) -> None:
        super().__init__(RegressionTree(growth_of(self.params), max_bytes))
