"""Measures how compiling, and decoding on the CPU, grow with the picture. Prints Markdown."""

import argparse
import json
import math
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from decode import HERE, decode, measure


def write_sd_decoder(folder: Path) -> Path:
    """In a process of its own, which keeps this one small."""
    measure(sys.executable, HERE / "trained_models.py", "sd", folder / "sd.onnx")
    return folder / "sd.onnx"


def count_multiply_adds(bundle: Path) -> int:
    total = 0
    for graph in json.loads((bundle / "meta.json").read_text()).values():
        shapes = {name: tensor["shape"] for name, tensor in graph["tensor_map"].items()}
        for op in graph["op_list"]:
            result = shapes[op["out_args"][0]]
            if op["type"].startswith("ActMatmul"):
                total += math.prod(result) * shapes[op["in_args"][0]][-1]
            elif op["const_args"] and len(weights := shapes[op["const_args"][0]]) > 1:
                total += math.prod(result[:-1]) * math.prod(weights)
    return total


def measure_row(options: argparse.Namespace, model: Path, size: str, folder: Path) -> str:
    bundle, latent = folder / "bundle", folder / "latent.npy"
    command = [options.npuvae, "compile-model", model, "-o", bundle, "--size", size]
    compiles = [measure(*command) for _ in range(options.repeat)]
    manifest = json.loads((bundle / "manifest.json").read_text())
    values = np.random.default_rng(0).normal(size=manifest["input"]["shape"])
    np.save(latent, values.astype(np.float32))
    command = [options.npuvae, "run", bundle, "--backend", "cpu", "--input", latent]
    decoding = decode("cpu", command, options.repeat, folder)
    cells = [
        size,
        f"{count_multiply_adds(bundle) / 1e9:.0f}",
        f"{statistics.median(run.seconds for run in compiles):.1f}",
        f"{max(run.peak_megabytes for run in compiles):.0f}",
        f"{statistics.median(decoding.seconds):.2f}",
        f"{decoding.peak_megabytes:.0f}",
        "yes" if "device" in manifest else manifest["why_no_device"],
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", type=Path, nargs="?", help="with dynamic axes; Stable Diffusion's if absent"
    )
    parser.add_argument("--sizes", nargs="+", default=["512x512", "1024x1024", "2048x2048"])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--npuvae", type=Path, default=HERE.parents[1] / "build/bin/npuvae")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = options.model or write_sd_decoder(Path(folder))
        rows = [measure_row(options, model, size, Path(folder)) for size in options.sizes]
    print("| Size | Multiply-adds, G | Compiling, s | MB | Decoding, s | MB | Fits the array |")
    print("|---|---|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
