"""Finds public classes by name, for model files and the command line.

A topic is a public module. A file may name any class in a topic's `__all__`, and nothing else.
A topic gives its models and optimizers their short names in `MODELS` and `OPTIMIZERS`.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from streamcore.errors import nearest

TOPICS = (
    "linear",
    "optim",
    "tree",
    "factorization",
    "metrics",
    "drift",
    "ensemble",
    "stats",
    "convex",
    "streams",
    "kernel",
    "naive_bayes",
    "cluster",
    "decomposition",
    "compose",
    "compat",
    "checks",
    "evaluation",
    "exporting",
)


def public_name(cls: type) -> str:
    """The name under which `cls` is saved, such as 'linear.LogisticRegression'."""
    package, topic, *_ = [*cls.__module__.split("."), ""]
    name = f"{topic}.{cls.__name__}"
    if package != "streamcore" or public_class(name) is not cls:
        raise TypeError(
            f"{cls.__qualname__} is not one of streamcore's classes, so a model file cannot "
            "name it; use pickle for your own classes"
        )
    return name


def public_class(name: str) -> type:
    topic, _, attribute = name.partition(".")
    if topic in TOPICS:
        module = import_module(f"streamcore.{topic}")
        if attribute in module.__all__ and isinstance(found := getattr(module, attribute), type):
            return found
    raise ValueError(f"this version of streamcore has no class {name!r}")


def entries(table: str) -> Iterator[tuple[str, Any]]:
    """The (short name, class) pairs of `MODELS` or `OPTIMIZERS`, importing topics as it goes."""
    for topic in TOPICS:
        yield from getattr(import_module(f"streamcore.{topic}"), table, {}).items()


def find(kind: str, name: str) -> Any:
    """The 'model' or 'optimizer' class with this short name."""
    table = f"{kind.upper()}S"
    for known, cls in entries(table):
        if known == name.casefold():
            return cls
    raise ValueError(f"unknown {kind} {name!r}; {nearest(name, dict(entries(table)))}")


def find_class(name: str) -> Any:
    """The public class with this name, such as 'InverseSqrt' or 'drift.ADWIN'."""
    for topic in () if "." in name else TOPICS:
        if name in import_module(f"streamcore.{topic}").__all__:
            return public_class(f"{topic}.{name}")
    return public_class(name)
