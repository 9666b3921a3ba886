"""Builds an xclbin for each kernel set with AMD's open toolchain: Peano, then aiecc."""

import argparse
import importlib.metadata
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

RELEASES = {"mlir_aie": "1.4.3", "llvm-aie": "22.0.0.2026090701+3e93bf7b"}
# Not resolved: in a build folder this file is a link, and overlay.mlir lies beside the link.
HERE = Path(__file__).absolute().parent
DEFAULT_OUTPUT = HERE.parents[2] / "lib/npuvae/overlay.xclbin"
CORE_FLAGS = (
    *("--target=aie2p-none-unknown-elf", "-std=c++20", "-O2", "-DNDEBUG"),
    # The AIE API would include adf.h, which only Vitis has.
    "-D__AIE_API_AIE_ADF_HPP__",
    # A core has 16 KiB of program memory.
    *("-fno-unroll-loops", "-ffunction-sections"),
    # So that aiecc can check the depth of the stack, through the table of kernels too.
    *("-fstack-size-section", "-fdata-sections"),
    # A core's memory holds different types in turn, and its integers wrap.
    *("-fno-strict-aliasing", "-fwrapv"),
)
# Smaller and slower code, which avoids the parts of Peano that are likeliest to go wrong.
CAREFUL_FLAGS = (
    "-DNPUVAE_CAREFUL_BUILD",
    # Its two software pipeliners, before and after registers are allocated.
    *("-mllvm", "-enable-pipeliner=false", "-mllvm", "-aie-postpipeliner-maxii=0"),
)
PROGRAM_MEMORY_BYTES = 16 * 1024


class BuildError(Exception):
    """Its message names the cause and the remedy."""


@dataclass(frozen=True)
class Toolchain:
    peano: Path
    mlir_aie: Path


@dataclass(frozen=True)
class Overlay:
    file: Path
    careful: bool
    # None if aiecc has left no core's ELF to measure.
    code_bytes: int | None


def warn_of_another_release(package: str, release: str) -> None:
    if release != RELEASES[package]:
        print(
            f"warning: {package} is {release}, but the overlay is written for {RELEASES[package]}",
            file=sys.stderr,
        )


def installed(package: str) -> Path | None:
    try:
        distribution = importlib.metadata.distribution(package)
    except importlib.metadata.PackageNotFoundError:
        return None
    warn_of_another_release(package, distribution.version)
    return Path(str(distribution.locate_file(package)))


def require_xclbinutil() -> None:
    if shutil.which("xclbinutil") is None:
        raise BuildError("the overlay needs xclbinutil; install XRT's tools (libxrt-utils)")


def find_toolchain(peano: Path | None, mlir_aie: Path | None) -> Toolchain:
    peano = peano or installed("llvm-aie")
    mlir_aie = mlir_aie or installed("mlir_aie")
    missing = []
    for package, option, folder, files in (
        ("llvm-aie", "--peano", peano, ["bin/clang++"]),
        ("mlir_aie", "--mlir-aie", mlir_aie, ["bin/aiecc", "include/aie_api/aie.hpp"]),
    ):
        if folder is None:
            missing.append(
                f"{package} {RELEASES[package]}: install its wheel for {sys.executable}, "
                f"or give its folder with {option}"
            )
        else:
            missing += [f"{folder / file}" for file in files if not (folder / file).exists()]
    if missing or peano is None or mlir_aie is None:
        raise BuildError("the overlay needs what is not here:\n  " + "\n  ".join(missing))
    require_xclbinutil()
    return Toolchain(peano.absolute(), mlir_aie.absolute())


def call(folder: Path, *command: str | Path) -> None:
    print(shlex.join(map(str, command)), file=sys.stderr)
    if subprocess.run(command, cwd=folder, check=False).returncode != 0:
        raise BuildError(f"{Path(command[0]).name} failed; its files are in {folder}")


def kernel_sets(root: Path) -> list[str]:
    """The names of the sets, from the sources in this folder."""
    abi = (root / "device/core_abi.h").read_text(encoding="utf-8")
    return re.findall(r'"(\w+)"', abi.partition("kKernelSetNames[]")[2].partition(";")[0])


