"""The settings that all trees share, checked and put in the kernels' terms."""

from typing import Any

from _streamcore.tree.hoeffding import LeafRule
from _streamcore.tree.splits import Criterion
from streamcore.errors import check_choice, check_number

MEBIBYTE = 2**20
LEAST_BYTES = 16_384
MOST_BYTES = 2**40

CRITERIA = {"information_gain": Criterion.INFORMATION, "gini": Criterion.GINI}
CLASS_LEAVES = {
    "majority": LeafRule.PLAIN,
    "naive_bayes": LeafRule.MODEL,
    "adaptive": LeafRule.ADAPTIVE,
}
NUMBER_LEAVES = {"mean": LeafRule.PLAIN, "linear": LeafRule.MODEL, "adaptive": LeafRule.ADAPTIVE}


def growth_of(params: dict[str, Any], max_features: float = 0) -> dict[str, float]:
    """The kernels' `Growth`, from a model's parameters. Without a criterion it is a regressor's."""
    check_number("grace_period", params["grace_period"], above=0)
    check_number("delta", params["delta"], above=0, below=1)
    check_number("tie_threshold", params["tie_threshold"], at_least=0)
    check_number(
        "max_bytes",
        params["max_bytes"],
        at_least=LEAST_BYTES * params.get("n_trees", 1),
        at_most=MOST_BYTES,
        whole=True,
    )
    if (max_depth := params["max_depth"]) is not None:
        check_number("max_depth", max_depth, at_least=0, at_most=2**31, whole=True)
    if "criterion" in params:
        check_choice("criterion", params["criterion"], CRITERIA)
        criterion, leaves = CRITERIA[params["criterion"]], CLASS_LEAVES
    else:
        criterion, leaves = Criterion.VARIANCE, NUMBER_LEAVES
    check_choice("leaves", params["leaves"], leaves)
    return {
        "grace_period": params["grace_period"],
        "delta": params["delta"],
        "tie_threshold": params["tie_threshold"],
        "criterion": criterion,
        "leaves": leaves[params["leaves"]],
        "max_depth": 2**31 if max_depth is None else max_depth,
        "max_features": max_features,
    }
