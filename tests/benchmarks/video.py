"""Measures `cpu` beside PyTorch on Qwen-Image's and Wan's decoders, and prints Markdown.

Each program runs alone in a process of its own, on the same threads. npuvae's time is that of the
whole `npuvae decode`, once its sizes are in the cache. PyTorch's is that of the decode alone.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from decode import HERE, Process, decibels, measure

# Each is a number format, and whether the channels are last.
SETTINGS = {
    "fp32": ("float32", False),
    "fp32, channels last": ("float32", True),
    "bf16": ("bfloat16", False),
    "bf16, channels last": ("bfloat16", True),
}


def make_random_vaes(folder: Path) -> None:
    """The time does not depend on the weights."""
    import diffusers
    import torch

    torch.manual_seed(0)
    diffusers.AutoencoderKLQwenImage().bfloat16().save_pretrained(folder / "qwen")
    diffusers.AutoencoderKLWan().bfloat16().save_pretrained(folder / "wan")


def decode_in_pytorch(model: Path, setting: str, threads: int, repeat: int, folder: Path) -> None:
    import diffusers
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    dtype_name, has_channels_last = SETTINGS[setting]
    dtype = getattr(torch, dtype_name)
    kind = json.loads((model / "config.json").read_text())["_class_name"]
    vae = getattr(diffusers, kind).from_pretrained(model, torch_dtype=dtype)
    vae.encoder = torch.nn.Identity()
    formats = {4: torch.channels_last, 5: torch.channels_last_3d} if has_channels_last else {}

    def laid_out(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.contiguous(memory_format=formats.get(tensor.ndim, torch.contiguous_format))

    for weights in vae.parameters():
        weights.data = laid_out(weights.data)
    latent = laid_out(torch.from_numpy(np.load(folder / "latent.npy")).to(dtype))
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        clip = vae.decode(latent).sample
        seconds.append(time.perf_counter() - start)
    np.save(folder / f"{setting}.npy", clip.float().numpy())
    np.save(folder / "seconds.npy", seconds)


def run_pytorch(options: argparse.Namespace, model: Path, setting: str, folder: Path) -> Process:
    counts = ["--threads", options.threads, "--repeat", options.repeat]
    process = measure(options.peer_python, __file__, *counts, "--as-peer", model, setting, folder)
    return Process(float(np.median(np.load(folder / "seconds.npy"))), process.peak_megabytes)


def run_npuvae(options: argparse.Namespace, model: Path, repeat: int, folder: Path) -> Process:
    """The sizes must be in the cache, or the compiler's time and memory count too."""
    command = [options.npuvae, "decode", model, "--backend", "cpu", "--threads", options.threads]
    command += ["--input", folder / "latent.npy", "-o", folder / "npuvae.npy"]
    command += ["--precision", options.precision]
    runs = [measure(*command) for _ in range(repeat)]
    return Process(
        statistics.median(run.seconds for run in runs), max(run.peak_megabytes for run in runs)
    )


def write_latent(size: str, frames: int, folder: Path) -> None:
    width, height = map(int, size.split("x"))
    shape = (1, 16, (frames + 3) // 4, height // 8, width // 8)
    np.save(folder / "latent.npy", 2 * np.random.default_rng(0).standard_normal(shape, np.float32))


def print_snrs(folder: Path, names: list[str]) -> None:
    """This has a process of its own, since a child's peak is never below its parent's size."""
    expected = np.load(folder / f"{names[0]}.npy").astype(np.float64)
    for name in names:
        error = np.load(folder / f"{name}.npy") - expected
        print(decibels(float(np.mean(expected**2)), error))


def compare(options: argparse.Namespace, model: Path, size: str, frames: int, folder: Path) -> None:
    write_latent(size, frames, folder)
    run_npuvae(options, model, 1, folder)
    runs = {name: run_pytorch(options, model, name, folder) for name in options.settings}
    best = min(run.seconds for run in runs.values())
    runs["npuvae"] = run_npuvae(options, model, options.repeat, folder)
    snrs = subprocess.check_output([sys.executable, __file__, "--snrs", folder, *runs], text=True)
    print(f"\n{model.name} at {size}, {frames} frame(s)\n")
    print("| Decoder | Median, s | Speed over PyTorch's best | Peak memory, MB | SNR, dB |")
    print("|---|---|---|---|---|")
    for (name, run), snr in zip(runs.items(), snrs.split(), strict=True):
        title = name if name == "npuvae" else f"PyTorch, {name}"
        cells = f"{run.seconds:.2f} | {best / run.seconds:.2f} | {run.peak_megabytes:.0f} | {snr}"
        print(f"| {title} | {cells} |", flush=True)


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    os.environ["XDG_CACHE_HOME"] = str(folder)
    if not (options.qwen and options.wan):
        measure(options.peer_python, __file__, "--make-vaes", folder)
    qwen, wan = options.qwen or folder / "qwen", options.wan or folder / "wan"
    compare(options, qwen, options.picture_size, 1, folder)
    compare(options, wan, options.clip_size, options.frames, folder)
    frames = 1 + 4 * -(-(10 * options.frames - 1) // 4)
    write_latent(options.clip_size, frames, folder)
    long = run_npuvae(options, wan, 1, folder)
    print(f"| npuvae, {frames} frames | {long.seconds:.2f} | | {long.peak_megabytes:.0f} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--qwen", "--wan"):
        parser.add_argument(name, type=Path, help="a diffusers folder; random weights if absent")
    parser.add_argument("--picture-size", default="512x512")
    parser.add_argument("--clip-size", default="416x240")
    parser.add_argument("--frames", type=int, default=9, help="one more than a multiple of 4")
    parser.add_argument(
        "--settings",
        nargs="+",
        choices=SETTINGS,
        default=list(SETTINGS),
        help="PyTorch's; each SNR is against the first",
    )
    parser.add_argument("--precision", default="full")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeat", type=int, default=2)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with diffusers")
    parser.add_argument("--npuvae", type=Path, default=HERE.parents[1] / "build/bin/npuvae")
    # These are the jobs of its own child processes.
    parser.add_argument("--make-vaes", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--as-peer", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--snrs", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.make_vaes:
        make_random_vaes(options.make_vaes)
    elif options.as_peer:
        model, setting, place = options.as_peer
        decode_in_pytorch(Path(model), setting, options.threads, options.repeat, Path(place))
    elif options.snrs:
        print_snrs(Path(options.snrs[0]), options.snrs[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            benchmark(options, Path(folder))


if __name__ == "__main__":
    main()
