"""npuvae as a plug-in execution provider of ONNX Runtime."""

from typing import TYPE_CHECKING

from npuvae._compiler import Precision
from npuvae._errors import Error
from npuvae._handle import Backend
from npuvae._native import PREFIX

if TYPE_CHECKING:
    from onnxruntime import SessionOptions

PROVIDER = "NpuvaeExecutionProvider"


def library_path() -> str:
    """The file to give to `onnxruntime.register_execution_provider_library`."""
    path = PREFIX / "lib/libnpuvae_onnxruntime.so"
    if not path.exists():
        raise Error(
            "this npuvae was built without its ONNX Runtime provider; "
            "docs/onnxruntime.md says which headers the build needs"
        )
    return str(path)


def add_provider(
    options: "SessionOptions",
    *,
    backend: Backend = "auto",
    threads: int = 0,
    precision: Precision | None = None,
) -> None:
    """Adds the provider to a session's options, and first registers its library if need be."""
    # library_path() also serves programs that bring an ONNX Runtime of their own.
    import onnxruntime

    def devices() -> list[object]:
        return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]

    if not devices():
        onnxruntime.register_execution_provider_library(PROVIDER, library_path())
    settings = {"backend": backend, "threads": str(threads)}
    if precision is not None:
        settings["precision"] = precision
    options.add_provider_for_devices(devices(), settings)
