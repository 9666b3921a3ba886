"""Pixel unshuffles, and shortcuts that average or repeat channels, against ONNX Runtime."""

import numpy as np
import pytest

from harness import BACKENDS, compile_model, decode, error_of, onnx_runtime, read_json
from models import check_on_noise, write_model

SHAPE = (2, 8, 6, 10)
CONV = "Conv<pads=[1,1,1,1]>"
CONSTANTS = {
    "w": (8, 8, 3, 3),
    "from_32": (8, 32, 3, 3),
    "blocks": [2, 8, 3, 2, 5, 2],
    "packed": [2, 32, 3, 5],
}


def unshuffle(order):
    return f"b = Reshape(c, blocks) t = Transpose<perm={order}>(b) u = Reshape(t, packed) "


UNSHUFFLES = {
    "SpaceToDepth": "u = SpaceToDepth<blocksize=2>(c) ",
    "as PyTorch has it": unshuffle([0, 1, 3, 5, 2, 4]),
    "columns first": unshuffle([0, 1, 5, 3, 2, 4]),
}
UNSHUFFLE = UNSHUFFLES["as PyTorch has it"]


def check(folder, body, **constants):
    model = write_model(folder, body, SHAPE, **(CONSTANTS | constants))
    return check_on_noise(model, SHAPE, folder, optimizes=False)


@pytest.mark.parametrize("name", UNSHUFFLES)
def test_an_unshuffle_becomes_the_stride_of_a_convolution(name, tmp_path):
    body = f"c = {CONV}(x, w) {UNSHUFFLES[name]} y = {CONV}(u, from_32)"
    assert check(tmp_path, body) == ["BF16_to_BFP16", "IConv"] * 2


def test_statistics_of_unshuffled_channels(tmp_path):
    check(tmp_path, f"c = {CONV}(x, w) {UNSHUFFLE} y = Mul(u, scale)", scale=(32, 1, 1))


@pytest.mark.parametrize("group", [1, 2, 4, 16])
def test_a_shortcut_that_averages_is_one_convolution(group, tmp_path):
    body = f"""d = Conv<pads=[1,1,1,1], strides=[2,2]>(x, down) c = Relu(x) {UNSHUFFLE}
        g = Reshape(u, groups) m = ReduceMean<axes=[2], keepdims=0>(g) y = Add(d, m)"""
    types = check(tmp_path, body, down=(32 // group, 8, 3, 3), groups=[2, -1, group, 3, 5])
    assert types.count("IConv") == 2
    assert "Conv1x1" not in types


@pytest.mark.parametrize(
    ("groups", "axes"),
    [([2, 2, 4, 6, 10], [2]), ([2, 4, 2, 6, 10], [1]), ([2, 8, 3, 2, 5, 2], [3, 5])],
    ids=["neighbouring channels", "distant channels", "pixels"],
)
def test_means_of_whole_numbers_are_exact(groups, axes, tmp_path):
    body = f"g = Reshape(x, groups) y = ReduceMean<axes={axes}, keepdims=0>(g)"
    model = write_model(tmp_path, body, SHAPE, groups=groups)
    latent = np.random.default_rng(0).integers(-32, 32, SHAPE).astype(np.float32)
    bundle = compile_model(model, tmp_path / "bundle", "--require-npu")
    for backend in BACKENDS:
        actual = decode(bundle, latent, tmp_path, "--backend", backend)
        np.testing.assert_array_equal(actual, onnx_runtime(model, latent))


@pytest.mark.parametrize(
    ("groups", "axis"), [([2, 8, 2, 20, 40], 2), ([2, 8, 40, 40], 3), ([2, 8, 40, 40], 0)]
)
def test_means_of_distant_pixels_are_refused(groups, axis, tmp_path):
    body = f"c = {CONV}(x, w) g = Reshape(c, groups) y = ReduceMean<axes=[{axis}]>(g)"
    model = write_model(tmp_path, body, (2, 8, 40, 40), **CONSTANTS, groups=groups)
    assert "a block of up to 16x16" in error_of("compile-model", model, "-o", tmp_path / "bundle")


@pytest.mark.parametrize(("repeats", "shortcut"), [(4, "NNI"), (2, "DepthToSpace")])
def test_a_shortcut_that_repeats_channels(repeats, shortcut, tmp_path):
    body = f"""l = Resize(x, "", twice) c = {CONV}(l, up) u = Unsqueeze(x, two) t = Tile(u, copies)
        r = Reshape(t, repeated) s = DepthToSpace<blocksize=2, mode="CRD">(r) y = Add(c, s)"""
    constants = {
        "twice": [1.0, 1.0, 2.0, 2.0],
        "up": (2 * repeats, 8, 3, 3),
        "two": [2],
        "copies": [1, 1, repeats, 1, 1],
        "repeated": [2, -1, 6, 10],
    }
    assert check(tmp_path, body, **constants)[-2:] == [shortcut, "ElwAdd"]
    # The sum must not keep the array from folding the upsampling into the convolution.
    layers = [layer["type"] for layer in read_json(tmp_path / "bundle/layers.json")["layers"]]
    assert layers.count("upsample") == (1 if shortcut == "NNI" else 0)
