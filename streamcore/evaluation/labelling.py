"""Class numbers for the labels that reader threads meet."""

import math

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.batch import BadRow
from _streamcore.core.hashing import text_hash
from streamcore.models.base import Classifier
from streamcore.models.labels import Classes, group_labels, identity, label_from_text


class Labelling:
    """Threads meet labels in any order, so they only give each spelling a token, and `numbers`
    assigns classes in the order of the rows. A model whose two classes are known needs no tokens.

    `negative` is how this log spells "no", 0 or -1. The other one is then a third label.
    """

    def __init__(self, model: Classifier, negative: int) -> None:
        self._model, self._negative = model, negative
        self._fixed = model.two_classes and None not in model._classes.labels
        self._classes = Classes(model._classes.labels, model.two_classes)
        self._spellings: dict[float, str] = {}

    def token(self, text: str) -> float:
        if not self._fixed:
            token = float(text_hash(text.encode()) >> 12)
            self._spellings[token] = text
            return token
        if identity(text) == -1 - self._negative and isinstance(self._classes.labels[0], bool):
            raise BadRow(f"{text} is a third label, but the classes are {self._negative} and 1")
        return self._classes.number(label_from_text(text))

    def numbers(
        self, tokens: NDArray[np.float64], weights: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], dict[int, BadRow]]:
        """Each row's class number or NaN, and the rows whose label the model refuses."""
        if self._fixed:
            return tokens, {}
        rows = np.flatnonzero(~np.isnan(tokens) & (weights > 0))
        firsts, groups = group_labels(tokens[rows])
        codes, faults = np.full(len(firsts), math.nan), dict[int, BadRow]()
        for group, token in enumerate(tokens[rows[firsts]].tolist()):
            try:
                codes[group] = self._model._label_code(label_from_text(self._spellings[token]), 1)
            except BadRow as error:
                faults |= dict.fromkeys(rows[groups == group].tolist(), error)
        numbers = np.full(len(tokens), math.nan)
        numbers[rows] = codes[groups]
        return numbers, faults
