"""Prints, in Markdown, what each precision gives for latents of one size, and what it costs."""

import argparse
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from decode import HERE, decibels
from run_peer import load_onnx_runtime
from schedule import summarize


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="with dynamic axes")
    parser.add_argument("latents", type=Path, nargs="+")
    parser.add_argument("--precisions", nargs="*", default=["plain", "standard", "full"])
    parser.add_argument("--min-psnr", help="adds a row, searched for on the first latent")
    parser.add_argument("--backends", nargs="+", default=["cpu", "sim"])
    parser.add_argument("--keep", type=Path, help="a folder for the decoded pictures, as .npy")
    parser.add_argument("--npuvae", type=Path, default=HERE.parents[1] / "build/bin/npuvae")
    return parser.parse_args()


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    def npuvae(*arguments: object) -> None:
        subprocess.run([options.npuvae, *map(str, arguments)], check=True, stdout=2)

    exact = load_onnx_runtime(str(options.model), 0)
    expected = {path: exact(np.load(path)).clip(-1, 1) for path in options.latents}
    shape = "x".join(map(str, np.load(options.latents[0]).shape))
    rows = {name: ["--precision", name] for name in options.precisions}
    if options.min_psnr:
        rows["min-psnr"] = ["--min-psnr", options.min_psnr, "--input", options.latents[0]]
    columns = [(path, backend) for path in options.latents for backend in options.backends]
    print("| Option | Modelled, ms |", *(f"{path.stem} on `{on}`, dB |" for path, on in columns))
    print("|---" * (2 + len(columns)) + "|")
    for name, flags in rows.items():
        bundle = folder / "bundle"
        npuvae("compile-model", options.model, "-o", bundle, "--input-shape", shape, *flags)
        cells = [
            f"`{shlex.join(flags[:2])}`",
            f"{summarize(options.npuvae, bundle)['modelled_ms']:.1f}",
        ]
        for path, backend in columns:
            picture = (options.keep or folder) / f"{path.stem}_{name}_{backend}.npy"
            npuvae("run", bundle, "--backend", backend, "--input", path, "-o", picture)
            cells.append(decibels(4, np.load(picture).clip(-1, 1) - expected[path]))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(parse_arguments(), Path(scratch))
