"""Loan applicants, sorted into two groups by one of ten rules."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace as Applicants
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcore.errors import check_number
from streamcore.streams.changes import Drift
from streamcore.streams.stream import Columns, Stream

# Money is in thousands inside this module.
MONEY = ("salary", "commission", "house_value", "loan")
RANGES = {
    "salary": (20, 150),
    "commission": (10, 75),
    "age": (20, 80),
    "house_value": (50, 1350),
    "house_years": (1, 30),
    "loan": (0, 500),
}
# The names have letters, so that no reader takes a category for a number.
CATEGORIES = {
    "education": np.array([f"level{level}" for level in range(5)]),
    "car": np.array([f"make{make}" for make in range(1, 21)]),
    "zipcode": np.array([f"zip{code}" for code in range(9)]),
}


def _within(values: NDArray[Any], low: Any, width: float) -> Any:
    return (low <= values) & (values <= low + width)


def _by_age(a: Applicants, young: Any, middle: Any, old: Any) -> Any:
    return np.where(a.age < 40, young, np.where(a.age < 60, middle, old))


def _typical_pay(a: Applicants, pay: NDArray[Any]) -> Any:
    return _within(pay, _by_age(a, 50, 75, 25), 50)


def _typical_education(a: Applicants) -> Any:
    return _by_age(a, a.education <= 1, _within(a.education, 1, 2), a.education >= 2)


def _pay_fits_education(a: Applicants) -> Any:
    low = np.where(_typical_education(a), _by_age(a, 25, 50, 50), _by_age(a, 50, 75, 25))
    return _within(a.salary, low, 50)


def _loan_fits_pay(a: Applicants) -> Any:
    typical = _typical_pay(a, a.salary)
    low = np.where(typical, _by_age(a, 100, 200, 300), _by_age(a, 200, 300, 100))
    return _within(a.loan, low, 200)


def _income(a: Applicants) -> Any:
    return 2 * (a.salary + a.commission) / 3


def _equity(a: Applicants) -> Any:
    return a.house_value * np.maximum(a.house_years - 20, 0) / 10


RULES: tuple[Callable[[Applicants], Any], ...] = (
    lambda a: (a.age < 40) | (a.age >= 60),
    lambda a: _typical_pay(a, a.salary),
    _typical_education,
    _pay_fits_education,
    _loan_fits_pay,
    lambda a: _typical_pay(a, a.salary + a.commission),
    lambda a: _income(a) - a.loan / 5 > 20,
    lambda a: _income(a) - 5 * a.education > 20,
    lambda a: _income(a) - 5 * a.education - a.loan / 5 > 10,
    lambda a: _income(a) - 5 * a.education + _equity(a) / 5 > 10,
)


class Agrawal(Stream):
    """Six numbers and three categories about a loan applicant. Label 1 is the paper's group A.

    n_rows, drift, noise, seed: as in `SEA`.
    concepts: from 0 to 9, for the paper's functions 1 to 10. In 7 and 9 nearly every label is 1.
    perturbation: after labelling, each number moves by up to this share of its range.

    >>> x, y = next(iter(Agrawal()))
    >>> [name for name, value in x.items() if isinstance(value, str)]
    ['education', 'car', 'zipcode']
    >>> y == (not 40 <= x["age"] < 60)
    True

    Agrawal, Imielinski and Swami (1993), Database mining: a performance perspective.
    """

    _n_concepts = len(RULES)

    def __init__(
        self,
        n_rows: int = 100_000,
        drift: Drift | None = None,
        concepts: Sequence[int] = (0, 1, 2, 3),
        noise: float = 0.0,
        seed: int = 0,
        perturbation: float = 0.0,
    ) -> None:
        super().__init__(n_rows, drift, concepts, noise, seed)
        check_number("perturbation", perturbation, at_least=0, at_most=1)
        self._perturbation = perturbation

    def _draw(self, random: np.random.Generator, rows: int) -> Columns:
        def amount(name: str) -> NDArray[np.float64]:
            return random.uniform(*RANGES[name], rows)

        def years(name: str) -> NDArray[np.float64]:
            return random.integers(*RANGES[name], rows, endpoint=True).astype(np.float64)

        codes = {name: random.integers(0, len(names), rows) for name, names in CATEGORIES.items()}
        salary = amount("salary")
        return {
            "salary": salary,
            "commission": np.where(salary < 75, amount("commission"), 0),
            "age": years("age"),
            **codes,
            "house_value": (9 - codes["zipcode"]) * random.uniform(50, 150, rows),
            "house_years": years("house_years"),
            "loan": amount("loan"),
        }

    def _classify(self, features: Columns, concept: int) -> NDArray[np.bool_]:
        return np.asarray(RULES[concept](Applicants(**features)))

    def _present(self, features: Columns, random: np.random.Generator) -> Columns:
        shown = features | {name: names[features[name]] for name, names in CATEGORIES.items()}
        for name, (low, high) in RANGES.items():
            column = features[name]
            if self._perturbation:
                shift = self._perturbation * (high - low) * random.uniform(-1, 1, len(column))
                # Who has no commission still has none.
                column = np.where(column == 0, 0, np.clip(column + shift, low, high))
            shown[name] = 1000 * column if name in MONEY else column.round()
        return shown
