"""Flow features of packet captures, and scans for patterns and signatures, on a GPU or on all CPU cores."""

from . import _core
from ._core import Devices, Gpu, devices
from ._errors import DamageWarning, DeviceError, Error, FormatError, UsageError, WiremillWarning
from ._flows import FlowReader, flows, stream_flows
from ._matcher import Matcher
from ._matrix import Matrix, matrix
from ._scan import ScanReader, scan, stream_scan
from ._signatures import Signatures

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
    "ScanReader",
    "Signatures",
    "UsageError",
    "WiremillWarning",
    "devices",
    "flows",
    "matrix",
    "scan",
    "stream_flows",
    "stream_scan",
]
