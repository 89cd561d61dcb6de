"""Each model's counterparts in river, scikit-learn and Vowpal Wabbit."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from river import (
    cluster,
    drift,
    ensemble,
    facto,
    feature_extraction,
    forest,
    linear_model,
    naive_bayes,
    optim,
    preprocessing,
    tree,
)
from sklearn import cluster as sk_cluster
from sklearn import decomposition
from sklearn import naive_bayes as sk_bayes
from sklearn import preprocessing as sk_preprocessing
from sklearn.linear_model import SGDClassifier, SGDRegressor

Make = Callable[[], Any]


class Peers(NamedTuple):
    river: Make | None = None
    sklearn: Make | None = None
    vw: str | None = None


class StreamedKMeans(sk_cluster.MiniBatchKMeans):
    """One call of `partial_fit` is one step, so it gets scikit-learn's own batch size."""

    def partial_fit(self, X: Any, y: Any) -> None:
        for start in range(0, X.shape[0], self.batch_size):
            super().partial_fit(X[start : start + self.batch_size])


class OnePassDictionary(decomposition.MiniBatchDictionaryLearning):
    def partial_fit(self, X: Any, y: Any) -> None:
        self.fit(X)


STREAMED_K_MEANS = partial(StreamedKMeans, compute_labels=False)
ONE_PASS_DICTIONARY = partial(
    OnePassDictionary, 8, max_iter=1, fit_algorithm="cd", tol=0, max_no_improvement=None
)
_classifier, _regressor = (partial(c, shuffle=False) for c in (SGDClassifier, SGDRegressor))
_aggressive = {"learning_rate": "pa1", "eta0": 1.0, "penalty": None}
_logistic, _linear = linear_model.LogisticRegression, linear_model.LinearRegression
_tree, _regression_tree = tree.HoeffdingTreeClassifier, tree.HoeffdingTreeRegressor
_losses = optim.losses


def _sampled(learner: Make) -> Make:
    return lambda: feature_extraction.RBFSampler(n_components=5) | learner()


PEERS = {
    "logistic": Peers(_logistic, partial(_classifier, "log_loss"), "--loss_function logistic"),
    "linear": Peers(_linear, _regressor, "--loss_function squared"),
    "softmax": Peers(linear_model.SoftmaxRegression, partial(_classifier, "log_loss"), "--oaa 10"),
    "svm": Peers(partial(_logistic, loss=_losses.Hinge()), _classifier, "--loss_function hinge"),
    "huber": Peers(partial(_linear, loss=_losses.Huber()), partial(_regressor, "huber")),
    "quantile": Peers(
        partial(_linear, loss=_losses.Quantile()),
        partial(_regressor, "epsilon_insensitive"),
        "--loss_function quantile",
    ),
    "poisson": Peers(partial(_linear, loss=_losses.Poisson()), None, "--loss_function poisson"),
    "perceptron": Peers(linear_model.Perceptron, partial(_classifier, "perceptron", penalty=None)),
    "passive-aggressive": Peers(linear_model.PAClassifier, partial(_classifier, **_aggressive)),
    "passive-aggressive-regressor": Peers(
        linear_model.PARegressor, partial(_regressor, "epsilon_insensitive", **_aggressive)
    ),
    "rls": Peers(linear_model.BayesianLinearRegression),
    "newton": Peers(linear_model.BayesianLinearRegression),
    "hoeffding-tree": Peers(_tree),
    "adaptive-tree": Peers(partial(tree.HoeffdingAdaptiveTreeClassifier, seed=1)),
    "regression-tree": Peers(_regression_tree),
    "fm": Peers(partial(facto.FMClassifier, 8), None, "--loss_function logistic --lrq aa8"),
    "fm-regressor": Peers(partial(facto.FMRegressor, 8), None, "--lrq aa8"),
    "ffm": Peers(partial(facto.FFMClassifier, 4)),
    "ffm-regressor": Peers(partial(facto.FFMRegressor, 4)),
    "adaptive-forest": Peers(partial(forest.ARFClassifier, n_models=10, seed=1)),
    "retrain": Peers(lambda: drift.DriftRetrainingClassifier(_tree())),
    "bagging": Peers(lambda: ensemble.BaggingClassifier(_tree(), 10, seed=1)),
    "bagging-regressor": Peers(lambda: ensemble.BaggingRegressor(_regression_tree(), 10, seed=1)),
    "leveraging-bagging": Peers(lambda: ensemble.LeveragingBaggingClassifier(_tree(), 10, seed=1)),
    "kernel": Peers(_sampled(_logistic)),
    "kernel-regressor": Peers(_sampled(_linear)),
    "gaussian-nb": Peers(naive_bayes.GaussianNB, sk_bayes.GaussianNB),
    "multinomial-nb": Peers(naive_bayes.MultinomialNB, sk_bayes.MultinomialNB),
    "bernoulli-nb": Peers(naive_bayes.BernoulliNB, sk_bayes.BernoulliNB),
    "k-means": Peers(partial(cluster.KMeans, 8), STREAMED_K_MEANS),
    "pca": Peers(None, partial(decomposition.IncrementalPCA, 2)),
    "dictionary": Peers(None, ONE_PASS_DICTIONARY),
    "scaler": Peers(preprocessing.StandardScaler, sk_preprocessing.StandardScaler),
}
