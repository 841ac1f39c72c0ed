"""k-means as a scikit-learn estimator. The package imports this only when it is asked for."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._errors import UsageError, warn
from ._inputs import is_on_gpu, view_of
from ._matrix import matrix
from ._options import DEVICE, Device, filled

DEFAULTS = _core.KMeansOptions()


def doubles_of(array: Any, **rules: Any) -> Any:
    """Starts and weights are small beside the data, and are read on the host."""
    if is_on_gpu(array):
        array = np.asarray(matrix(array, dtype="float64")).reshape(tuple(array.shape))
    return check_array(array, dtype=np.float64, order="C", **rules)


def weights_of(sample_weight: Any, rows: int) -> Any:
    if sample_weight is None:
        return None
    weights = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = doubles_of(weights, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1:
        raise UsageError(f"sample_weight must have one dimension, not {weights.ndim}")
    return weights


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Lloyd's k-means on the GPU or on all cores, with the main parameters of sklearn.cluster.KMeans.

    X may also be an array in GPU memory, which is used where it lies. Results are NumPy arrays, and are the
    same on every device. Labels are those of float64 arithmetic, also for float32 data.

    Parameters
    ----------
    n_clusters
        Beyond the number of distinct rows, clusters stay empty, with a warning.
    init
        "k-means++", which picks from the candidates of k-means||, or the first centres.
    n_init
        How many starts to try; "auto" is 1. The one with the least inertia is kept.
    max_iter
        Of each start.
    tol
        A start ends when its centres' squared moves add up to less than this share of the mean variance.
    random_state
        An integer for the same result on every run, a numpy.random.RandomState, or None.
    device
        "auto" works on the GPU if X lies there, and otherwise on whichever device should be faster.
    threads
        Worker threads; one for each core by default.
    gpu_memory
        The most bytes of GPU memory to work in. Rows that do not fit are streamed.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
    inertia_ : float
    n_iter_ : int
    """

    __module__ = "wiremill"

    def __init__(
        self,
        n_clusters: int = DEFAULTS.n_clusters,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = DEFAULTS.max_iterations,
        tol: float = DEFAULTS.tolerance,
        random_state: Any = None,
        device: Device = DEVICE,
        threads: int | None = None,
        gpu_memory: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.gpu_memory = gpu_memory

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if isinstance(self.init, str) and self.init != "k-means++":
            raise UsageError(f'init must be "k-means++" or an array of centres, not {self.init!r}')
        state = self.random_state
        options = filled(
            _core.KMeansOptions(),
            n_clusters=self.n_clusters,
            starts=None if self.n_init == "auto" else self.n_init,
            max_iterations=self.max_iter,
            tolerance=self.tol,
            seed=state
            if isinstance(state, Integral)
            else check_random_state(state).randint(2**63, dtype=np.int64),
        )
        data = self._rows(X, reset=True)
        start = None if isinstance(self.init, str) else doubles_of(self.init, input_name="init")
        found = _core.kmeans(self._where(), data, options, start, weights_of(sample_weight, data.rows))
        self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_, note = found
        if note:
            warn(f"{note}: the other clusters are empty", ConvergenceWarning)
        self._n_features_out = self.n_clusters
        return self

    def predict(self, X: Any) -> Any:
        """The nearest centre of each row."""
        data = self._rows(X)
        return _core.assign(self._where(), data, self._centres(), None)[0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X."""
        data = self._rows(X)
        return -_core.assign(self._where(), data, self._centres(), weights_of(sample_weight, data.rows))[1]

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre. It is computed on the CPU."""
        data = self._rows(X)
        found = _core.distances(self._where(), data, self._centres())
        return found.astype(np.float32) if data.dtype == "float32" else found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _where(self) -> _core.ContextOptions:
        return filled(
            _core.ContextOptions(), device=self.device, threads=self.threads, gpu_memory=self.gpu_memory
        )

    def _centres(self) -> Any:
        return doubles_of(self.cluster_centers_, input_name="cluster_centers_")

    def _rows(self, X: Any, reset: bool = False) -> _core.Matrix:
        if not reset:
            check_is_fitted(self)
        if not is_on_gpu(X):
            # The library looks for NaN and infinities in a pass that it makes anyway.
            X = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
            return view_of(np.require(X, X.dtype.newbyteorder("="), "A"))
        if len(X.shape) != 2:
            raise UsageError(f"X must have two dimensions, not {len(X.shape)}")
        return view_of(validate_data(self, X, reset=reset, skip_check_array=True))
