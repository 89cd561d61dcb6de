"""A model for each setting of a grid, all reading the log in one way."""

from streamcore.evaluation.choice import build_model, changed_model, model_class
from streamcore.evaluation.foreign import is_foreign
from streamcore.evaluation.history import History
from streamcore.evaluation.options import Options
from streamcore.evaluation.setup import check_model_crosses, start
from streamcore.evaluation.timing import check_timing
from streamcore.models.base import Classifier, Model
from streamcore.sources.files import Inputs
from streamcore.sweeps.grid import Setting, check_memory
from streamcore.sweeps.leaderboard import quantile_of


def entrants(inputs: Inputs, settings: list[Setting]) -> tuple[list[Model], Options]:
    """Each model as its own replay would start it, and the options as the first saves them."""
    first, options = start(inputs, _with_own_model(settings[0].options))
    models, needed = [first], 0
    for setting in settings:
        if setting is not settings[0]:
            models.append(_beside(first, options, _with_own_model(setting.options)))
            check_model_crosses(models[-1], inputs)
        # The tables are not touched yet, so they take no memory so far.
        needed += models[-1].nbytes + models[-1].history.nbytes
        check_memory(needed + first.nbytes, len(settings))
    return models, options


def _with_own_model(options: Options) -> Options:
    """A model object is only the pattern of a sweep's models."""
    given = options.model
    if given is None or isinstance(given, str | type):
        return options
    if is_foreign(given):
        raise ValueError("--grid needs one of streamcore's models")
    if given != given.clone():
        raise ValueError("a grid trains new models, but this one has learned; pass model.clone()")
    unset = dict.fromkeys(("optimizer", "set", "bits", "cross"))
    return options._replace(model=changed_model(given, options), **unset)


def _beside(first: Model, shared: Options, own: Options) -> Model:
    model = own.model
    if not isinstance(model, Model):
        model = build_model(type(first) if model is None else model_class(model), own)

    def reading(each: Model) -> tuple[object, ...]:
        two = getattr(each, "two_classes", False) and first.history.classes != 2
        return each.number_style, each.supervised, isinstance(each, Classifier), two

    if reading(model) != reading(first):
        raise ValueError(
            f"{type(model).__name__} and {type(first).__name__} read a log's numbers or labels "
            "differently, so they cannot share one parse; give each a run of its own"
        )
    if quantile_of(model) != quantile_of(first):
        raise ValueError(
            "models of different quantiles, or of a quantile and the mean, predict different "
            "things, so no loss ranks them; give each a run of its own"
        )
    model.facts = first.facts
    model.bind()
    timing = shared._replace(delay_policy=own.delay_policy)
    timing = check_timing(timing, first.history.classes == 2, model._learner.can_amend)
    History.begin(model, first.history.classes, timing.settings())
    return model
