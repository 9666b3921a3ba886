"""The estimate of the core program's size."""

import re
import subprocess
import sys

import pytest

from bundles import code_bytes, schedule
from estimate_size import LIMITS, core_program, estimate
from function_size import Layout
from harness import ROOT
from llvm_ir import Module, compiled, parse
from pipelining import Pipeliners
from pretend_npu import kernel_names
from selection import Operation

TOOL = ROOT / "overlay/size/estimate_size.py"


def run_tool(*arguments, **options):
    command = [sys.executable, TOOL, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture
def program(tmp_path):
    """Makes a folder of kernels from declarations and the body of the entry point."""

    def write(declarations, body):
        folder = tmp_path / "npu_kernels"
        (folder / "device").mkdir(parents=True)
        (folder / "device/core_main.cpp").write_text(
            f"#include <aie_api/aie.hpp>\n{declarations}\n"
            f'extern "C" void npuvaeCoreMain(int *p, float *f, int n) {{\n{body}\n}}\n'
        )
        return folder

    return write


def test_every_kernel_set_fits_14_kib_by_its_high_estimate():
    result = run_tool()
    assert result.returncode == 0, result.stdout + result.stderr
    highs = dict(re.findall(r"^code +(\w+) +\d+ +(\d+)", result.stdout, re.MULTILINE))
    assert list(highs) == list(kernel_names())
    assert all(int(high) <= 14 * 1024 for high in highs.values())


def test_a_set_links_its_own_kernels_alone():
    def kernels_of(name):
        module = core_program(ROOT / "npu_kernels", list(kernel_names()).index(name))
        return {re.sub(r"withOperands<&|\(.*", "", row.name) for row in estimate(module).rows}

    attention, curves = kernels_of("attention"), kernels_of("curves")
    assert {"multiply", "silu"} <= attention & curves
    assert "exponentiate" in attention - curves
    assert "saturate" in curves - attention


LOAD = Operation("load", "a", latency=7)


@pytest.mark.parametrize(
    ("operations", "jump", "expected"),
    [
        ([Operation("scalar"), Operation("scalar")], None, 4 + 4),
        ([Operation("scalar"), Operation("move")], None, 6),
        ([Operation("vector"), Operation("move")], None, 8),
        ([Operation("long"), Operation("move")], None, 6 + 4),
        ([LOAD, LOAD, *map(Operation, ["store", "scalar", "move", "vector"])], None, 16),
        ([LOAD, Operation("store", inputs=("a",))], None, 4 + 6 * 2 + 4),
        ([], Operation("long"), 6 + 5 * 2),
        # Five of the stores fill the delay slots, and one shares the jump's bundle.
        (7 * [Operation("store")], Operation("long"), 4 + 10 + 5 * 4),
        ([LOAD], Operation("long", inputs=("a",)), 4 + 6 * 2 + 6 + 5 * 2),
    ],
)
def test_bundles_take_their_bytes(operations, jump, expected):
    assert code_bytes(schedule(operations, jump, strict=False)) == expected


def test_a_function_is_its_aligned_blocks():
    module = parse(
        """define void @f(i32 %n, ptr %p) {
entry:
  %none = icmp eq i32 %n, 0
  br i1 %none, label %exit, label %not-none
not-none:
  store i32 %n, ptr %p, align 4
  br label %exit
exit:
  ret void
}"""
    )
    layout = Layout(module, module.functions["@f"], True, Pipeliners())
    # A jump and five nops, a store, and a return and five nops, each padded to 16 bytes.
    assert (layout.operations, layout.code, layout.frame) == (3, 48, 0)
    assert layout.cycles == {"%entry": 6, "%not-none": 1, "%exit": 6}


def test_the_matrix_loop_leaves_room_for_a_product_in_every_cycle():
    """As Peano schedules AMD's own loop. The cycle model counts no scalar work there."""
    listing = run_tool("--cycles").stdout
    blocks = re.search(r"&multiply.*\n((  .*\n)+)", listing)[1]
    assert re.findall(r"(\d+) for each further round", blocks) == ["4"]


@pytest.mark.parametrize(
    ("text", "size"),
    [("[3 x ptr] [", 12), ("{ i8, i32, i16 }", 12), ("<{ i8, i32 }>", 5), ("%pair, align 4", 256)],
)
def test_types_take_their_bytes(text, size):
    assert Module(types={"%pair": "{ i32, <48 x i32> }"}).size_of(text) == size


def test_only_a_known_least_of_trips_is_pipelined_and_the_pragma_stops_one_pipeliner():
    loop = "for (int i = 0; i < {}; ++i) to[i] = from[i] * n;"
    module = compiled(
        f"""#define ARGUMENTS int *__restrict to, int *from, int n
        extern "C" void known(ARGUMENTS) {{ {loop.format(99)} }}
        extern "C" void unknown(ARGUMENTS) {{ {loop.format("n")} }}
        extern "C" void bounded(ARGUMENTS) {{
          _Pragma("clang loop min_iteration_count(2)") {loop.format("n")}
        }}
        extern "C" void disabled(ARGUMENTS) {{
          _Pragma("clang loop pipeline(disable)") {loop.format(99)}
        }}""",
        ["-O2", "-fno-unroll-loops", "-mllvm", "--aie-postpipeliner-maxii=0"],
    )

    def pipelined(*flags):
        return {
            name
            for name, function in module.functions.items()
            if Layout(module, function, True, Pipeliners.under(flags)).pipelining
        }

    assert pipelined() == {"@known", "@bounded", "@disabled"}
    assert pipelined("--aie-postpipeliner-maxii=0") == {"@known", "@bounded"}
    assert pipelined("--aie-postpipeliner-maxii=0", "--enable-pipeliner=false") == set()


def test_a_table_keeps_its_functions_and_their_stack(program):
    folder = program(
        """[[gnu::minsize]] int deep(int n) { volatile int local[256]; return local[n]; }
            [[gnu::noinline]] int share(int n) { return 1000 / n; }
            float dead(float a) { return a * a; }
            constexpr int (*kTable[])(int) = {deep, share, deep};""",
        "*p = kTable[n](n);",
    )
    result = estimate(core_program(folder, 0))
    assert {row.name for row in result.rows} == {
        *("npuvaeCoreMain", "deep", "share"),
        *("library: start-up", "library: signed division"),
    }
    assert result.totals["static data"] == (12, 12)
    # Start-up, the entry point, and the array.
    assert result.totals["stack"] == (64 + 64 + 1024, 64 + 64 + 1024)


def test_the_stand_in_has_more_than_the_kernels_use(program):
    body = """auto words = aie::add(aie::load_v<32>(p), aie::broadcast<int32_t, 32>(n));
        words = aie::select(words, aie::zeros<int32_t, 32>(), aie::mask<32>::from_uint32(n));
        words = aie::sub(aie::shuffle_down_rotate(words, n), aie::shuffle_down(words, 1));
        const auto halves = words.cast_to<int16_t>();
        *p = aie::min(aie::abs(halves), aie::max(int16_t{1}, halves)).get(n);
        *f = aie::invsqrt(aie::reduce_add(aie::accum<accfloat, 64>(aie::load_v<64>(f))));"""
    assert estimate(core_program(program("", body), 0)).excesses() == []


@pytest.mark.parametrize(
    ("limit", "declarations", "body"),
    [
        ("code", "", "#pragma unroll\nfor (int i = 0; i < 700; ++i) *(volatile int *)p += n;"),
        ("static data", "int table[97];", "*p = table[n]++;"),
        ("stack", "", "volatile int local[400]; *p = local[n];"),
    ],
)
def test_an_oversized_program_is_refused(program, limit, declarations, body):
    result = run_tool("--kernels", program(declarations, body))
    assert result.returncode == 1, result.stdout + result.stderr
    lines = [line for line in result.stdout.splitlines() if line.endswith("over the limit")]
    assert [line.startswith(limit) for line in lines] == len(kernel_names()) * [True]


@pytest.mark.parametrize(
    ("declarations", "body", "message"),
    [
        ("", "aie::unheard_of();", "no member named 'unheard_of'"),
        ("void elsewhere();", "elsewhere();", "nothing defines elsewhere"),
        ("int tree(int n) { return n ? tree(n - 1) ^ tree(n / 2) : 1; }", "*p = tree(n);", "bound"),
    ],
)
def test_what_cannot_be_sized_is_an_error(program, declarations, body, message):
    result = run_tool("--kernels", program(declarations, body))
    assert result.returncode == 2
    assert message in result.stderr


def test_a_missing_compiler_is_named(tmp_path):
    result = run_tool(env={"PATH": str(tmp_path)})
    assert result.returncode == 2
    assert "clang++-22 is not on the path" in result.stderr


def test_the_limits_are_the_overlays():
    overlay = (ROOT / "device/overlay_text.cpp").read_text()
    abi = (ROOT / "device/core_abi.h").read_text()
    assert f"kStaticDataBytes = {LIMITS['static data']};" in overlay
    assert f"kScriptAddress = {LIMITS['static data'] + LIMITS['stack']};" in abi
