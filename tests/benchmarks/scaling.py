"""Measures how compiling and decoding on the CPU grow with the picture, for a dynamic model."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from decode import HERE, decode, measure


def print_row(options: argparse.Namespace, size: str, folder: Path) -> None:
    bundle, latent = folder / "bundle", folder / "latent.npy"
    compiling = measure(
        options.npuvae, "compile-model", options.model, "-o", bundle, "--size", size
    )
    shape = json.loads((bundle / "manifest.json").read_text())["input"]["shape"]
    np.save(latent, np.random.default_rng(0).normal(size=shape).astype(np.float32))
    layers = json.loads((bundle / "layers.json").read_text())["layers"]
    command = [options.npuvae, "run", bundle, "--backend", "cpu", "--input", latent]
    decoding = decode("cpu", command, options.repeat, folder)
    print(
        f"| {size} | {sum(layer['macs'] for layer in layers) / 1e9:.0f} "
        f"| {compiling.seconds:.1f} | {compiling.peak_megabytes:.0f} "
        f"| {statistics.median(decoding.seconds):.2f} | {decoding.peak_megabytes:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--sizes", nargs="+", default=["512x512", "1024x1024", "1664x1664"])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--npuvae", type=Path, default=HERE.parents[1] / "build/bin/npuvae")
    options = parser.parse_args()
    print("| Size | Multiply-adds, G | Compiling, s | MB | Decoding, s | MB |")
    print("|---|---|---|---|---|---|")
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            print_row(options, size, Path(folder))


if __name__ == "__main__":
    main()
