"""Measures npuvae beside other runtimes on one ONNX decoder, and prints a Markdown table.

Each program runs alone in a process of its own, one after the other, on the same threads.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent


@dataclass
class Process:
    seconds: float
    peak_megabytes: float


@dataclass
class Decode:
    name: str
    seconds: list[float]
    peak_megabytes: float
    picture: Path


def measure(*command: object) -> Process:
    """The peak is never below this process's own size, about 30 MB, so keep that small."""
    arguments = [str(argument) for argument in command]
    print("$", *arguments, file=sys.stderr)
    start = time.perf_counter()
    child = subprocess.Popen(arguments, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{arguments[0]} exited with {child.returncode}")
    return Process(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def decode(name: str, command: list[object], repeat: int, folder: Path) -> Decode:
    picture, stats = folder / f"{name}.npy", folder / f"{name}.json"
    process = measure(*command, "--repeat", repeat, "-o", picture, "--stats", stats)
    seconds = [milliseconds / 1000 for milliseconds in json.loads(stats.read_text())["wall_ms"]]
    return Decode(name, seconds, process.peak_megabytes, picture)


def decibels(signal: float, error: NDArray[np.float64]) -> str:
    noise = float(np.mean(error**2))
    return f"{10 * math.log10(signal / noise):.2f}" if noise else "-"


def print_table(decodes: list[Decode], black: int) -> None:
    """The first decode is the one that the others are held against."""
    expected = np.load(decodes[0].picture).astype(np.float64)
    print("| Decoder | Median, s | Range, s | Time ratio | Peak memory, MB | SNR, dB | PSNR, dB |")
    print("|---|---|---|---|---|---|---|")
    for entry in decodes:
        actual = np.load(entry.picture)
        median = statistics.median(entry.seconds)
        cells = [
            entry.name,
            f"{median:.3f}",
            f"{min(entry.seconds):.3f} to {max(entry.seconds):.3f}",
            f"{median / statistics.median(decodes[0].seconds):.2f}",
            f"{entry.peak_megabytes:.0f}",
            decibels(float(np.mean(expected**2)), actual - expected),
            decibels((1 - black) ** 2, np.clip(actual, black, 1) - np.clip(expected, black, 1)),
        ]
        print(f"| {' | '.join(cells)} |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", type=Path, help="a latent; seeded normal noise if absent")
    parser.add_argument("--size", help="WxH, for a model with dynamic axes")
    parser.add_argument("--range", choices=["-1..1", "0..1"], default="-1..1", help="for the PSNR")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeat", type=int, default=3, help="the simulator runs once")
    parser.add_argument("--backends", nargs="+", choices=["cpu", "sim"], default=["cpu", "sim"])
    parser.add_argument("--openvino", action="store_true", help="measure OpenVINO too")
    parser.add_argument(
        "--pytorch", metavar="VAE", help="and PyTorch, on this diffusers VAE or seed of --random"
    )
    parser.add_argument("--pytorch-bf16", action="store_true", help="its fastest, with BF16 units")
    parser.add_argument(
        "--peer",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "COMMAND"),
        help="and a program of yours, which takes the options of run_peer.py",
    )
    parser.add_argument("--precision", default="full", help="for cpu; sim runs the default")
    parser.add_argument("--checks", action="store_true", help="time `check`, and with --per-layer")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has those two")
    parser.add_argument("--npuvae", type=Path, default=HERE.parents[1] / "build/bin/npuvae")
    return parser.parse_args()


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    bundle, latent = folder / "bundle", folder / "latent.npy"
    size = ["--size", options.size] if options.size else []
    compile_model = [options.npuvae, "compile-model", options.model, *size]
    compiling = measure(*compile_model, "-o", bundle)
    measure(*compile_model, "-o", folder / "for_cpu", "--precision", options.precision)
    shape = json.loads((bundle / "manifest.json").read_text())["input"]["shape"]
    values = (
        np.load(options.input) if options.input else np.random.default_rng(0).normal(size=shape)
    )
    np.save(latent, values.astype(np.float32))

    common = ["--input", latent, "--threads", options.threads]
    peers = [("ONNX Runtime", sys.executable, options.model)]
    if options.openvino:
        peers.append(("OpenVINO", options.peer_python, options.model))
    if options.pytorch:
        name = "PyTorch in bf16" if options.pytorch_bf16 else "PyTorch"
        peers.append((name, options.peer_python, options.pytorch))
    decodes = [
        decode(name, [python, HERE / "run_peer.py", name, model, *common], options.repeat, folder)
        for name, python, model in peers
    ]
    for name, words in options.peer:
        decodes.append(decode(name, [*shlex.split(words), *common], options.repeat, folder))
    for backend in options.backends:
        chosen = folder / "for_cpu" if backend == "cpu" else bundle
        command = [options.npuvae, "run", chosen, "--backend", backend, *common]
        decodes.append(decode(backend, command, 1 if backend == "sim" else options.repeat, folder))

    check = [options.npuvae, "check", options.model, bundle, "--backend", "cpu", *common]
    checks = {
        " ".join(["check", *flags]): measure(*check, *flags)
        for flags in ([[], ["--per-layer"]] if options.checks else [])
    }

    print(f"{options.model.name}, latent {'x'.join(map(str, shape))}, {options.threads} threads.")
    print(f"Compiling takes {compiling.seconds:.2f} s and {compiling.peak_megabytes:.0f} MB.\n")
    print_table(decodes, black=int(options.range.split("..")[0]))
    for name, process in checks.items():
        ratio = process.seconds / statistics.median(decodes[0].seconds)
        print(
            f"\n`{name}` takes {process.seconds:.1f} s, {ratio:.2f} times ONNX Runtime's decode, "
            f"and {process.peak_megabytes:.0f} MB."
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(parse_arguments(), Path(scratch))
