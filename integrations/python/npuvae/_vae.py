import ctypes
import os
import threading
import warnings
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from npuvae import _native
from npuvae._compiler import Family, Precision
from npuvae._errors import FallbackWarning, InvalidArgumentError, VaeWarning
from npuvae._handle import Backend, Handle, open_options
from npuvae._interruptible import Relay
from npuvae._native import c_string, library

_OWN, _SCALED, _DISTRIBUTION = range(3)


def _as_native(images: npt.ArrayLike) -> _native.Array:
    """The result keeps its values alive."""
    values = np.asarray(images)
    # Integers are most likely pixels from 0 to 255, which no model takes.
    if values.dtype.kind in "biu" or not np.can_cast(values.dtype, np.float32, "same_kind"):
        raise InvalidArgumentError(f"the input holds {values.dtype}, not floating-point numbers")
    values = np.require(values, np.float32, ["C", "A"])
    array = _native.Array(
        values.ctypes.data_as(ctypes.POINTER(ctypes.c_float)),
        (ctypes.c_int64 * values.ndim)(*values.shape),
        values.ndim,
    )
    array.values = values
    return array


def _copy_of(array: _native.Array) -> npt.NDArray[np.float32]:
    return np.ctypeslib.as_array(array.data, array.shape[: array.rank]).copy()


class Vae(Handle):
    """A checkpoint, an ONNX file or a bundle, at whatever size it is given.

    Each size is compiled into the user's cache when it is first met.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        backend: Backend = "auto",
        threads: int = 0,
        family: Family | None = None,
        latent_scale: float | None = None,
        latent_shift: float = 0,
        precision: Precision | None = None,
        identity: str | None = None,
        timestep: float = 0,
    ) -> None:
        """The model is read when it is used, so its files must stay.

        `family`, or `latent_scale` and `latent_shift`, say what `scaled=True` means where the
        model's file does not. `identity` stands for the weights in the cache, in place of the
        files' paths and times. `timestep` is for a decoder that takes one.
        """
        super().__init__(library.npuvae_vae_close)
        if latent_scale == 0 or (latent_shift and latent_scale is None):
            raise InvalidArgumentError("latent_scale must be a number other than 0")
        shared = open_options(backend, threads)
        options = _native.VaeOptions(
            ctypes.sizeof(_native.VaeOptions),
            shared.backend,
            shared.threads,
            *(c_string((text or "").encode()) for text in (family, precision, identity)),
            latent_scale or 0,
            latent_shift,
            timestep,
        )
        self._model = os.fspath(model)
        self._backend: Backend = backend
        library.npuvae_vae_open(c_string(os.fsencode(model)), options, self._handle)

    @property
    def backend(self) -> Backend:
        """The back end of the latest decode or encode, and before that the one asked for."""
        return self._backend

    def decode(
        self,
        latent: npt.ArrayLike,
        *,
        scaled: bool = False,
        progress: Callable[[float], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> npt.NDArray[np.float32]:
        """Takes [batch, channels, height, width], or one latent without the first axis.

        Clips are [batch, channels, frames, height, width].
        With `scaled`, the latent is as the diffusion model gives it. A checkpoint's pictures go
        from -1 to 1, and are not clipped. `progress` and `cancel` are as for a Decoder.
        """
        form = _SCALED if scaled else _OWN
        return self._run(library.npuvae_vae_decode, latent, form, progress, cancel)

    def decode_frames(
        self,
        latent: npt.ArrayLike,
        receive: Callable[[npt.NDArray[np.float32]], object],
        *,
        scaled: bool = False,
        progress: Callable[[float], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        """Decodes a clip, and calls `receive` on this thread with its frames as they finish.

        They have the clip's shape but for their number, and are yours to keep.
        """
        given, form = _as_native(latent), _SCALED if scaled else _OWN

        def work(handle: ctypes.c_void_p, options: _native.DecodeOptions, relay: Relay) -> None:
            def report(frames: _native.Array) -> bool:
                receive(_copy_of(frames))
                return cancel is not None and cancel.is_set()

            callback = _native.FramesCallback(lambda made, _: relay(lambda: report(made.contents)))
            library.npuvae_vae_decode_frames(handle, given, form, options, callback, None)

        self._call_and_warn(work, progress, cancel, stacklevel=3)

    def encode(
        self,
        picture: npt.ArrayLike,
        *,
        scaled: bool = False,
        progress: Callable[[float], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> npt.NDArray[np.float32]:
        """Returns the mean of the latent's distribution, for a picture as `decode` gives it."""
        form = _SCALED if scaled else _OWN
        return self._run(library.npuvae_vae_encode, picture, form, progress, cancel)

    def encode_distribution(
        self,
        picture: npt.ArrayLike,
        *,
        progress: Callable[[float], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> npt.NDArray[np.float32]:
        """Returns twice the channels: the means, and then the logarithms of the variances."""
        return self._run(library.npuvae_vae_encode, picture, _DISTRIBUTION, progress, cancel)

    def __repr__(self) -> str:
        return f"<npuvae.Vae {self._model!r} on {self.backend}>"

    def _run(
        self,
        function: Callable[..., None],
        images: npt.ArrayLike,
        form: int,
        progress: Callable[[float], object] | None,
        cancel: threading.Event | None,
    ) -> npt.NDArray[np.float32]:
        given = _as_native(images)
        results: list[npt.NDArray[np.float32]] = []

        def work(handle: ctypes.c_void_p, options: _native.DecodeOptions, _: Relay) -> None:
            made = _native.Array()
            function(handle, given, form, options, made)
            results.append(_copy_of(made))

        self._call_and_warn(work, progress, cancel, stacklevel=4)
        return results[0]

    def _call_and_warn(
        self,
        work: Callable[[ctypes.c_void_p, _native.DecodeOptions, Relay], None],
        progress: Callable[[float], object] | None,
        cancel: threading.Event | None,
        stacklevel: int,
    ) -> None:
        notes: list[tuple[bytes, type[Warning]]] = []

        def noting(handle: ctypes.c_void_p, options: _native.DecodeOptions, relay: Relay) -> None:
            work(handle, options, relay)
            self._backend = library.npuvae_backend_name(library.npuvae_vae_backend(handle)).decode()
            notes.extend(
                (line, VaeWarning) for line in library.npuvae_vae_warnings(handle).splitlines()
            )
            if reason := library.npuvae_vae_fallback_reason(handle):
                notes.append((b"the NPU is not used: " + reason, FallbackWarning))

        self._call(noting, progress, cancel)
        for text, category in notes:
            warnings.warn(text.decode(errors="backslashreplace"), category, stacklevel)
