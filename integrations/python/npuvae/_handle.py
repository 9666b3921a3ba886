"""What Decoder and Vae share: an object of the library that serves one call at a time."""

import contextlib
import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Literal, Self, TypeAlias

from npuvae import _native
from npuvae._errors import BusyError, InvalidArgumentError
from npuvae._interruptible import Relay, call_interruptibly
from npuvae._native import c_string, library

Backend: TypeAlias = Literal["auto", "xrt", "sim", "cpu"]

# Each report waits for the GIL, which a busy thread gives up only every 5 ms.
_PROGRESS_INTERVAL_SECONDS = 0.1


def open_options(backend: Backend, threads: int) -> _native.OpenOptions:
    number = ctypes.c_int32()
    library.npuvae_backend_from_name(c_string(os.fsencode(backend)), number)
    options = _native.OpenOptions(ctypes.sizeof(_native.OpenOptions), number, threads)
    if options.threads != threads:  # ctypes keeps only the low 32 bits.
        raise InvalidArgumentError(f"the number of threads is {threads}, which is out of range")
    return options


class Handle:
    def __init__(self, free: Callable[[ctypes.c_void_p], None]) -> None:
        self._handle = ctypes.c_void_p()
        self._in_use = threading.Lock()
        self._free = weakref.finalize(self, free, self._handle)
        # A daemon thread may still be decoding at exit.
        self._free.atexit = False

    def close(self) -> None:
        """Frees it now instead of when it is collected. Closing twice is harmless."""
        with self._exclusive_use():
            self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(
        self,
        work: Callable[[ctypes.c_void_p, _native.DecodeOptions, Relay], None],
        progress: Callable[[float], object] | None,
        cancel: threading.Event | None,
    ) -> None:
        def work_with(relay: Relay) -> None:
            options = _native.DecodeOptions(
                struct_size=ctypes.sizeof(_native.DecodeOptions),
                progress=_native.ProgressCallback(
                    lambda fraction, _: relay(lambda: report(fraction))
                ),
                progress_interval_seconds=_PROGRESS_INTERVAL_SECONDS,
            )
            with self._exclusive_use():
                work(self._open_handle(), options, relay)

        def report(fraction: float) -> bool:
            if progress is not None:
                progress(fraction)
            return cancel is not None and cancel.is_set()

        call_interruptibly(work_with)

    @contextlib.contextmanager
    def _exclusive_use(self) -> Iterator[None]:
        if not self._in_use.acquire(blocking=False):
            raise BusyError("the decoder is already decoding; open one for each thread")
        try:
            yield
        finally:
            self._in_use.release()

    def _open_handle(self) -> ctypes.c_void_p:
        if not self._free.alive:
            raise InvalidArgumentError("the decoder is closed")
        return self._handle
