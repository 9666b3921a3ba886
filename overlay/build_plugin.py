"""Builds the XRT plug-in against this machine's XRT, for an npuvae that came without it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from build_overlay import HERE, BuildError

REMEDY = (
    "install CMake 3.25 or later, a C++20 compiler, and XRT 2.19 or later with its headers "
    "(cmake, g++, make, libxrt-dev, uuid-dev)"
)


def build_plugin(output: Path) -> None:
    if shutil.which("cmake") is None:
        raise BuildError(f"there is no cmake; {REMEDY}")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        for arguments in (
            ["-S", str(HERE / "runtime/xrt/plugin"), "-B", folder, "-DCMAKE_BUILD_TYPE=Release"],
            ["--build", folder],
        ):
            result = subprocess.run(
                ["cmake", *arguments], capture_output=True, text=True, errors="replace", check=False
            )
            if result.returncode != 0:
                raise BuildError(f"{REMEDY}. CMake said:\n{result.stderr.strip()}")
        # By a rename, since a decoder may have the old file loaded.
        Path(folder, "lib/npuvae/libnpuvae_xrt.so").replace(output)
