"""npuvae against AMD's own XRT and stream tools, in the chroot that scripts/check-xrt makes."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT, SAMPLE_MODEL, compile_model, npuvae

pytestmark = pytest.mark.xrt

CHROOT = ROOT / "build/trixie"
PLUGIN = "/opt/npuvae/lib/npuvae/libnpuvae_xrt.so"
OVERLAY_TEXT = CHROOT / "opt/npuvae/share/npuvae/overlay/overlay.mlir"


def inside(folder, *command, status=0):
    """Runs the command in the chroot, as this user and in this folder."""
    result = subprocess.run(
        [
            *([] if os.geteuid() == 0 else ["sudo"]),
            *("chroot", f"--userspec={os.getuid()}:{os.getgid()}", CHROOT),
            *("env", "-i", "-C", f"/{folder.relative_to(CHROOT)}", "PATH=/usr/bin", *command),
        ],
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def folder():
    path = CHROOT / "tmp/npuvae"
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    compile_model(SAMPLE_MODEL, path / "full")
    compile_model(SAMPLE_MODEL, path / "none", "--fusion", "none")
    inside(
        path,
        *("g++", "-std=c++20", "/source/tests/xrt/probe.cpp", "-o", "probe", "-I/source"),
        *("-I/opt/npuvae/include", "-L/opt/npuvae/lib", "-Wl,-rpath,/opt/npuvae/lib", "-lnpuvae"),
    )
    return path


def test_only_the_plugin_links_xrt_and_nothing_links_the_compiler(folder):
    assert "libxrt_coreutil" in inside(folder, "ldd", PLUGIN)
    loaded = inside(folder, "ldd", "/opt/npuvae/lib/libnpuvae.so.1")
    assert "libstdc++" in loaded
    assert not re.search("xrt|mlir|llvm|protobuf", loaded, re.IGNORECASE)


def test_real_xrt_finds_no_npu(folder):
    message = inside(folder, "./probe", "full", "xrt", status=2)
    assert re.fullmatch(r"no NPU found: XRT 2\.\d+ lists no device\n", message)
    assert inside(folder, "./probe", "full", "auto") == "opened on cpu\n"


def test_the_plugin_that_setup_npu_builds_reaches_real_xrt(folder):
    program = "import build_plugin, pathlib; build_plugin.build_plugin(pathlib.Path('built.so'))"
    inside(folder, "PYTHONPATH=/opt/npuvae/share/npuvae/overlay", "python3", "-Bc", program)
    message = inside(folder, "NPUVAE_XRT_PLUGIN=built.so", "./probe", "full", "xrt", status=2)
    assert re.fullmatch(r"no NPU found: XRT 2\.\d+ lists no device\n", message)


def test_real_xrt_reads_the_overlays_identity_from_an_xclbin(folder):
    name = re.search(r"// kernel: (\w+)", OVERLAY_TEXT.read_text())[1]
    bank = {"m_type": "MEM_DRAM", "m_used": "1", "m_sizeKB": "0x10000", "m_tag": "HOST"}
    banks = {"m_count": "1", "m_mem_data": [bank | {"m_base_address": "0x4000000"}]}
    opcode = {"name": "opcode", "address-qualifier": "SCALAR", "type": "uint64_t", "offset": "0x00"}
    kernel = {
        "name": name,
        "type": "dpu",
        "extended-data": {"subtype": "DPU", "functional": "0", "dpu_kernel_id": "0x901"},
        "arguments": [opcode],
        "instances": [{"name": "MLIRAIE"}],
    }
    (folder / "banks.json").write_text(json.dumps({"mem_topology": banks}))
    (folder / "kernels.json").write_text(json.dumps({"ps-kernels": {"kernels": [kernel]}}))
    inside(
        folder,
        *("xclbinutil", "--add-replace-section", "MEM_TOPOLOGY:JSON:banks.json"),
        *("--add-kernel", "kernels.json", "--output", "empty.xclbin"),
    )
    assert inside(folder, "./probe", "--kernels", PLUGIN, "empty.xclbin") == name + "\n"
    assert inside(folder, "./probe", "--kernels", PLUGIN, "banks.json", status=2)


def numbers(text):
    return [int(number, 0) for number in re.findall(r"0x[0-9a-f]+|\b\d+\b", text)]


def read_amds(listing):
    instructions = []
    for name, operands in re.findall(r"^XAIE_IO_(\S+) +(.*)", listing, re.MULTILINE):
        values = numbers(operands)
        if name == "WRITE":
            instructions.append(["write", *values])
        elif name == "BLOCKWRITE":
            instructions.append(["block-write", values[0]])
        elif name.startswith("BLOCKWRITE."):
            instructions[-1].append(values[-1])
        elif name in ("MASKWRITE", "MASKPOLL"):
            address, mask, value = values
            instructions.append([f"mask-{name[4:].lower()}", address, value, mask])
        elif name == "CUSTOM_OP_DDR_PATCH":
            instructions.append(["patch-address", *values])
        else:
            assert name == "CUSTOM_OP_TCT"
            row, rows, column, columns, channel = values
            assert rows == 1
            instructions.append(["await-token", column, row, channel, columns, "MM2S" in operands])
    return instructions


def read_ours(listing):
    instructions = []
    for line in listing.splitlines():
        _offset, name, operands = line.split(";")[0].split(maxsplit=2)
        direction = ["MM2S" in operands] if name == "await-token" else []
        instructions.append([name, *numbers(operands), *direction])
    return instructions


@pytest.mark.parametrize("fusion", ["full", "none"])
def test_amds_tools_list_every_stream_as_our_disassembler_does(folder, fusion):
    streams = sorted(folder.glob(f"{fusion}/insts/*.bin"))
    assert streams
    for stream in streams:
        inside(
            folder, "aiebu-asm", "-t", "aie2txn", "-c", stream.relative_to(folder), "-o", "s.elf"
        )
        theirs = read_amds(inside(folder, "aiebu-dump", "-m", "aie2txn", "-d", "s.elf"))
        ours = read_ours(npuvae("disassemble", stream).stdout)
        kinds = {instruction[0] for instruction in ours}
        assert kinds == {"write", "block-write", "mask-poll", "patch-address", "await-token"}
        for their_instruction, our_instruction in zip(theirs, ours, strict=True):
            assert their_instruction == our_instruction
