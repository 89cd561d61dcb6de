"""Rows as combinations of a few learned directions."""

import numpy as np
from numpy.typing import NDArray

from _streamcore.core.learner import MAX_CLASSES
from _streamcore.dense.dictionary import DictionaryLearner
from _streamcore.dense.pca import PrincipalLearner
from streamcore.errors import check_number
from streamcore.models.coordinates import Features, Transformer

__all__ = ["IncrementalPCA", "MiniBatchDictionaryLearning"]

_REFRESH_IN_A_PIPELINE = 1000


class IncrementalPCA(Transformer):
    """Exact principal components of all rows so far, for up to 2,048 features.

    It keeps the running covariance, so batches may have any size, down to one row.

    n_components: up to 1,024. Those beyond the number of features are zero.
    refresh_every: solve for the axes after rows 1, 2, 4, … and then once in this many, keeping
        their signs. With None they are solved on demand, which takes time cubic in the features
        on the first use after any learning; in a pipeline, None means 1,000.

    >>> model = IncrementalPCA(n_components=1)
    >>> model.learn_many([[3.0, 4.0], [0.0, 0.0], [-3.0, -4.0]])
    >>> model.components().round(6).tolist(), round(model.transform_one({0: 6, 1: 8})[0], 6)
    ([[0.6, 0.8]], 10.0)

    Hotelling (1933), Analysis of a complex of statistical variables into principal components.
    """

    _kernel: PrincipalLearner

    def __init__(self, n_components: int = 2, refresh_every: int | None = None) -> None:
        check_number("n_components", n_components, at_least=1, at_most=MAX_CLASSES, whole=True)
        if refresh_every is not None:
            check_number("refresh_every", refresh_every, at_least=1, at_most=2**40, whole=True)
        super().__init__(PrincipalLearner(n_components, refresh_every or 0))

    def components(self, features: Features = None) -> NDArray[np.float64]:
        """One axis per row, with a column for each of `features` or of the array."""
        with self._reading():
            return self._by_feature(self._kernel.current_basis()[1:], features)

    def mean(self, features: Features = None) -> NDArray[np.float64]:
        """The point that is transformed to zero."""
        with self._reading():
            return self._by_feature(self._kernel.current_basis()[0], features)

    @property
    def explained_variance(self) -> NDArray[np.float64]:
        """The unbiased variance of all rows along each principal axis."""
        with self._reading():
            return self._kernel.spectrum()[1]

    @property
    def explained_variance_ratio(self) -> NDArray[np.float64]:
        with self._reading():
            _, variances, total = self._kernel.spectrum()
        return variances / (total or 1)

    def _as_step(self) -> Transformer:
        return self.clone(refresh_every=self.params["refresh_every"] or _REFRESH_IN_A_PIPELINE)


class MiniBatchDictionaryLearning(Transformer):
    """Atoms of length at most 1, of which each row is a sparse sum, for up to 8,192 features.

    A row x is transformed to the code that minimises ‖x − code·atoms‖²/2 + alpha·‖code‖₁.

    n_components: the number of atoms, up to 1,024. They start as the first rows.
    alpha: in the units of the data. A row shorter than alpha has the code zero.
    batch_size: the atoms move after this many rows, however the rows are handed over.

    >>> model = MiniBatchDictionaryLearning(n_components=2, alpha=0.5)
    >>> model.learn_many([[3.0, 0.0], [0.0, 2.0]] * 100)
    >>> model.transform_one({1: 4.0})
    {0: 0.0, 1: 3.5}

    Mairal, Bach, Ponce and Sapiro (2009), Online dictionary learning for sparse coding.
    """

    def __init__(self, n_components: int = 8, alpha: float = 1.0, batch_size: int = 64) -> None:
        check_number("n_components", n_components, at_least=1, at_most=MAX_CLASSES, whole=True)
        check_number("alpha", alpha, above=0)
        check_number("batch_size", batch_size, at_least=1, at_most=2**40, whole=True)
        super().__init__(DictionaryLearner(n_components, alpha, batch_size))

    def components(self, features: Features = None) -> NDArray[np.float64]:
        """One atom per row, with a column for each of `features` or of the array."""
        with self._reading():
            return self._by_feature(self._kernel.arrays["atoms"], features)


MODELS = {"pca": IncrementalPCA, "dictionary": MiniBatchDictionaryLearning}
