"""Runs the built command line, and the oracle that it is held to."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
NPUVAE = Path(os.environ.get("NPUVAE", ROOT / "build/bin/npuvae"))
INTERRUPTIONS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
SAMPLE_MODEL = ROOT / "samples/sample_decoder.onnx"
SAMPLE_LATENT = ROOT / "samples/sample_latent.npy"
BACKENDS = ["cpu", "sim"]


def shared(name):
    """A file that is not ours to commit. Skips the test without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def npuvae(*arguments, status=0, **options):
    result = subprocess.run(
        [NPUVAE, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def error_of(*arguments, **options):
    result = npuvae(*arguments, status=2, **options)
    assert result.stdout == ""
    return result.stderr


def compile_model(model, bundle, *options):
    npuvae("compile-model", model, "-o", bundle, *options)
    return bundle


def decode(bundle, latent, folder, *options):
    np.save(folder / "latent.npy", latent)
    npuvae("run", bundle, "--input", folder / "latent.npy", "-o", folder / "out.npy", *options)
    return np.load(folder / "out.npy")


def onnx_runtime(model, latent, optimizes=True):
    options = onnxruntime.SessionOptions()
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: latent})[0]


def psnr(expected, actual, black=-1):
    assert actual.shape == expected.shape
    error = np.clip(actual, black, 1).astype(np.float64) - np.clip(expected, black, 1)
    return 10 * np.log10((1 - black) ** 2 / np.mean(error**2))


def snr(expected, actual):
    assert actual.shape == expected.shape
    return 10 * np.log10(np.sum(expected**2) / np.sum((actual - expected) ** 2))


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def read_json(path):
    return json.loads(path.read_text())


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def write_nodes(path, nodes, shape, **constants):
    """The nodes compute y from x."""
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def write_tiny_model(path, shape=(1, 4, 5, 7), activation="Relu", channels=3, seed=0, **conv):
    """An activation, an upsampling by 2 and a convolution with the given attributes."""
    nodes = [
        helper.make_node(activation, ["latent"], ["active"], "the activation"),
        helper.make_node("Resize", ["active", "", "scales"], ["large"], "the upsampling"),
        helper.make_node(
            "Conv", ["large", "weights"], ["picture"], "the convolution", pads=[1] * 4, **conv
        ),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("latent", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("picture", TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(np.array([1, 1, 2, 2], np.float32), "scales"),
            numpy_helper.from_array(noise(channels, 4, 3, 3, seed=seed) / 6, "weights"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path)
    return path


def heed_signals():
    """For `preexec_fn`. Tests that a shell runs in the background would pass on its ignoring."""
    for number in INTERRUPTIONS:
        signal.signal(number, signal.SIG_DFL)
