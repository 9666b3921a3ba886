"""Wheels with the names and layout of AMD's toolchain, whose programs are stand-ins.

The overlays that they build are what the test double of XRT takes. STAND_IN_FAULT makes the
ordinary build of the last kernel set `too-large`, `crash` or `wrong`, and `crash-always` its
careful build too.
"""

import sys
import zipfile

from build_overlay import RELEASES

CODE_BYTES = {"ordinary": 12000, "careful": 9000, "too-large": 16400}

# It preprocesses, so it finds every file or fails.
PEANO = """#!/bin/sh
flags="$*"
for word; do
  shift
  case "$word" in --target=* | -mllvm | -*pipeliner* | -c) ;; *) set -- "$@" "$word"; esac
done
case "${STAND_IN_FAULT-} $PWD" in "crash "*/curves | "crash-always "*/curves*) exit 1; esac
clang++-22 -E "$@" && echo "// flags: $flags" >> core_program.o
"""

# As the real one does, it leaves each core's ELF, and only then finds it too large.
AIECC = f"""#!{sys.executable}
import os, subprocess, sys
from pathlib import Path

options = dict(word.split("=") for word in sys.argv if word.startswith("--xclbin"))
kernel = options["--xclbin-kernel-name"]
flags = Path("core_program.o").read_text().splitlines()[-1]
build = "careful" if "-DNPUVAE_CAREFUL_BUILD" in flags else "ordinary"
if build == "ordinary" and kernel.endswith("curves"):
    build = os.environ.get("STAND_IN_FAULT", build)
size = {CODE_BYTES}.get(build, 12000)
os.makedirs("overlay.mlir.prj/core")
source = f".text; .space {{size - 16}}; .section .init,\\"ax\\"; .space 16; .data; .space 500"
command = "clang-22 -m32 -c -x assembler - -o overlay.mlir.prj/core/core.elf"
subprocess.run(command.split(), input=source, text=True, check=True)
if size > 16384:
    sys.exit("Overflow of program memory")
fault = "// fault: wrong-product\\n" if build == "wrong" else ""
Path(options["--xclbin-name"]).write_text(f"// kernel: {{kernel}}\\n{{fault}}{{flags}}\\n")
"""


def write_wheel(folder, package, release, files, requires=""):
    stem = f"{package.replace('-', '_')}-{release}"
    metadata = f"Metadata-Version: 2.1\nName: {package}\nVersion: {release}\n{requires}"
    contents = {f"{package}/{name}": text for name, text in files.items()} | {
        f"{stem}.dist-info/METADATA": metadata,
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for name, text in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, text)


def write_wheels(folder, peano_release=RELEASES["llvm-aie"]):
    """Also puts a stand-in for XRT's xclbinutil in `folder`, which should be on the PATH."""
    folder.mkdir()
    write_wheel(folder, "llvm-aie", peano_release, {"bin/clang++": PEANO})
    files = {"bin/aiecc": AIECC, "include/aie_api/aie.hpp": ""}
    write_wheel(folder, "mlir_aie", RELEASES["mlir_aie"], files, "Requires-Dist: not-needed\n")
    (folder / "xclbinutil").touch(0o755)
    return folder
