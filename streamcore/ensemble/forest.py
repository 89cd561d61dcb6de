"""The adaptive random forest."""

from _streamcore.ensemble.members import LARGEST_POISSON_MEAN, MOST_MEMBERS
from _streamcore.tree.forest import Forest
from streamcore.ensemble.threads import Threaded
from streamcore.errors import check_choice, check_number
from streamcore.models.base import Classifier
from streamcore.tree.growth import MEBIBYTE, growth_of

# The kernel's codes for a number of features.
FEATURE_RULES = {"sqrt": -1, "all": 2**31}


class AdaptiveRandomForestClassifier(Threaded, Classifier):
    """Hoeffding trees on resampled rows and random features, each replaced when its errors rise.

    n_trees: how many trees vote, each by its accuracy.
    seed: of the resampling and of the choice of features.
    max_features: how many features a leaf watches: a count, a share between 0 and 1, "all", or
        "sqrt" for one more than the root of their number.
    resampling: the mean of the Poisson weight with which a tree learns a row.
    warning_delta: the δ of the ADWIN at which a tree starts to grow its replacement.
    drift_delta: the δ of the ADWIN at which it is replaced.
    max_bytes: the budget of all trees together.
    The other parameters are those of `tree.HoeffdingTreeClassifier`.

    >>> forest = AdaptiveRandomForestClassifier(n_trees=5, seed=1)
    >>> X = [[i % 10, i % 7] for i in range(1000)]
    >>> forest.learn_many(X, [a + b > 7 for a, b in X])
    >>> forest.predict_many([[1, 2], [9, 5]]).tolist()
    [False, True]

    Gomes et al., "Adaptive Random Forests for Evolving Data Stream Classification", 2017.
    """

    def __init__(
        self,
        n_trees: int = 10,
        seed: int = 0,
        max_features: float | str = 0.6,
        resampling: float = 6.0,
        warning_delta: float = 0.01,
        drift_delta: float = 0.001,
        grace_period: float = 50,
        delta: float = 0.01,
        tie_threshold: float = 0.05,
        criterion: str = "information_gain",
        leaves: str = "adaptive",
        max_depth: int | None = None,
        max_bytes: int = 256 * MEBIBYTE,
    ) -> None:
        check_number("n_trees", n_trees, at_least=1, at_most=MOST_MEMBERS, whole=True)
        check_number("seed", seed, at_least=0, below=2**64, whole=True)
        check_number("resampling", resampling, above=0, at_most=LARGEST_POISSON_MEAN)
        check_number("warning_delta", warning_delta, above=0, below=1)
        check_number("drift_delta", drift_delta, above=0, at_most=warning_delta)
        if isinstance(max_features, str):
            check_choice("max_features", max_features, FEATURE_RULES)
            max_features = FEATURE_RULES[max_features]
        elif isinstance(max_features, float):
            check_number("max_features as a share", max_features, above=0, at_most=1)
            max_features = FEATURE_RULES["all"] if max_features == 1 else max_features
        else:
            check_number("max_features", max_features, at_least=1, at_most=2**31, whole=True)
        growth = growth_of(self.params, max_features)
        self._forest = Forest(
            n_trees, seed, growth, max_bytes, resampling, drift_delta, warning_delta
        )
        super().__init__(self._forest)

    @property
    def n_replacements(self) -> int:
        """How many trees have been replaced."""
        with self._reading():
            return sum(tree.replacements for tree in self._forest.trees)
