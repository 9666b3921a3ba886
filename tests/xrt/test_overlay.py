"""The overlay's text, and the script that hands it to AMD's toolchain."""

import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import pytest

from harness import ROOT
from pretend_npu import kernel_names

FOLDER = ROOT / "build/share/npuvae/overlay"
# Streams that may leave a tile's switch, by its row and their direction. From aie-rt's
# xaie2pgbl_params.h. Memtiles have no ports to the side.
NORTH, SOUTH, EAST, WEST = (0, 1), (0, -1), (1, 0), (-1, 0)
PORTS = [{NORTH: 6, EAST: 4, WEST: 4}, {NORTH: 6, SOUTH: 4}]
PORTS += 4 * [{NORTH: 6, SOUTH: 4, EAST: 4, WEST: 4}]
DMA_CHANNELS = [2, 6, 2, 2, 2, 2]


@pytest.fixture(scope="module")
def text():
    return (FOLDER / "overlay.mlir").read_text()


@pytest.fixture(scope="module")
def flows(text):
    """Each is (column, row, channel) of a source, and of a sink."""
    end = r"%tile_(\d)_(\d), DMA : (\d)"
    found = [tuple(map(int, flow)) for flow in re.findall(rf"aie\.flow\({end}, {end}\)", text)]
    # Per column: 2 between shim and memtile, 8 with its cores. Per row: 1 and 8 for weights.
    assert len(found) == text.count("aie.flow") == 8 * 10 + 4 * 9
    return [(flow[:3], flow[3:]) for flow in found]


def test_every_flow_ends_at_a_dma_channel_of_its_own(flows):
    assert len({sink for _, sink in flows}) == len(flows)
    for flow in flows:
        for _, row, channel in flow:
            assert channel < DMA_CHANNELS[row]


def test_the_routes_fit_the_switches_ports(flows):
    """Each goes along its source's column, then its sink's row. A broadcast shares its links."""
    links = set()
    for source, (column, row, _) in flows:
        path = [source[:2]]
        while path[-1] != (column, row):
            x, y = path[-1]
            path.append(
                (x, y + (1 if row > y else -1)) if y != row else (x + (1 if column > x else -1), y)
            )
        links |= {(source, here, there) for here, there in pairwise(path)}
    for ((x, y), (next_x, next_y)), streams in Counter(link[1:] for link in links).items():
        assert streams <= PORTS[y][next_x - x, next_y - y]


def test_each_core_has_its_locks_and_shares_out_its_memory_exactly(text):
    cores = re.findall(r"aie\.core\(%(\w+)\).*?stack_size = (\d+)", text, re.DOTALL)
    assert len(cores) == 32
    for tile, stack in cores:
        locks = re.findall(rf"aie\.lock\(%{tile}, (\d+)\) {{init = 0 ", text)
        assert sorted(map(int, locks)) == list(range(7))
        buffers = re.findall(rf"aie\.buffer\(%{tile}\) {{address = (\d+) .*memref<(\d+)xi8>", text)
        (script, script_bytes), (job, job_bytes) = (map(int, buffer) for buffer in buffers)
        assert int(stack) < script
        assert (script + script_bytes, job + job_bytes) == (job, 64 * 1024)


def test_every_name_is_defined_once_and_before_its_use(text):
    defined = set()
    for name, assigns in re.findall(r"%(\w+)( =)?", text):
        assert (name in defined) != bool(assigns), name
        defined.add(name)


def write_tool(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def tools(tmp_path):
    """Stand-ins for AMD's tools. Peano's preprocesses, so it finds every file or fails."""
    folder = tmp_path / "AMD tools"
    write_tool(folder / "bin/xclbinutil", "")
    write_tool(folder / "peano/bin/clang++", 'shift; exec clang++-22 -E "$@"')
    write_tool(folder / "mlir/bin/aiecc", '{ echo "$@"; cat core_program.o; } > overlay.xclbin')
    (folder / "mlir/include/aie_api").mkdir(parents=True)
    (folder / "mlir/include/aie_api/aie.hpp").write_text("AmdsHeader")
    return folder


def build_overlay(tools, *options):
    return subprocess.run(
        [sys.executable, FOLDER / "build_overlay.py", "-o", tools / "out/o.xclbin", *options],
        capture_output=True,
        text=True,
        env={"PATH": f"{tools}/bin:/usr/bin"},
    )


def test_the_script_compiles_the_device_sources_for_each_set_and_names_its_kernel(tools):
    result = build_overlay(tools, "--peano", tools / "peano", "--mlir-aie", tools / "mlir")
    assert result.returncode == 0, result.stderr
    files = ["o.xclbin", "o-gates.xclbin", "o-curves.xclbin", "o-pixels.xclbin"]
    assert {path.name for path in (tools / "out").iterdir()} == set(files)
    for number, (file, kernel) in enumerate(zip(files, kernel_names().values(), strict=True)):
        flags, source = (tools / "out" / file).read_text().split("\n", 1)
        assert f"--xclbin-kernel-name={kernel}" in flags.split()
        assert f"kLinkedSets = only(KernelSet{{{number}}})" in source
        for part in ("AmdsHeader", "npuvaeCoreMain", "acquire_greater_equal", "product.cpp"):
            assert part in source
        assert "npu_kernels/host" not in source


def test_a_failed_build_keeps_the_old_overlays_and_its_own_files(tools):
    write_tool(tools / "out/o.xclbin", "the old one")
    write_tool(tools / "mlir/bin/aiecc", 'case "$*" in *_curves*) exit 1; esac; : > overlay.xclbin')
    result = build_overlay(tools, "--peano", tools / "peano", "--mlir-aie", tools / "mlir")
    assert result.returncode == 2
    assert "aiecc failed" in result.stderr
    assert list(tools.glob("out/*.xclbin")) == [tools / "out/o.xclbin"]
    assert "the old one" in (tools / "out/o.xclbin").read_text()
    assert list(tools.glob("out/*/curves/core_program.o"))


def test_the_script_lists_all_that_is_missing(tools):
    (tools / "mlir/bin/aiecc").unlink()
    result = build_overlay(tools, "--mlir-aie", tools / "mlir")
    assert result.returncode == 2
    assert re.search(r"llvm-aie \S+: install its wheel.*\n.*mlir/bin/aiecc\n", result.stderr)
