"""The model that the options ask for."""

from typing import Any

from streamcore import registry
from streamcore.errors import nearest
from streamcore.evaluation.options import Options, conflict
from streamcore.models.base import Model
from streamcore.storage.parameters import Configured, describe


def model_class(name: str | type[Model]) -> type[Model]:
    return registry.find("model", name) if isinstance(name, str) else name


def build_model(cls: type[Model], options: Options) -> Model:
    params = _changes(cls, cls.defaults(), options)
    return cls(**params)


def changed_model(model: Model, options: Options) -> Model:
    """A new model like this one, but for what the options set."""
    return model.clone(**_changes(type(model), model.params, options))


def check_unchanged(model: Model, options: Options) -> None:
    """Refuse options that ask for another model than this one."""
    if options.model is not None and options.model is not model:
        wanted = options.model if isinstance(options.model, Model) else None
        if (type(wanted) if wanted else model_class(options.model)) is not type(model) or (
            wanted and describe(wanted, named=False) != describe(model, named=False)
        ):
            raise conflict("--model", options.model, model)
    changes = _changes(type(model), model.params, options)
    # Through the constructor, which gives each parameter its standard spelling.
    asked = model.clone(**changes).params if changes else {}
    for name in changes:
        if describe(asked[name], named=False) != describe(model.params[name], named=False):
            raise conflict(name, asked[name], model.params[name])


def _changes(cls: type[Model], current: dict[str, Any], options: Options) -> dict[str, Any]:
    """The constructor's arguments that the options give."""
    known = cls.parameter_names()
    changes = {
        n: v for n in ("optimizer", "bits", "cross") if (v := getattr(options, n)) is not None
    }
    for name in changes:
        if name not in known:
            raise ValueError(f"{cls.__name__} takes no --{name}")
    settings = {name.replace("-", "_"): value for name, value in (options.set or {}).items()}
    changes |= {name: settings.pop(name) for name in list(settings) if name in known}

    optimizer: Any = changes.get("optimizer", current.get("optimizer"))
    if isinstance(optimizer, str):
        chosen = registry.find("optimizer", optimizer)
        optimizer = current["optimizer"] if type(current["optimizer"]) is chosen else chosen()
    tunable = optimizer.parameter_names() if isinstance(optimizer, Configured) else []
    for name in settings.keys() - tunable:
        takers = [n for n, c in registry.entries("OPTIMIZERS") if name in c.parameter_names()]
        hint = f"it goes with --optimizer {' or '.join(takers)}" if takers and optimizer else ""
        owner = f"{cls.__name__} with {type(optimizer).__name__}" if optimizer else cls.__name__
        raise ValueError(
            f"{owner} has no parameter {name!r}; {hint or nearest(name, known + tunable)}"
        )
    if settings or "optimizer" in changes:
        changes["optimizer"] = optimizer.clone(**settings) if settings else optimizer
    return changes
