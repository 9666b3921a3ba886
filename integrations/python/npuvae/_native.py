"""npuvae.h, spelled for ctypes, which releases the GIL during each call."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

from npuvae import _errors

PREFIX = Path(__file__).absolute().parent / "_prefix"
"""Where the build installed the library and the program, as `cmake --install` lays them out."""

ProgressCallback = ctypes.CFUNCTYPE(c_int, c_double, c_void_p)


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("shape", POINTER(c_int64)),
        ("rank", c_size_t),
        ("element_count", c_size_t),
        ("layout", c_int32),
        ("name", c_char_p),
        ("element_type", c_int32),
    )


class Buffer(ctypes.Structure):
    """Both npuvae_input and npuvae_output."""

    _fields_ = (
        ("name", c_char_p),
        ("data", c_void_p),
        ("element_count", c_size_t),
        ("element_type", c_int32),
    )


class OpenOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("backend", c_int32), ("threads", c_int32))


class DecodeOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("progress", ProgressCallback),
        ("user_data", c_void_p),
        ("progress_interval_seconds", c_double),
    )


class VaeOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("backend", c_int32),
        ("threads", c_int32),
        ("family", c_char_p),
        ("precision", c_char_p),
        ("identity", c_char_p),
        ("latent_scale", c_double),
        ("latent_shift", c_double),
        ("timestep", c_double),
    )


class Array(ctypes.Structure):
    _fields_ = (("data", POINTER(ctypes.c_float)), ("shape", POINTER(c_int64)), ("rank", c_size_t))


FramesCallback = ctypes.CFUNCTYPE(c_int, POINTER(Array), c_void_p)

_ERRORS: dict[int, type[_errors.Error]] = {
    1: _errors.InvalidArgumentError,
    2: _errors.BadBundleError,
    3: _errors.BackendUnavailableError,
    4: _errors.BackendFailedError,
    5: _errors.CancelledError,
    6: _errors.BusyError,
    7: _errors.OutOfMemoryError,
    9: _errors.CompileError,
}

library = ctypes.CDLL(str(PREFIX / "lib/libnpuvae.so.1"))


def _check(status: int) -> None:
    if status != 0:
        message = library.npuvae_last_error().decode(errors="backslashreplace")
        raise _ERRORS.get(status, _errors.Error)(message)


def _declare(name: str, result: object, *arguments: type) -> None:
    function = getattr(library, f"npuvae_{name}")
    function.restype = result
    function.argtypes = arguments


def c_string(text: bytes) -> bytes:
    if b"\0" in text:
        raise _errors.InvalidArgumentError(f"{text!r} holds a null byte")
    return text


_declare("version", c_char_p)
_declare("last_error", c_char_p)
_declare("backend_name", c_char_p, c_int32)
_declare("backend_from_name", _check, c_char_p, POINTER(c_int32))
_declare("decoder_open", _check, c_char_p, POINTER(OpenOptions), POINTER(c_void_p))
_declare("decoder_close", None, c_void_p)
_declare("decoder_backend", c_int32, c_void_p)
_declare("decoder_fallback_reason", c_char_p, c_void_p)
_declare("decoder_input_at", POINTER(TensorInfo), c_void_p, c_size_t)
_declare("decoder_output_at", POINTER(TensorInfo), c_void_p, c_size_t)
_declare("decoder_reset_state", _check, c_void_p)
_declare("decoder_count_non_finite", _check, c_void_p, POINTER(c_size_t))
_declare(
    "decoder_decode_named",
    _check,
    c_void_p,
    POINTER(Buffer),
    c_size_t,
    POINTER(Buffer),
    c_size_t,
    POINTER(DecodeOptions),
)
_declare("vae_open", _check, c_char_p, POINTER(VaeOptions), POINTER(c_void_p))
_declare("vae_close", None, c_void_p)
_declare("vae_backend", c_int32, c_void_p)
_declare("vae_fallback_reason", c_char_p, c_void_p)
_declare("vae_warnings", c_char_p, c_void_p)
_declare(
    "vae_decode_frames",
    _check,
    c_void_p,
    POINTER(Array),
    c_int32,
    POINTER(DecodeOptions),
    FramesCallback,
    c_void_p,
)
for _name in ("vae_decode", "vae_encode"):
    _declare(
        _name, _check, c_void_p, POINTER(Array), c_int32, POINTER(DecodeOptions), POINTER(Array)
    )
