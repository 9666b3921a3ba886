"""Prints the counted and modelled figures of a decoder's schedule, fused and not, in Markdown."""

import argparse
import json
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from decode import HERE, measure
from scaling import write_sd_decoder

Summary = dict[str, Any]

ROWS: dict[str, Callable[[Summary], str]] = {
    "Time, modelled, ms": lambda s: f"{s['modelled_ms']:.0f}",
    "Time, pessimistic, ms": lambda s: f"{s['pessimistic_ms']:.0f}",
    "Runs, counted": lambda s: f"{len(s['modelled_run_ms'])}",
    "Longest run, modelled, ms": lambda s: f"{max(s['modelled_run_ms']):.0f}",
    "DRAM, counted, GB": lambda s: f"{s['dram_bytes'] / 1e9:.2f}",
    "Scratch, counted, MB": lambda s: f"{s['scratch_bytes'] / 1e6:.0f}",
    "Instructions, counted, MB": lambda s: f"{s['instruction_bytes'] / 1e6:.1f}",
    "Multiply-adds executed, counted, G": lambda s: f"{s['executed_macs'] / 1e9:.0f}",
    "Compiling, measured, s of processor time": lambda s: f"{s['compile_seconds']:.1f}",
    "Compiling, measured, peak MB": lambda s: f"{s['compile_megabytes']:.0f}",
    "`inspect`, measured, s of processor time": lambda s: f"{s['seconds']:.1f}",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", type=Path, nargs="?", help="with dynamic axes; Stable Diffusion's if absent"
    )
    parser.add_argument("--sizes", nargs="+", default=["512x512", "1024x1024"])
    parser.add_argument("--fusions", nargs="+", choices=["full", "none"], default=["full", "none"])
    parser.add_argument("--npuvae", type=Path, default=HERE.parents[1] / "build/bin/npuvae")
    return parser.parse_args()


def processor_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def summarize(npuvae: Path, bundle: Path) -> Summary:
    start = processor_seconds_of_children()
    report = subprocess.check_output([npuvae, "inspect", bundle, "--format", "json"])
    summary: Summary = json.loads(report)["Summary"]
    return summary | {"seconds": processor_seconds_of_children() - start}


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    model, bundle = options.model or write_sd_decoder(folder), folder / "bundle"
    columns = {}
    for size in options.sizes:
        for fusion in options.fusions:
            flags = ["--size", size, "--fusion", fusion, "--require-npu"]
            start = processor_seconds_of_children()
            compiling = measure(options.npuvae, "compile-model", model, "-o", bundle, *flags)
            costs = {
                "compile_seconds": processor_seconds_of_children() - start,
                "compile_megabytes": compiling.peak_megabytes,
            }
            heading = size if fusion == "full" else "`--fusion none`"
            columns[size, heading] = costs | summarize(options.npuvae, bundle)
    print("| |", " | ".join(heading for _, heading in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for name, cell_of in ROWS.items():
        print(f"| {name} |", " | ".join(map(cell_of, columns.values())), "|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(parse_arguments(), Path(scratch))
