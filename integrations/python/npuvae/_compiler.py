"""Compiles in a process of its own, which keeps LLVM apart from any copy that Python has loaded."""

import json
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from npuvae._errors import CompileError, CompileWarning
from npuvae._native import PREFIX

Fusion: TypeAlias = Literal["full", "none"]
Family: TypeAlias = Literal["sd", "sdxl", "sd3", "flux1"]
Part: TypeAlias = Literal["decoder", "encoder", "distribution"]
Step: TypeAlias = Literal["whole", "first", "later"]
Precision: TypeAlias = Literal["plain", "standard", "full"]

_Value = TypeVar("_Value")

_LOG_LEVEL = re.compile(r"^(warning|error): ", re.MULTILINE)


def find_program() -> Path:
    program = PREFIX / "bin/npuvae"
    if not program.exists():
        raise CompileError("this npuvae was built with NPUVAE_BUILD_COMPILER=OFF, and only decodes")
    return program


def describe(model: str | os.PathLike[str]) -> dict[str, Any]:
    """What `npuvae describe` prints."""
    command = [str(find_program()), "describe", str(Path(model).absolute())]
    result = subprocess.run(command, capture_output=True, errors="backslashreplace")
    if result.returncode != 0:
        log = _LOG_LEVEL.sub("", result.stderr).strip()
        raise CompileError(log or f"the compiler ended with status {result.returncode}")
    description: dict[str, Any] = json.loads(result.stdout)
    return description


def _with_prefixes(given: _Value | Mapping[str, _Value] | None) -> list[tuple[str, _Value]]:
    """Each value after its "NAME=", or a lone one after nothing."""
    if isinstance(given, Mapping):
        return [(f"{name}=", value) for name, value in given.items()]
    return [] if given is None else [("", given)]


def compile(
    model: str | os.PathLike[str],
    bundle: str | os.PathLike[str],
    *,
    size: tuple[int, int] | None = None,
    input_shape: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    fusion: Fusion = "full",
    random_weights: bool = False,
    dump_ir: str | os.PathLike[str] | None = None,
    precision: Precision | None = None,
    precise: Sequence[str] = (),
    min_psnr: float | None = None,
    latent: ArrayLike | Mapping[str, ArrayLike] | None = None,
    output_range: tuple[int, int] | None = None,
    state: Mapping[str, str] | None = None,
    require_npu: bool = False,
    part: Part | None = None,
    family: Family | None = None,
    step: Step | None = None,
    timestep: float | None = None,
) -> Path:
    """Compiles a checkpoint, an ONNX model or a dd_meta JSON into `bundle`, and returns that.

    A model of no fixed size needs either the picture's `size`, as (width, height), or the
    latent's `input_shape`. The options are those of `npuvae compile-model`, where `latent` is
    an array for `--input`. A `min_psnr` that is out of reach gives a warning. So does a
    model that the NPU cannot run, unless `require_npu` makes that an error.

    For several inputs, `input_shape` and `latent` go by name. `state` maps an input to the output
    that feeds it in the next decode.
    """
    if (min_psnr is None) != (latent is None):
        raise CompileError("min_psnr and latent must be given together")
    options = {
        "--output": os.fspath(bundle),
        "--size": None if size is None else "x".join(map(str, size)),
        "--fusion": None if fusion == "full" else fusion,
        "--dump-ir": None if dump_ir is None else os.fspath(dump_ir),
        "--precision": precision,
        "--part": part,
        "--family": family,
        "--step": step,
        "--timestep": None if timestep is None else str(timestep),
    }
    command = [str(find_program()), "--log-level=warn", "compile-model"]
    for name, value in options.items():
        if value is not None:
            command += [name, value]
    for node in [precise] if isinstance(precise, str) else precise:
        command.append(f"--precise={node}")
    shapes: list[tuple[str, Sequence[int]]] = _with_prefixes(input_shape)
    command += [f"--input-shape={prefix}{'x'.join(map(str, shape))}" for prefix, shape in shapes]
    command += [f"--state={name}={output}" for name, output in (state or {}).items()]
    if random_weights:
        command.append("--random-weights")
    if require_npu:
        command.append("--require-npu")
    # An absolute path cannot be taken for an option.
    command.append(str(Path(model).absolute()))

    with tempfile.TemporaryDirectory() as folder:
        arrays: list[tuple[str, ArrayLike]] = _with_prefixes(latent)
        for number, (prefix, given) in enumerate(arrays):
            file, values = Path(folder) / f"{number}.npy", np.asarray(given)
            np.save(file, values if values.dtype == np.uint8 else values.astype(np.float32))
            command.append(f"--input={prefix}{file}")
        if min_psnr is not None:
            command.append(f"--min-psnr={min_psnr}")
        if output_range is not None:
            command.append("--range={}..{}".format(*output_range))
        result = subprocess.run(command, capture_output=True, errors="backslashreplace")
    log = _LOG_LEVEL.sub("", result.stderr).strip()
    if result.returncode < 0:
        raise CompileError(f"the compiler was killed by signal {-result.returncode}\n{log}".strip())
    fell_short = result.returncode == 1 and min_psnr is not None
    if result.returncode != 0 and not fell_short:
        raise CompileError(log)
    if log:
        warnings.warn(log, CompileWarning, stacklevel=2)
    return Path(bundle)
