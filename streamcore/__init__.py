"""Online learning at kernel speed. Start with `replay`, or with a model from `linear`."""

__version__ = "0.1.0"

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamcore.registry import TOPICS

if TYPE_CHECKING:
    from streamcore import checks as checks
    from streamcore import cluster as cluster
    from streamcore import compat as compat
    from streamcore import compose as compose
    from streamcore import convex as convex
    from streamcore import decomposition as decomposition
    from streamcore import drift as drift
    from streamcore import ensemble as ensemble
    from streamcore import exporting as exporting
    from streamcore import factorization as factorization
    from streamcore import kernel as kernel
    from streamcore import linear as linear
    from streamcore import metrics as metrics
    from streamcore import naive_bayes as naive_bayes
    from streamcore import optim as optim
    from streamcore import report as report
    from streamcore import stats as stats
    from streamcore import streams as streams
    from streamcore import tree as tree
    from streamcore.errors import InputError as InputError
    from streamcore.errors import ModelFileError as ModelFileError
    from streamcore.evaluation.demo import demo as demo
    from streamcore.evaluation.live import Live as Live
    from streamcore.evaluation.predicting import predict as predict
    from streamcore.evaluation.result import Run as Run
    from streamcore.evaluation.run import inspect as inspect
    from streamcore.evaluation.run import replay as replay
    from streamcore.explaining.explanation import Explanation as Explanation
    from streamcore.explaining.explanation import explain as explain
    from streamcore.exporting.writing import Export as Export
    from streamcore.exporting.writing import export as export
    from streamcore.guarding.live import Guard as Guard
    from streamcore.storage.modelfile import load as load

# Everything loads on first use, because start-up time counts on the command line.
_HOMES = {
    "Explanation": "explaining.explanation",
    "Export": "exporting.writing",
    "Guard": "guarding.live",
    "InputError": "errors",
    "Live": "evaluation.live",
    "ModelFileError": "errors",
    "Run": "evaluation.result",
    "demo": "evaluation.demo",
    "explain": "explaining.explanation",
    "export": "exporting.writing",
    "inspect": "evaluation.run",
    "predict": "evaluation.predicting",
    "replay": "evaluation.run",
    "load": "storage.modelfile",
}
__all__ = [*TOPICS, "report", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in (*TOPICS, "report"):
        return import_module(f"streamcore.{name}")
    if name in _HOMES:
        return getattr(import_module(f"streamcore.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'streamcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
