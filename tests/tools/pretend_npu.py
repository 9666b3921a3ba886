"""What the test double of XRT takes for the overlays."""

import re

from harness import NPUVAE

BUILD = NPUVAE.parents[1]
DOUBLE_PLUGIN = BUILD / "tests/xrt/libxrt_double_plugin.so"
OVERLAY_TEXT = BUILD / "share/npuvae/overlay/overlay.mlir"
DEVICE = "sys/bus/pci/devices/0000:c5:00.1"


def kernel_names():
    """By kernel set."""
    names = re.findall(r"// kernel: (\w+)", OVERLAY_TEXT.read_text())
    return {name.rpartition("_")[2]: name for name in names}


def write_overlays(first):
    for index, (kernel_set, name) in enumerate(kernel_names().items()):
        path = first.with_stem(f"{first.stem}-{kernel_set}") if index else first
        path.write_text(f"// kernel: {name}\n")
    return first
