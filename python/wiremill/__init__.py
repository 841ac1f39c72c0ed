"""Flow features from packet captures, on a GPU or on all CPU cores."""

from . import _core
from ._core import Devices, Gpu, devices
from ._errors import DamageWarning, DeviceError, Error, FormatError, UsageError, WiremillWarning
from ._flows import FlowReader, flows, stream_flows
from ._matrix import Matrix, matrix

__version__: str = _core.version

__all__ = [
    "DamageWarning",
    "DeviceError",
    "Devices",
    "Error",
    "FlowReader",
    "FormatError",
    "Gpu",
    "Matrix",
    "UsageError",
    "WiremillWarning",
    "devices",
    "flows",
    "matrix",
    "stream_flows",
]
