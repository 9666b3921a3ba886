"""Compiles ONNX VAE decoders for the AMD Ryzen AI NPU, and runs them."""

from npuvae._compiler import Fusion, Precision, compile
from npuvae._decoder import Backend, Decoder, ElementType, Layout, TensorInfo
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
)
from npuvae._native import library as _library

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
    "Fusion",
    "InvalidArgumentError",
    "Layout",
    "OutOfMemoryError",
    "Precision",
    "TensorInfo",
    "compile",
]

# Tracebacks and pickles then name the public module, which lasts.
for _name in __all__:
    if isinstance(_public := globals()[_name], type):
        _public.__module__ = __name__
