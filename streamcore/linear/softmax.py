"""Softmax regression."""

from _streamcore.linear.softmax import SoftmaxLearner
from _streamcore.linear.standardising import StandardisingLearner
from streamcore.linear.crosses import Crosses
from streamcore.linear.models import HashedModel
from streamcore.models.base import Classifier


class SoftmaxRegression(HashedModel, Classifier):
    """Up to 1,024 classes under log loss. A new class may arrive at any time.

    It has no learning rate and takes numbers of any scale and offset: it standardises them as it
    goes, and learns by a diagonal extended Kalman filter (Singhal and Wu 1989).

    bits: the table has 2**bits slots of 64 bytes. A feature takes one slot per four classes.
    cross: products of columns, as in `LogisticRegression`.

    >>> model = SoftmaxRegression()
    >>> for _ in range(20):
    ...     for grams, animal in (25, "mouse"), (4000, "cat"), (9000, "dog"):
    ...         model.learn_one({"grams": grams}, animal)
    >>> model.predict_one({"grams": 4200})
    'cat'
    """

    def __init__(self, bits: int = 20, cross: Crosses = ()) -> None:
        super().__init__(StandardisingLearner(SoftmaxLearner(self._hasher(bits, cross))))
