"""Fails if a C++ or TableGen file includes from a folder that does not lie below its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A folder includes from itself and from the rows before its own, so folders
# that share a row know nothing of each other.
ROWS = [
    ["support"],
    ["ops"],
    ["device"],
    ["npu_kernels"],
    ["overlay", "meta/dd"],
    ["meta/bundle", "meta/tuning"],
    ["meta/diff"],
    ["compiler/support", "runtime"],
    ["compiler/schedule", "compiler/dialect/nn", "compiler/dialect/dd"],
    ["compiler/dialect/tile", "compiler/dialect/array", "compiler/import"],
    ["compiler/conversion"],
    ["compiler/driver"],
    ["tools/common"],
    ["tools/bench", "tools/check", "tools/doctor", "tools/inspect"],
    ["tools/npuvae", "tools/npuvae-opt"],
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}
TOPS = {folder.split("/")[0] for folder in ROW_OF}
INCLUDE = re.compile(r'^#?include "(.+?)"', re.MULTILINE)


def folder_of(path: str) -> str | None:
    return next((folder for folder in ROW_OF if path.startswith(folder + "/")), None)


def may_include(own: str, other: str | None) -> bool:
    # The compiler and the runtime meet only at the bundle.
    if other is None or (own.startswith("compiler/") and other == "runtime"):
        return False
    return other == own or ROW_OF[other] < ROW_OF[own]


def find_faults(root: Path) -> Iterator[str]:
    for file in sorted(file for top in TOPS for file in (root / top).rglob("*")):
        if file.suffix not in {".h", ".hpp", ".cpp", ".td"}:
            continue
        name = file.relative_to(root).as_posix()
        own = folder_of(name)
        if own is None:
            yield f"{name}: its folder is in none of the rows of {Path(__file__).name}"
            continue
        for included in INCLUDE.findall(file.read_text()):
            is_ours = included.split("/")[0] in TOPS | {"tests"}
            if is_ours and not may_include(own, folder_of(included)):
                yield f"{name}: {own} may not include {included}"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parents[1])) or 0)
