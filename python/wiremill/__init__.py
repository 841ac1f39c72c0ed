"""Flow features of packet captures, scans for patterns and signatures, quantiles and clusters."""

from typing import TYPE_CHECKING, Any

from . import _core
from ._clusters import ClusterReader, cluster
from ._core import Devices, Gpu, devices
from ._errors import DamageWarning, DeviceError, Error, FormatError, UsageError, WiremillWarning
from ._flows import FlowReader, flows, stream_flows
from ._matcher import Matcher
from ._matrix import Matrix, matrix
from ._quantiles import QuantileReader, quantiles, stream_quantiles
from ._scan import ScanReader, scan, stream_scan
from ._signatures import Signatures
from ._sketch import QuantileSketch, quantile

if TYPE_CHECKING:
    from ._kmeans import KMeans as KMeans

__version__: str = _core.version

__all__ = [
    "ClusterReader",
    "DamageWarning",
    "DeviceError",
    "Devices",
    "Error",
    "FlowReader",
    "FormatError",
    "Gpu",
    "Matcher",
    "Matrix",
    "QuantileReader",
    "QuantileSketch",
    "ScanReader",
    "Signatures",
    "UsageError",
    "WiremillWarning",
    "cluster",
    "devices",
    "flows",
    "matrix",
    "quantile",
    "quantiles",
    "scan",
    "stream_flows",
    "stream_quantiles",
    "stream_scan",
]


def __getattr__(name: str) -> Any:
    """KMeans needs scikit-learn, which is optional and slow to import."""
    if name != "KMeans":
        raise AttributeError(f"module 'wiremill' has no attribute {name!r}")
    from ._kmeans import KMeans

    return KMeans
