import ctypes
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import numpy.typing as npt

from npuvae import _native
from npuvae._errors import FallbackWarning, InvalidArgumentError
from npuvae._handle import Backend, Handle, open_options
from npuvae._native import c_string, library

Layout: TypeAlias = Literal["channels_first", "channels_last", "other"]
ElementType: TypeAlias = Literal["float32", "uint8"]
_Array: TypeAlias = npt.NDArray[Any]


@dataclass(frozen=True)
class TensorInfo:
    """A decoder's input or output, as the ONNX model has it."""

    shape: tuple[int, ...]
    layout: Layout
    dtype: ElementType = "float32"


def _describe(handle: ctypes.c_void_p, port_at: Callable[..., Any]) -> dict[str, TensorInfo]:
    ports: dict[str, TensorInfo] = {}
    while pointer := port_at(handle, len(ports)):
        info = pointer.contents
        layout, dtype = get_args(Layout)[info.layout], get_args(ElementType)[info.element_type]
        ports[info.name.decode()] = TensorInfo(tuple(info.shape[: info.rank]), layout, dtype)
    return ports


def _buffers(arrays: Mapping[str, _Array]) -> "ctypes.Array[_native.Buffer]":
    buffers = [
        _native.Buffer(
            name.encode(),
            array.ctypes.data,
            array.size,
            get_args(ElementType).index(array.dtype.name),
        )
        for name, array in arrays.items()
    ]
    return (_native.Buffer * len(buffers))(*buffers)


def _port_named(name: str, ports: Mapping[str, TensorInfo], role: str) -> TensorInfo:
    if name not in ports:
        raise InvalidArgumentError(f"there is no {role} {name!r}; choose from {list(ports)}")
    return ports[name]


class Decoder(Handle):
    """A loaded bundle. It decodes one latent at a time; separate decoders share nothing."""

    def __init__(
        self, bundle: str | os.PathLike[str], *, backend: Backend = "auto", threads: int = 0
    ) -> None:
        """Verifies the bundle and loads its weights.

        "auto" is the NPU where there is one, or else the CPU; a named back end never falls back.
        Zero threads means one per processor.
        """
        super().__init__(library.npuvae_decoder_close)
        path = c_string(os.fsencode(bundle))
        library.npuvae_decoder_open(path, open_options(backend, threads), self._handle)
        number = library.npuvae_decoder_backend(self._handle)
        self._backend: Backend = library.npuvae_backend_name(number).decode()
        self._inputs = _describe(self._handle, library.npuvae_decoder_input_at)
        self._outputs = _describe(self._handle, library.npuvae_decoder_output_at)
        if reason := library.npuvae_decoder_fallback_reason(self._handle):
            message = f"the NPU is not used: {reason.decode(errors='backslashreplace')}"
            warnings.warn(message, FallbackWarning, stacklevel=2)

    @property
    def backend(self) -> Backend:
        """The back end in use; never "auto"."""
        return self._backend

    @property
    def inputs(self) -> Mapping[str, TensorInfo]:
        """By name, in the model's order. State is not among them."""
        return MappingProxyType(self._inputs)

    @property
    def outputs(self) -> Mapping[str, TensorInfo]:
        return MappingProxyType(self._outputs)

    @property
    def input(self) -> TensorInfo:
        """The first of the inputs."""
        return next(iter(self._inputs.values()))

    @property
    def output(self) -> TensorInfo:
        return next(iter(self._outputs.values()))

    def decode(
        self,
        latent: npt.ArrayLike,
        *,
        out: npt.NDArray[np.float32] | None = None,
        progress: Callable[[float], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> npt.NDArray[np.float32]:
        """Returns the picture, in `out` if that is given. The GIL is released meanwhile.

        `progress` is called on this thread with the finished fraction, from 0 to 1. Setting
        `cancel` ends the decode with CancelledError; Ctrl-C and an exception from `progress` end
        it with themselves. The decoder stays usable in every case.
        """
        if len(self._inputs) > 1 or len(self._outputs) > 1 or self.output.dtype != "float32":
            raise InvalidArgumentError(
                "decode is for one input and one float32 output; use decode_named for this bundle"
            )
        [source], [result] = self._inputs, self._outputs
        given = None if out is None else {result: out}
        return self.decode_named({source: latent}, out=given, progress=progress, cancel=cancel)[
            result
        ]

    def decode_named(
        self,
        inputs: Mapping[str, npt.ArrayLike],
        *,
        out: Mapping[str, _Array] | None = None,
        progress: Callable[[float], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> dict[str, _Array]:
        """Like `decode`, for any bundle. Returns every output, in the arrays of `out` if given.

        A decode that fails or is cancelled leaves the state as it was.
        """
        values = {name: self._checked_input(name, array) for name, array in inputs.items()}
        given = {name: self._checked_out(name, array) for name, array in (out or {}).items()}
        results = {
            name: given[name] if name in given else np.empty(info.shape, info.dtype)
            for name, info in self._outputs.items()
        }
        non_finite = ctypes.c_size_t()

        def work(handle: ctypes.c_void_p, options: _native.DecodeOptions, _: object) -> None:
            library.npuvae_decoder_decode_named(
                handle, _buffers(values), len(values), _buffers(results), len(results), options
            )
            library.npuvae_decoder_count_non_finite(handle, ctypes.byref(non_finite))

        self._call(work, progress, cancel)
        if non_finite.value > 0:
            warnings.warn(
                f"{non_finite.value} values of the result are NaN or infinite; the input may be "
                "far too large for the model",
                RuntimeWarning,
                stacklevel=2,
            )
        return results

    def reset_state(self) -> None:
        """Makes the state zeros, as it is after opening."""
        with self._exclusive_use():
            library.npuvae_decoder_reset_state(self._open_handle())

    def __repr__(self) -> str:
        return f"<npuvae.Decoder {self.input.shape} -> {self.output.shape} on {self.backend}>"

    def _checked_input(self, name: str, given: npt.ArrayLike) -> _Array:
        info = _port_named(name, self._inputs, "input")
        role = "latent" if len(self._inputs) == 1 else f"input {name!r}"
        values = np.asarray(given)
        is_float = info.dtype == "float32"
        if not np.can_cast(values.dtype, info.dtype, "same_kind" if is_float else "safe"):
            wanted = "real numbers" if is_float else info.dtype
            raise InvalidArgumentError(f"the {role} holds {values.dtype}, not {wanted}")
        if values.shape != info.shape:
            raise InvalidArgumentError(
                f"the {role} has the shape {values.shape}, but the bundle takes "
                f"{info.shape}; for another size, compile with size or input_shape"
            )
        return np.require(values, info.dtype, ["C", "A"])

    def _checked_out(self, name: str, out: _Array) -> _Array:
        info = _port_named(name, self._outputs, "output")
        fits = isinstance(out, np.ndarray) and out.shape == info.shape
        if not (fits and out.dtype == info.dtype and out.flags.carray):
            raise InvalidArgumentError(
                f"out must be a writable, C-contiguous {info.dtype} array of shape {info.shape}"
            )
        return out
