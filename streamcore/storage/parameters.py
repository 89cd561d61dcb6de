"""Objects that are described by their constructor's arguments."""

import inspect
from functools import cache
from typing import Any, Self

import numpy as np

from streamcore import registry
from streamcore.errors import check_choice

_signature = cache(inspect.signature)


class Configured:
    """Remembers its constructor's arguments as `params`, and shows each as an attribute."""

    params: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        try:
            bound = _signature(cls.__init__).bind(self, *args, **kwargs)
        except TypeError:
            for name in kwargs:
                check_choice(f"{cls.__name__} parameter", name, cls.parameter_names())
            raise
        bound.apply_defaults()
        self.params = {}
        for name, value in list(bound.arguments.items())[1:]:
            kind = bound.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                self.params.update(value)
            elif kind is not inspect.Parameter.VAR_POSITIONAL:
                self.params[name] = value
        for name, value in self.params.items():
            if not hasattr(cls, name):
                setattr(self, name, value)
        return self

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(_signature(cls.__init__).parameters)[1:]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        declared = _signature(cls.__init__).parameters.values()
        return {each.name: each.default for each in declared if each.default is not each.empty}

    def clone(self, **changes: Any) -> Self:
        """A new object with the same parameters, apart from `changes`, that has learned nothing."""
        return type(self)(**self.params | changes)

    def __repr__(self) -> str:
        declared = _signature(type(self).__init__).parameters
        shown = [
            f"{name}={value!r}"
            for name, value in self.params.items()
            if name not in declared or repr(value) != repr(declared[name].default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Configured):
            return NotImplemented
        return bool(describe(self, named=False) == describe(other, named=False))

    def __reduce__(self) -> tuple[Any, ...]:
        return _construct, (type(self), self.params)


def _construct(cls: type, params: dict[str, Any]) -> Any:
    return cls(**params)


def describe(value: Any, named: bool = True) -> Any:
    """`value` as JSON. Without `named`, classes stand for themselves, so any class will do."""
    if isinstance(value, Configured):
        cls = registry.public_name(type(value)) if named else type(value)
        return {"class": cls, "params": {k: describe(v, named) for k, v in value.params.items()}}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [describe(item, named) for item in value]
    if isinstance(value, dict):
        return {"items": [[key, describe(item, named)] for key, item in value.items()]}
    if named and not isinstance(value, str | int | float | None):
        raise TypeError(f"a model file cannot hold the parameter {value!r}; use pickle for it")
    return value


def rebuild(description: Any) -> Any:
    """The inverse of `describe`. Tuples and arrays come back as lists."""
    if isinstance(description, list):
        return [rebuild(item) for item in description]
    if not isinstance(description, dict):
        return description
    if "items" in description:
        return dict(rebuild(description["items"]))
    cls = registry.public_class(description["class"])
    if not issubclass(cls, Configured):
        raise ValueError(f"{description['class']} cannot be built from parameters")
    return cls(**{name: rebuild(value) for name, value in description["params"].items()})
