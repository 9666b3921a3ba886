"""Values near the ends of fp32's range."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import BACKENDS, compile_model, decode, noise, npuvae, snr

pytestmark = pytest.mark.usefixtures("own_folder")

SHAPE = (1, 4, 5, 7)


@pytest.mark.parametrize("command", ["run", "decode", "encode"])
def test_a_result_that_is_not_finite_falls_short(tiny_bundle: Path, command: str) -> None:
    np.save("huge.npy", np.full(SHAPE, 3e38, np.float32))
    result = npuvae(command, tiny_bundle, "--input=huge.npy", "-o", "x.npy", status=1)
    count = np.sum(~np.isfinite(np.load("x.npy")))
    assert f"error: {count} of the 420 values for x.npy are NaN or infinite" in result.stderr


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("size", "epsilon"), [(1e-20, 1e-40), (1e-22, 1e-45), (1e6, 1e-40)])
def test_a_norm_with_a_subnormal_epsilon(backend: str, size: float, epsilon: float) -> None:
    graph = helper.make_graph(
        [helper.make_node("InstanceNormalization", ["x", "one", "zero"], ["y"], epsilon=epsilon)],
        "norm",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(np.ones(4, np.float32), "one"),
            numpy_helper.from_array(np.zeros(4, np.float32), "zero"),
        ],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "norm.onnx")
    latent = noise(*SHAPE).astype(np.float64) * size
    variance = latent.var((2, 3), keepdims=True) + np.float32(epsilon)
    expected = (latent - latent.mean((2, 3), keepdims=True)) / np.sqrt(variance)
    bundle = compile_model("norm.onnx", "bundle")
    assert snr(expected, decode(bundle, latent, Path(), "--backend", backend)) > 40
