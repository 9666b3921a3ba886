import contextlib
import ctypes
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from npuvae import _native
from npuvae._errors import BusyError, FallbackWarning, InvalidArgumentError
from npuvae._interruptible import Report, call_interruptibly
from npuvae._native import c_string, library

Backend: TypeAlias = Literal["auto", "xrt", "sim", "cpu"]
Layout: TypeAlias = Literal["channels_first", "channels_last"]

# Each report waits for the GIL, which a busy thread gives up only every 5 ms.
_PROGRESS_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class TensorInfo:
    """A decoder's input or output, as the ONNX model has it."""

    shape: tuple[int, ...]
    layout: Layout


def _describe(info: _native.TensorInfo) -> TensorInfo:
    layouts: tuple[Layout, ...] = ("channels_first", "channels_last")
    return TensorInfo(tuple(info.shape[: info.rank]), layouts[info.layout])


def _open_options(backend: Backend, threads: int) -> _native.OpenOptions:
    number = ctypes.c_int32()
    library.npuvae_backend_from_name(c_string(os.fsencode(backend)), number)
    options = _native.OpenOptions(ctypes.sizeof(_native.OpenOptions), number, threads)
    if options.threads != threads:  # ctypes keeps only the low 32 bits.
        raise InvalidArgumentError(f"the number of threads is {threads}, which is out of range")
    return options


class Decoder:
    """A loaded bundle. It decodes one latent at a time; separate decoders share nothing."""

    def __init__(
        self, bundle: str | os.PathLike[str], *, backend: Backend = "auto", threads: int = 0
    ) -> None:
        """Verifies the bundle and loads its weights.

        "auto" is the NPU where there is one, or else the CPU; a named back end never falls back.
        Zero threads means one per processor.
        """
        self._handle = ctypes.c_void_p()
        self._in_use = threading.Lock()
        self._free = weakref.finalize(self, library.npuvae_decoder_close, self._handle)
        # A daemon thread may still be decoding at exit.
        self._free.atexit = False
        path = c_string(os.fsencode(bundle))
        library.npuvae_decoder_open(path, _open_options(backend, threads), self._handle)
        number = library.npuvae_decoder_backend(self._handle)
        self._backend: Backend = library.npuvae_backend_name(number).decode()
        self._input = _describe(library.npuvae_decoder_input(self._handle).contents)
        self._output = _describe(library.npuvae_decoder_output(self._handle).contents)
        if reason := library.npuvae_decoder_fallback_reason(self._handle):
            message = f"the NPU is not used: {reason.decode(errors='backslashreplace')}"
            warnings.warn(message, FallbackWarning, stacklevel=2)

    @property
    def backend(self) -> Backend:
        """The back end in use; never "auto"."""
        return self._backend

    @property
    def input(self) -> TensorInfo:
        return self._input

    @property
    def output(self) -> TensorInfo:
        return self._output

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
        values = self._checked_latent(latent)
        picture = np.empty(self.output.shape, np.float32) if out is None else self._checked_out(out)

        def work(relay: Report) -> None:
            options = _native.DecodeOptions(
                struct_size=ctypes.sizeof(_native.DecodeOptions),
                progress=_native.ProgressCallback(lambda fraction, _: relay(fraction)),
                progress_interval_seconds=_PROGRESS_INTERVAL_SECONDS,
            )
            with self._exclusive_use():
                if not self._free.alive:
                    raise InvalidArgumentError("the decoder is closed")
                library.npuvae_decoder_decode(
                    self._handle, values.ctypes, values.size, picture.ctypes, picture.size, options
                )

        def report(fraction: float) -> bool:
            if progress is not None:
                progress(fraction)
            return cancel is not None and cancel.is_set()

        call_interruptibly(work, report)
        return picture

    def close(self) -> None:
        """Frees the decoder now instead of when it is collected. Closing twice is harmless."""
        with self._exclusive_use():
            self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<npuvae.Decoder {self.input.shape} -> {self.output.shape} on {self.backend}>"

    @contextlib.contextmanager
    def _exclusive_use(self) -> Iterator[None]:
        if not self._in_use.acquire(blocking=False):
            raise BusyError("the decoder is already decoding; open one for each thread")
        try:
            yield
        finally:
            self._in_use.release()

    def _checked_latent(self, latent: npt.ArrayLike) -> npt.NDArray[np.float32]:
        values = np.asarray(latent)
        if not np.can_cast(values.dtype, np.float32, "same_kind"):
            raise InvalidArgumentError(f"the latent holds {values.dtype}, not real numbers")
        if values.shape != self.input.shape:
            raise InvalidArgumentError(
                f"the latent has the shape {values.shape}, but the bundle takes "
                f"{self.input.shape}; for another size, compile with size or input_shape"
            )
        return np.require(values, np.float32, ["C", "A"])

    def _checked_out(self, out: npt.NDArray[np.float32]) -> npt.NDArray[np.float32]:
        fits = isinstance(out, np.ndarray) and out.shape == self.output.shape
        if not (fits and out.dtype == np.float32 and out.flags.carray):
            raise InvalidArgumentError(
                f"out must be a writable, C-contiguous float32 array of shape {self.output.shape}"
            )
        return out
