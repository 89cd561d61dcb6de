"""Write api.md from the docstrings: python docs/build_api.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import streamcore as sc
from streamcore.models.base import Classifier, Model, Regressor
from streamcore.storage.state import Persistent

PAGE = Path(__file__).with_name("api.md")
#: Their methods are listed once, and not under each subclass.
SHARED = Persistent, Model, Classifier, Regressor
INTERNAL_TOPICS = "evaluation", "exporting"
#: What one part of the library calls on another.
INTERNAL_METHODS = r"_.*|bind|adopt_.*|use_threads|of|index|count|to_json|terms|weights"


def signature(function: Any) -> str:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return ""
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def described(thing: Any) -> str:
    """The docstring, with its examples fenced and its parameters as a list."""
    parts = []
    for part in inspect.cleandoc(thing.__doc__ or "").split("\n\n"):
        if part.startswith(">>>"):
            parts.append(f"```pycon\n{part}\n```")
        else:
            listed = re.sub(r"(?m)^(\w+(?:, \w+)*): ", r"- `\1`: ", part)
            parts.append(re.sub(r"(?m)^(- .*\n(?: .*\n)*)(?=[^- ])", r"\1\n", listed))
    return "\n\n".join(parts)


def members(cls: type) -> Iterator[str]:
    inherited = [base for base in SHARED if base is not cls]
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        is_property = isinstance(member, property)
        if (
            not (is_property or inspect.isfunction(member) or "cython" in type(member).__name__)
            or (re.fullmatch(INTERNAL_METHODS, name) and not (is_property and name == "weights"))
            or any(issubclass(cls, base) and hasattr(base, name) for base in inherited)
        ):
            continue
        summary = " ".join(inspect.cleandoc(member.__doc__ or "").split("\n\n")[0].split())
        call = "" if is_property else signature(member)
        yield f"- `.{name}{call}`" + f": {summary}" * bool(summary)


def entry(name: str, thing: Any) -> Iterator[str]:
    is_class = isinstance(thing, type)
    takes_arguments = not (is_class and (issubclass(thing, tuple | Exception) or thing in SHARED))
    yield f"### {name}"
    if takes_arguments:
        yield f"`{name}{signature(thing.__init__ if is_class else thing)}`"
    yield described(thing)
    if is_class and not issubclass(thing, Exception):
        yield "\n".join(members(thing))


def sections() -> Iterator[str]:
    yield "# API reference"
    yield "`python docs/build_api.py` writes this page from the docstrings. `sc` is `streamcore`."
    public = {name: getattr(sc, name) for name in sc.__all__ if name not in INTERNAL_TOPICS}
    topics = {name: each for name, each in public.items() if inspect.ismodule(each)}
    yield " · ".join(f"[{name}](#sc{name})" for name in topics)
    yield "## sc"
    for name in sorted(public.keys() - topics.keys(), key=lambda name: (name.lower(), name)):
        yield from entry(f"sc.{name}", public[name])
    yield "## What classes share"
    for cls in SHARED:
        yield from entry(cls.__name__, cls)
    for topic, module in topics.items():
        yield from (f"## sc.{topic}", described(module))
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                yield from entry(f"sc.{topic}.{name}", thing)


def page() -> str:
    return "\n\n".join(filter(None, sections())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
