"""`npuvae run`, done on the CPU by another runtime with its default optimisations.

Each peer is imported only when it runs, so an interpreter needs just its own.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Decoder = Callable[[Any], Any]


def load_onnx_runtime(model: str, threads: int) -> Decoder:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    return lambda latent: session.run(None, {session.get_inputs()[0].name: latent})[0]


def load_openvino(model: str, threads: int) -> Decoder:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    return lambda latent: compiled([latent])[0]


def load_pytorch(model: str, threads: int, dtype_name: str = "float32") -> Decoder:
    """Runs the diffusers module itself, with the channels last, which oneDNN prefers."""
    import torch

    sys.path.append(str(Path(__file__).resolve().parents[2] / "samples"))
    from vae_models import Architecture, build_random_vae, load_pretrained_vae

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    is_seed = model.isdecimal()
    vae = (
        build_random_vae(Architecture(), int(model))
        if is_seed
        else load_pretrained_vae(model, None)
    )
    vae.encoder = None
    dtype = getattr(torch, dtype_name)
    vae.to(dtype=dtype, memory_format=torch.channels_last)
    return lambda latent: vae.decode(torch.from_numpy(latent).to(dtype)).sample.float().numpy()


LOADERS: dict[str, Callable[[str, int], Decoder]] = {
    "ONNX Runtime": load_onnx_runtime,
    "OpenVINO": load_openvino,
    "PyTorch": load_pytorch,
    "PyTorch in bf16": partial(load_pytorch, dtype_name="bfloat16"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=LOADERS)
    parser.add_argument("model")
    for name in ["--input", "-o", "--stats"]:
        parser.add_argument(name, type=Path, required=True)
    for name in ["--threads", "--repeat"]:
        parser.add_argument(name, type=int, required=True)
    options = parser.parse_args()

    decode = LOADERS[options.peer](options.model, options.threads)
    latent = np.load(options.input)
    wall_ms = []
    for _ in range(options.repeat):
        start = time.perf_counter()
        picture = decode(latent)
        wall_ms.append(1000 * (time.perf_counter() - start))
    np.save(options.o, picture)
    options.stats.write_text(json.dumps({"wall_ms": wall_ms}))


if __name__ == "__main__":
    main()
