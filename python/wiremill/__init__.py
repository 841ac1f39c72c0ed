"""Flow features of packet captures, scans for patterns and signatures, and quantiles, on a GPU or on all CPU cores."""

from . import _core
from ._core import Devices, Gpu, devices
from ._errors import DamageWarning, DeviceError, Error, FormatError, UsageError, WiremillWarning
from ._flows import FlowReader, flows, stream_flows
from ._matcher import Matcher
from ._matrix import Matrix, matrix
from ._quantiles import QuantileReader, quantiles, stream_quantiles
from ._scan import ScanReader, scan, stream_scan
from ._signatures import Signatures
from ._sketch import QuantileSketch, quantile

__version__: str = _core.version

__all__ = [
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
