"""Estimates whether each kernel set's core program fits a core, without an AIE compiler."""

import argparse
import re
import sys
from dataclasses import astuple, dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from build_overlay import CORE_FLAGS, flags_for, kernel_sets
from function_size import Layout, function_size
from llvm_ir import HERE, EstimateError, Function, Module, compiled, run
from pipelining import Pipeliners
from selection import called

ENTRY = "@npuvaeCoreMain"
# Code leaves 2 of its 16 KiB for error. device/overlay_text.cpp sets the other two.
LIMITS = {"code": 14336, "static data": 384, "stack": 1600}
# Low and high bytes of what the linker adds. Start-up and the two products are as in published
# binaries, and the float sum as reported. A division is 32 steps of one instruction. The rest are
# guesses, or this model's figures for LLVM's generic routines.
LIBRARY = {
    "start-up": (160, 256),
    "unsigned division": (144, 272),
    "unsigned remainder": (144, 272),
    "signed division": (176, 320),
    "signed remainder": (176, 320),
    "64-bit product": (112, 144),
    "64-bit division": (1500, 3000),
    "memset": (100, 300),
    "memcpy": (100, 400),
    "float sum": (1424, 1536),
    "float product": (1280, 1400),
    "float division": (1100, 1700),
    "float comparison": (200, 600),
    "float conversion": (200, 900),
}
LIBRARY_FRAME = 64


@dataclass(frozen=True)
class Row:
    name: str
    operations: int
    low: int
    high: int
    pipelining: int = 0
    frame: int = 0


@dataclass(frozen=True)
class Estimate:
    rows: list[Row]
    # Low and high bytes, for each of LIMITS.
    totals: dict[str, tuple[int, int]]

    def excesses(self) -> list[str]:
        return [name for name, limit in LIMITS.items() if self.totals[name][1] > limit]


def symbols_in(text: str) -> list[str]:
    return re.findall(r"@[\w.$]+", text)


def callees(function: Function) -> set[str]:
    return {called(each) for block in function.blocks for each in block.instructions} - {""}


def reachable(module: Module) -> tuple[set[str], set[str]]:
    """What the linker keeps, and the functions among it that a pointer may lead to."""
    kept, pointed_to, pending = set(), set(), [ENTRY]
    while pending:
        symbol = pending.pop()
        if symbol in kept:
            continue
        kept.add(symbol)
        named = symbols_in(module.data.get(symbol, ""))
        if function := module.functions.get(symbol):
            pending += [name for name in callees(function) if name[0] != "%"]
            for each in (each for block in function.blocks for each in block.instructions):
                named += symbols_in(each.text.replace(f"{each.callee}(", "(", 1))
        pointed_to.update(module.functions.keys() & named)
        pending += named
    return kept, pointed_to


def deepest_stack(module: Module, frames: dict[str, int], pointed_to: set[str]) -> int:
    def depth(symbol: str, callers: tuple[str, ...]) -> int:
        if symbol in callers:
            raise EstimateError(f"the stack has no bound, since {symbol[1:]} may call itself")
        if symbol not in frames:
            return LIBRARY_FRAME
        targets = callees(module.functions[symbol])
        if any(target[0] == "%" for target in targets):
            targets |= pointed_to - {*callers, symbol}
        below = (depth(target, (*callers, symbol)) for target in targets if target[0] != "%")
        return frames[symbol] + max(below, default=0)

    return LIBRARY_FRAME + depth(ENTRY, ())


def readable(symbols: list[str]) -> list[str]:
    names = run("llvm-cxxfilt-22", "--no-params", *(symbol[1:] for symbol in symbols)).stdout
    return re.sub(r"npuvae::core::(kernels::)?|\(anonymous namespace\)::", "", names).splitlines()


def core_program(kernels: Path, kernel_set: int, apart: bool = False) -> Module:
    main = kernels / "device/core_main.cpp"
    if kernels.name != "npu_kernels" or not main.exists():
        raise EstimateError(f"{kernels} is not a folder named npu_kernels with device/{main.name}")
    source = "".join(f'#include "{file}"\n' for file in [*sorted(kernels.glob("*.cpp")), main])
    includes = (f"-I{folder}" for folder in (kernels.parent, main.parent, HERE.parents[1]))
    return compiled(source, [*flags_for(kernel_set), *includes], apart)


