"""Values near the ends of fp32's range."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import BACKENDS, compile_model, decode, noise, npuvae, snr, write_nodes

pytestmark = pytest.mark.usefixtures("own_folder")

SHAPE = (1, 4, 5, 7)


@pytest.mark.parametrize("command", ["run", "decode", "encode"])
def test_a_result_that_is_not_finite_falls_short(tiny_bundle: Path, command: str) -> None:
    np.save("huge.npy", np.full(SHAPE, 3e38, np.float32))
    result = npuvae(command, tiny_bundle, "--input=huge.npy", "-o", "x.npy", status=1)
    count = np.sum(~np.isfinite(np.load("x.npy")))
    assert f"error: {count} of the 420 values for x.npy are NaN or infinite" in result.stderr


def group_norm(epsilon: float) -> list[onnx.NodeProto]:
    return [helper.make_node("InstanceNormalization", ["x", "one", "zero"], ["y"], epsilon=epsilon)]


def pixel_norm(epsilon: float) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Transpose", ["x"], ["pixels"], perm=[0, 2, 3, 1]),
        helper.make_node("LayerNormalization", ["pixels", "one", "zero"], ["n"], epsilon=epsilon),
        helper.make_node("Transpose", ["n"], ["y"], perm=[0, 3, 1, 2]),
    ]


def check_norm(
    nodes: list[onnx.NodeProto], axes: tuple[int, ...], size: float, epsilon: float, backend: str
) -> None:
    write_nodes("norm.onnx", nodes, SHAPE, one=np.ones(4, np.float32), zero=np.zeros(4, np.float32))
    latent = noise(*SHAPE).astype(np.float64) * size
    variance = latent.var(axes, keepdims=True) + np.float32(epsilon)
    expected = (latent - latent.mean(axes, keepdims=True)) / np.sqrt(variance)
    bundle = compile_model("norm.onnx", "bundle")
    assert snr(expected, decode(bundle, latent, Path(), "--backend", backend)) > 40


TINY_EPSILONS = [(1e-20, 1e-40), (1e6, 1e-40), (1e-20, 0.0), (1.0, 0.0), (1e11, 0.0)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("size", "epsilon"), [*TINY_EPSILONS, (1e-22, 1e-45)])
def test_a_group_norm_with_a_tiny_epsilon(backend: str, size: float, epsilon: float) -> None:
    check_norm(group_norm(epsilon), (2, 3), size, epsilon, backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("size", "epsilon"), TINY_EPSILONS)
def test_a_pixel_norm_with_a_tiny_epsilon(backend: str, size: float, epsilon: float) -> None:
    check_norm(pixel_norm(epsilon), (1,), size, epsilon, backend)
