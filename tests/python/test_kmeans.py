import numpy as np
import pytest

import wiremill

theirs = pytest.importorskip("sklearn.cluster")


def blobs(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(12, columns))[random.integers(0, 12, rows)] + random.normal(
        size=(rows, columns)
    )


@pytest.mark.filterwarnings("ignore:.*distinct rows")
def test_it_passes_scikit_learns_checks(device):
    from sklearn.utils.estimator_checks import check_estimator

    results = check_estimator(wiremill.KMeans(device=device), on_skip=None, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize(("columns", "k", "tol"), [(2, 3, 0), (20, 12, 1e-4), (80, 50, 0)])
def test_from_the_same_start_it_matches_scikit_learn_in_float64(device, kind, columns, k, tol):
    data = (blobs(6000, columns) + 1000).astype(kind)
    weights = np.random.default_rng(1).random(len(data)) if k == 50 else None
    options = {"n_clusters": k, "init": data[:k].astype(np.float64), "n_init": 1, "tol": tol}
    expected = theirs.KMeans(**options).fit(data.astype(np.float64), sample_weight=weights)
    found = wiremill.KMeans(device=device, **options).fit(data, sample_weight=weights)
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-12)
    assert (found.inertia_, found.n_iter_) == (pytest.approx(expected.inertia_, rel=1e-9), expected.n_iter_)
    assert found.score(data, sample_weight=weights) == -found.inertia_
    np.testing.assert_array_equal(found.transform(data.astype(np.float64)).argmin(1), found.predict(data))


def test_an_empty_cluster_is_mended_as_scikit_learn_does(device):
    data = blobs(500, 3)
    options = {"n_clusters": 4, "init": np.vstack([data[:3], np.full(3, 1e3)]), "n_init": 1}
    found = wiremill.KMeans(device=device, **options).fit(data)
    np.testing.assert_array_equal(found.labels_, theirs.KMeans(**options).fit(data).labels_)


def test_too_many_clusters_give_a_warning():
    with pytest.warns(UserWarning, match="the data has 2"):
        fitted = wiremill.KMeans(3).fit([[1], [5], [1], [5]])
    assert (fitted.inertia_, set(fitted.labels_), len(fitted.cluster_centers_)) == (0, {0, 1}, 3)


def test_its_starts_are_as_good_as_scikit_learns():
    random = np.random.default_rng(2)
    sizes = random.zipf(1.5, 40).clip(1, 300) * 20
    data = np.repeat(random.normal(0, 30, (40, 6)), sizes, 0) + random.normal(size=(sizes.sum(), 6))
    assert len(data) > 10_000
    ours, expected = (
        np.mean([kind(40, random_state=seed).fit(data).inertia_ for seed in range(5)])
        for kind in (wiremill.KMeans, theirs.KMeans)
    )
    assert ours < 1.1 * expected
    one, best = (wiremill.KMeans(60, n_init=starts, random_state=0).fit(data).inertia_ for starts in (1, 6))
    assert best < one
