from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster, datasets, decomposition

from streamcore.cluster import MiniBatchKMeans
from streamcore.decomposition import IncrementalPCA, MiniBatchDictionaryLearning


def test_pca_agrees_with_the_batch_fit(digits):
    X, model = digits[0], IncrementalPCA(10)
    model.learn_many(X)
    batch = decomposition.PCA(10, svd_solver="full").fit(X)
    np.testing.assert_allclose(model.components(range(64)), batch.components_, atol=1e-9)
    np.testing.assert_allclose(model.explained_variance, batch.explained_variance_)
    np.testing.assert_allclose(model.explained_variance_ratio, batch.explained_variance_ratio_)
    np.testing.assert_allclose(model.transform_many(X), batch.transform(X), atol=1e-9)


def test_pca_takes_one_row_batches_far_from_zero(random):
    X, model = random.normal(size=(100, 4)) * [5, 3, 2, 1], IncrementalPCA(3)
    for row in X + 1e9:
        model.learn_many([row])
        assert np.isfinite(model.transform_many([row])).all()
    np.testing.assert_allclose(
        model.components(), decomposition.PCA(3).fit(X).components_, atol=1e-5
    )


def test_pca_serves_many_threads_right_after_learning(digits):
    X, model = digits[0], IncrementalPCA(5)
    model.learn_many(X)
    expected = model.copy().transform_many(X)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(Z, expected) for Z in pool.map(model.transform_many, [X] * 8))


def test_refreshed_axes_keep_their_direction(random):
    model, signs = IncrementalPCA(1, refresh_every=10), set()
    for _ in range(30):
        model.learn_many(random.normal(size=(10, 1)) * [1, -1] + random.normal(0, 0.2, (10, 2)))
        signs.add(np.sign(model.components()[0, 0]))
    assert len(signs) == 1


@pytest.mark.parametrize("source", ["digits", "blobs"])
def test_the_k_means_objective_is_within_2_percent_of_scikit_learns(source, digits):
    X = (
        digits[0]
        if source == "digits"
        else datasets.make_blobs(9000, 6, centers=10, random_state=0)[0]
    )
    ours = theirs = 0
    for seed in range(3):
        model = MiniBatchKMeans(10, seed=seed)
        model.learn_many(X)
        centres = model.centers(range(X.shape[1]))
        ours += np.sum((X - centres[model.predict_many(X)]) ** 2)
        theirs += cluster.MiniBatchKMeans(10, random_state=seed).fit(X).inertia_
    assert ours <= 1.02 * theirs


def test_a_centre_is_the_weighted_mean_of_its_rows(random):
    X, weights = random.normal(size=(110, 3)), random.random(110)
    model = MiniBatchKMeans(1, batch_size=20, sample_size=10)
    model.learn_many(X, weights=weights)
    np.testing.assert_allclose(model.centers()[0], np.average(X, 0, weights))


def test_centres_that_start_alike_come_apart(random):
    model = MiniBatchKMeans(2, batch_size=10, sample_size=20)
    model.learn_many(np.ones((20, 1)))
    model.learn_many(random.choice([1.0, 9.0], (2000, 1)))
    assert sorted(model.centers().ravel()) == pytest.approx([1, 9], abs=0.3)


def lasso_objective(X, codes, atoms, alpha):
    return np.sum((X - codes @ atoms) ** 2) / 2 + alpha * np.abs(codes).sum()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("k", "alpha"), [(16, 0.2), (32, 1.0)])
def test_the_dictionary_objective_is_within_2_percent_of_scikit_learns(digits, k, alpha):
    X, model = digits[0], MiniBatchDictionaryLearning(k, alpha)
    model.learn_many(np.tile(X, (3, 1)))
    atoms = model.components(range(64))
    assert np.linalg.norm(atoms, axis=1).max() <= 1 + 1e-12
    peer = decomposition.MiniBatchDictionaryLearning(
        k, alpha=alpha, max_iter=3, fit_algorithm="cd", random_state=0
    ).fit(X)

    def best(atoms):
        codes = decomposition.sparse_encode(X, atoms, algorithm="lasso_cd", alpha=alpha)
        return lasso_objective(X, codes, atoms, alpha)

    ours = lasso_objective(X, model.transform_many(X), atoms, alpha)
    assert ours == pytest.approx(best(atoms), rel=1e-4)
    assert ours <= 1.02 * best(peer.components_)


def k_means_ratio(X, k):
    """Our objective over scikit-learn's, which draws its batches from the whole table."""
    ours = theirs = 0
    for seed in range(5):
        model = MiniBatchKMeans(k, seed=seed)
        model.learn_many(X)
        ours += np.sum(model.transform_many(X).min(axis=1) ** 2)
        theirs += cluster.MiniBatchKMeans(k, random_state=seed).fit(X).inertia_
    return ours / theirs


def test_k_means_is_within_2_percent_on_rows_in_time_order(data):
    table = pd.read_csv(data / "electricity.csv.zip").drop(columns="class")
    assert k_means_ratio(table.to_numpy(float), 8) <= 1.02


def test_k_means_finds_clusters_that_come_one_after_another():
    X, blob = datasets.make_blobs(20_000, 6, centers=10, random_state=0)
    assert k_means_ratio(X[np.argsort(blob)], 10) <= 1.02


def test_clusters_keep_their_numbers_when_a_new_one_appears(random):
    model, old = MiniBatchKMeans(4), [[0.0], [100.0]]
    model.learn_many(
        random.choice([0, 100, 200, 203], (3000, 1)) + random.normal(0, 0.1, (3000, 1))
    )
    before = model.predict_many(old)
    model.learn_many(random.normal(1000, 0.1, (3000, 1)))
    assert sorted(model.centers().ravel()) == pytest.approx([0, 100, 201.5, 1000], abs=1)
    assert model.predict_many(old).tolist() == before.tolist()
