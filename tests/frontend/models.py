"""Builds small ONNX models from text, and takes them through the front end."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from harness import BACKENDS, NPUVAE, compile_model, decode, noise, onnx_runtime, read_json, snr

# BFP16 keeps 7 bits of a block's largest value, which costs each product about 40 dB.
ONE_LAYER_SNR = 30
# Twenty layers, each about 40 dB below its signal.
DECODER_SNR = 24

EXPORTS = Path(__file__).parent / "exports"
SD = EXPORTS / "sd_torchscript_14.onnx"


def write_model(folder, body, shape=(1, 8, 5, 6), opset=17, **constants):
    """`body` computes y from x in ONNX's text syntax. A tuple stands for noise of that shape."""
    extents = ",".join(map(str, shape))
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>\n'
        f"model (float[{extents}] x) => (float[] y) {{ {body} }}"
    )
    for seed, (name, value) in enumerate(constants.items(), 1):
        array = noise(*value, seed=seed) / 2 if isinstance(value, tuple) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


class RefusedError(Exception):
    pass


def evaluate(model, latent):
    """The compiler's own fp32 result."""
    result = subprocess.run(
        [NPUVAE.with_name("evaluate_onnx"), model, *map(str, latent.shape)],
        input=latent.astype(np.float32).tobytes(),
        capture_output=True,
        timeout=600,
    )
    if result.returncode == 2:
        raise RefusedError(result.stderr.decode())
    assert result.returncode == 0, result.stderr
    extents, values = result.stdout.split(b"\n", 1)
    return np.frombuffer(values, np.float32).reshape([int(extent) for extent in extents.split()])


def op_types(bundle):
    graphs = read_json(bundle / "meta.json").values()
    return [op["type"].removesuffix("_noqdq") for graph in graphs for op in graph["op_list"]]


def check_model(model, latent, expected, folder, min_snr=ONE_LAYER_SNR):
    """Holds the evaluator and the compiled model to `expected`, and gives the op types."""
    np.testing.assert_allclose(evaluate(model, latent), expected, rtol=1e-4, atol=1e-4, strict=True)
    shape = "x".join(map(str, latent.shape))
    bundle = compile_model(model, folder / "bundle", "--input-shape", shape)
    for backend in BACKENDS:
        assert snr(expected, decode(bundle, latent, folder, "--backend", backend)) > min_snr
    return op_types(bundle)


def check_on_noise(model, shape, folder, min_snr=ONE_LAYER_SNR, *, optimizes=True):
    """The same, with what ONNX Runtime makes of noise as the expected result."""
    latent = noise(*shape)
    expected = onnx_runtime(model, latent, optimizes=optimizes)
    return check_model(model, latent, expected, folder, min_snr)
