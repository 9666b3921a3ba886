"""Measures what each new size costs in a fresh cache of sizes. Prints Markdown.

It needs the installed package, or PYTHONPATH=build/python.
"""

import argparse
import contextlib
import os
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import trained_models

import npuvae
from npuvae._handle import Backend


def seconds_until_decoding(model: str, backend: Backend, shape: tuple[int, ...]) -> float:
    """Decoding itself is cancelled as it starts."""
    cancel = threading.Event()
    cancel.set()
    start = time.perf_counter()
    with npuvae.Vae(model, backend=backend) as vae, contextlib.suppress(npuvae.CancelledError):
        vae.decode(np.zeros(shape), cancel=cancel)
    return time.perf_counter() - start


def megabytes_in(folder: Path) -> float:
    files = {file.stat().st_ino: file.stat().st_size for file in folder.rglob("*")}
    return sum(files.values()) / 1e6


def measure(model: str, backend: Backend, size: str, channels: int, cache: Path) -> list[float]:
    """One figure for each of the table's columns."""
    width, height = map(int, size.split("x"))
    shape = (1, channels, height // 8, width // 8)
    megabytes, before = megabytes_in(cache), os.times()
    first = seconds_until_decoding(model, backend, shape)
    after = os.times()
    user = after.children_user - before.children_user
    system = after.children_system - before.children_system
    again = seconds_until_decoding(model, backend, shape)
    return [user + system, first, again, megabytes_in(cache) - megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="it enlarges 8 times; SD's VAE if absent")
    parser.add_argument("--channels", type=int, default=4)
    parser.add_argument("--sizes", nargs="+", default=["512x512", "512x768", "1024x1024"])
    parser.add_argument("--backends", nargs="+", default=["cpu", "sim"])
    parser.add_argument("--repeat", type=int, default=7, help="each figure is the median")
    options = parser.parse_args()
    model = options.model or trained_models.download("sd")
    rounds: dict[tuple[Backend, str], list[list[float]]] = {
        (backend, size): [] for backend in options.backends for size in options.sizes
    }
    for _ in range(options.repeat):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["XDG_CACHE_HOME"] = cache
            for (backend, size), figures in rounds.items():
                figures.append(measure(model, backend, size, options.channels, Path(cache)))
    print(
        "| Back end | Size | The compiler's processor time, s | First use, s | Later uses, s "
        "| Adds, MB |\n|---|---|---|---|---|---|"
    )
    for (backend, size), figures in rounds.items():
        compiler, first, again, added = np.median(figures, axis=0)
        print(
            f"| `{backend}` | {size} | {compiler:.2f} | {first:.1f} | {again:.1f} | {added:.1f} |"
        )


if __name__ == "__main__":
    main()
