"""Measures the time and memory of compile-model at several sizes, and prints a Markdown table."""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
from decode import HERE, measure

SD_GRAPH = HERE.parent / "frontend/exports/full_size_graph.onnx"
SD_WEIGHT_MILLIONS = 50


def write_sd_decoder(folder: Path) -> Path:
    """Stable Diffusion's graph with random weights, written in parts to keep this process small."""
    random = np.random.default_rng(0)
    with (folder / f"{SD_GRAPH.name}.data").open("wb") as weights:
        for _ in range(SD_WEIGHT_MILLIONS):
            (random.standard_normal(1_000_000, np.float32) / 50).tofile(weights)
    return Path(shutil.copy(SD_GRAPH, folder))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", type=Path, nargs="?", help="with dynamic axes; Stable Diffusion's if absent"
    )
    parser.add_argument("--sizes", nargs="+", default=["512x512", "1024x1024"])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--npuvae", type=Path, default=HERE.parents[1] / "build/bin/npuvae")
    return parser.parse_args()


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    model, bundle = options.model or write_sd_decoder(folder), folder / "bundle"
    lines = ["| Size | Median, s | Range, s | Peak memory, MB | Runs on |", "|---|---|---|---|---|"]
    for size in options.sizes:
        command = [options.npuvae, "compile-model", model, "-o", bundle, "--size", size]
        runs = [measure(*command) for _ in range(options.repeat)]
        seconds = [run.seconds for run in runs]
        manifest = json.loads((bundle / "manifest.json").read_text())
        cells = [
            size,
            f"{statistics.median(seconds):.2f}",
            f"{min(seconds):.2f} to {max(seconds):.2f}",
            f"{max(run.peak_megabytes for run in runs):.0f}",
            "the array" if "device" in manifest else f"cpu only: {manifest['why_no_device']}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    print(*lines, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(parse_arguments(), Path(scratch))