def block_cycles(module: Module) -> str:
    """A path through a function's blocks is one call of a kernel, or one step of a script."""
    symbols = sorted(reachable(module)[0] & module.functions.keys())
    lines = []
    for symbol, name in zip(symbols, readable(symbols), strict=True):
        function = module.functions[symbol]
        layout = Layout(module, function, True, Pipeliners.under(CORE_FLAGS))
        lines.append(name)
        numbers = {block.label: str(number) for number, block in enumerate(function.blocks)}
        for block in function.blocks:
            cycles = f"{layout.cycles[block.label]} cycles"
            if interval := layout.intervals.get(block.label):
                cycles += f" and {interval} for each further round"
            following = " or ".join(numbers[label] for label in block.successors) or "return"
            lines.append(f"  {numbers[block.label]}: {cycles}, then {following}")
    return "\n".join(lines)


def estimate(module: Module) -> Estimate:
    pipeliners = Pipeliners.under(CORE_FLAGS)
    kept, pointed_to = reachable(module)
    if missing := kept - module.functions.keys() - module.data.keys() - LIBRARY.keys():
        raise EstimateError(f"nothing defines {', '.join(readable(sorted(missing)))}")

    symbols = sorted(kept & module.functions.keys())
    low, high = (
        {
            symbol: function_size(module, module.functions[symbol], high, pipeliners)
            for symbol in symbols
        }
        for high in (False, True)
    )
    rows = [
        Row(name, least.operations, least.code, most.code, most.pipelining, most.frame)
        for name, least, most in zip(readable(symbols), low.values(), high.values(), strict=True)
    ]
    rows += [
        Row(f"library: {name}", 0, *size)
        for name, size in LIBRARY.items()
        if name in kept or name == "start-up"
    ]
    data = sum(-(-module.size_of(module.data[name]) // 4) * 4 for name in kept & module.data.keys())
    data += sum(size.jump_tables for size in high.values())
    low_stack, high_stack = (
        deepest_stack(module, {symbol: size.frame for symbol, size in sizes.items()}, pointed_to)
        for sizes in (low, high)
    )
    code = sum(row.low for row in rows), sum(row.high for row in rows)
    return Estimate(
        rows, {"code": code, "static data": (data, data), "stack": (low_stack, high_stack)}
    )


def report(results: dict[str, Estimate]) -> str:
    rows = dict.fromkeys(row for result in results.values() for row in result.rows)
    table = "{:<44.44}{:>11}{:>8}{:>8}{:>12}{:>8}"
    lines = [
        "Estimated bytes, from a model of AIE2P. No AIE compiler has been run.",
        "Pipelining is a part of the high figure. A stack frame includes spills.",
        "",
        table.format("function", "operations", "low", "high", "pipelining", "frame"),
    ]
    for row in sorted(rows, key=lambda row: -row.high):
        lines.append(table.format(*(cell or "" for cell in astuple(row))))
    lines += ["", f"{'estimated total':<16}{'kernel set':<39}{'low':>8}{'high':>8}{'limit':>8}"]
    for name, limit in LIMITS.items():
        for kernel_set, result in results.items():
            low, high = result.totals[name]
            verdict = "  over the limit" if name in result.excesses() else ""
            lines.append(f"{name:<16}{kernel_set:<39}{low:>8}{high:>8}{limit:>8}{verdict}")
    return "\n".join(line.rstrip() for line in lines)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="The exit status is 1 if a high figure passes its limit, and 2 after an error.",
    )
    parser.add_argument(
        "--kernels",
        type=Path,
        default=HERE.parents[1] / "npu_kernels",
        help="a folder named npu_kernels, if not this checkout's",
    )
    parser.add_argument(
        "--apart",
        action="store_true",
        help="inline no function with external linkage, so that each kernel has its own row",
    )
    parser.add_argument(
        "--cycles", action="store_true", help="list each function's blocks with their cycles"
    )
    arguments = parser.parse_args()
    try:
        modules = {
            name: core_program(arguments.kernels.resolve(), number, arguments.apart)
            for number, name in enumerate(kernel_sets(HERE.parents[1]))
        }
        if arguments.cycles:
            print(
                *(f"set {name}\n{block_cycles(each)}" for name, each in modules.items()), sep="\n"
            )
            return 0
        results = {name: estimate(module) for name, module in modules.items()}
    except EstimateError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(report(results))
    return 1 if any(result.excesses() for result in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
