"""Compiles VAEs for the AMD Ryzen AI NPU, and runs them."""

from npuvae._compiler import Family, Fusion, Part, Precision, compile
from npuvae._decoder import Decoder, ElementType, Layout, TensorInfo
from npuvae._errors import (
    BackendFailedError,
    BackendUnavailableError,
    BadBundleError,
    BusyError,
    CancelledError,
    CompileError,
    CompileWarning,
    Error,
    FallbackWarning,
    InvalidArgumentError,
    OutOfMemoryError,
    VaeWarning,
)
from npuvae._handle import Backend
from npuvae._native import library as _library
from npuvae._vae import Vae

__version__: str = _library.npuvae_version().decode()

__all__ = [
    "Backend",
    "BackendFailedError",
    "BackendUnavailableError",
    "BadBundleError",
    "BusyError",
    "CancelledError",
    "CompileError",
    "CompileWarning",
    "Decoder",
    "ElementType",
    "Error",
    "FallbackWarning",
    "Family",
    "Fusion",
    "InvalidArgumentError",
    "Layout",
    "OutOfMemoryError",
    "Part",
    "Precision",
    "TensorInfo",
    "Vae",
    "VaeWarning",
    "compile",
]

# Tracebacks and pickles then name the public module, which lasts.
for _name in __all__:
    if isinstance(_public := globals()[_name], type):
        _public.__module__ = __name__