def flags_for(kernel_set: int, careful: bool = False) -> list[str]:
    return [*CORE_FLAGS, *(CAREFUL_FLAGS if careful else ()), f"-DNPUVAE_KERNEL_SET={kernel_set}"]


def file_of_set(first: Path, kernel_set: int) -> Path:
    """Where the back end looks for a set's overlay, given the first set's."""
    return first.with_stem(f"{first.stem}-{kernel_sets(HERE)[kernel_set]}") if kernel_set else first


def code_bytes_in(file: Path) -> int:
    """The size of the executable sections of a 32-bit ELF."""
    executable = 4
    elf = file.read_bytes()
    table, entry_bytes, entries = struct.unpack_from("<I10xHH", elf, 32)
    sections = (struct.unpack_from("<8xI8xI", elf, table + n * entry_bytes) for n in range(entries))
    return sum(size for flags, size in sections if flags & executable)


def linked_code_bytes(folder: Path) -> int | None:
    """Throws if they do not fit a core. The linker does not, so its ELFs are there even then."""
    size = max(map(code_bytes_in, folder.rglob("*.elf")), default=None)
    if size and size > PROGRAM_MEMORY_BYTES:
        raise BuildError(
            f"its code takes {size} bytes, but a core holds {PROGRAM_MEMORY_BYTES}; "
            f"its files are in {folder}"
        )
    return size


def build(tools: Toolchain, kernel_set: int, folder: Path, careful: bool = False) -> Overlay:
    text = (HERE / "overlay.mlir").read_text(encoding="utf-8")
    kernel = re.findall(r"// kernel: (\w+)", text)[kernel_set]
    folder.mkdir(parents=True)
    (folder / "overlay.mlir").write_text(text, encoding="utf-8")

    # One unit, since the overlay links one object.
    kernels = HERE / "npu_kernels"
    sources = [*sorted(kernels.glob("*.cpp")), kernels / "device/core_main.cpp"]
    includes = "".join(f'#include "{source.relative_to(HERE)}"\n' for source in sources)
    (folder / "core.cpp").write_text(includes, encoding="utf-8")
    call(
        folder,
        tools.peano / "bin/clang++",
        *flags_for(kernel_set, careful),
        *(f"-I{path}" for path in (HERE, kernels / "device", tools.mlir_aie / "include")),
        *("-c", "core.cpp", "-o", "core_program.o"),
    )
    try:
        call(
            folder,
            tools.mlir_aie / "bin/aiecc",
            "--get-xclbin",
            "--xclbin-name=overlay.xclbin",
            f"--xclbin-kernel-name={kernel}",
            *("--peano", tools.peano),
            "overlay.mlir",
        )
    finally:
        # If the code is too large, that says more than aiecc's failure does.
        code_bytes = linked_code_bytes(folder)
    if not (folder / "overlay.xclbin").exists():
        raise BuildError(f"aiecc wrote no overlay.xclbin; its files are in {folder}")
    return Overlay(folder / "overlay.xclbin", careful, code_bytes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peano", type=Path, help="llvm-aie's folder, if not this Python's")
    parser.add_argument("--mlir-aie", type=Path, help="mlir-aie's folder, if not this Python's")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=DEFAULT_OUTPUT,
        help="the first set's file; the others go beside it, with -SET before the suffix",
    )
    parser.add_argument("--careful", action="store_true", help="compact loops, and no pipelining")
    arguments = parser.parse_args()
    output: Path = arguments.output.absolute()
    try:
        tools = find_toolchain(arguments.peano, arguments.mlir_aie)
        output.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(output.parent, os.W_OK):
            raise BuildError(
                f"you may not write to {output.parent}; give another file with -o, and name it "
                "in NPUVAE_OVERLAY"
            )
        # Beside the output, so that a rename puts the whole file in place.
        folder = Path(tempfile.mkdtemp(prefix="overlay-build-", dir=output.parent))
        built = {
            file_of_set(output, number): build(tools, number, folder / name, arguments.careful)
            for number, name in enumerate(kernel_sets(HERE))
        }
        # Only now, so that a failure leaves no mixture of old and new.
        for place, overlay in built.items():
            overlay.file.replace(place)
            print(f"wrote {place}, with {overlay.code_bytes or 'uncounted'} bytes of code")
        shutil.rmtree(folder)
    except (BuildError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
