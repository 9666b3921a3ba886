"""Padding, resizing, and picking or joining channels, against ONNX Runtime."""

import numpy as np
import pytest

from harness import BACKENDS, compile_model, decode, noise, npuvae, onnx_runtime, snr
from models import check_on_noise, write_model

SHAPE = (2, 8, 5, 6)
CONV = "Conv<pads=[1,1,1,1]>"
PADDED_CONV = ["GatherPixels", "BF16_to_BFP16", "IConv"]
CONSTANTS = {
    "w": (8, 8, 3, 3),
    "to_rgb": (3, 8, 3, 3),
    "from_16": (8, 16, 3, 3),
    "from_19": (8, 19, 3, 3),
    "c": (8, 1, 1),
    "around": [0, 0, 1, 1] * 2,
    "across": [0, 0, 0, 1] * 2,
    "down": [0, 0, 1, 0] * 2,
    "bgr": [2, 1, 0],
    "far": [2**62],
    "before": [-(2**62)],
    "minus": [-1],
    **{name: [number] for number, name in enumerate(("zero", "one", "two", "three"))},
}


def check(folder, body, shape=SHAPE, **constants):
    model = write_model(folder, body, shape, 19, **(CONSTANTS | constants))
    return check_on_noise(model, shape, folder, optimizes=False)


def check_exactly(folder, body, shape=SHAPE, **constants):
    """Moving whole numbers about changes none of them."""
    model = write_model(folder, body, shape, 19, **(CONSTANTS | constants))
    latent = np.random.default_rng(0).integers(-128, 128, shape).astype(np.float32)
    expected = onnx_runtime(model, latent)
    bundle = compile_model(model, folder / "bundle", "--require-npu")
    for backend in BACKENDS:
        np.testing.assert_array_equal(
            decode(bundle, latent, folder, "--backend", backend), expected
        )


@pytest.mark.parametrize("mode", ["wrap", "reflect", "edge", "constant"])
@pytest.mark.parametrize(
    ("shape", "pads"),
    [(SHAPE, [0, 0, 3, 0, 0, 0, 1, 2]), ((1, 40, 70), [0, 0, 3, 0, 0, 4])],
    ids=["image", "signal"],
)
def test_padding(mode, shape, pads, tmp_path):
    check_exactly(tmp_path, f'y = Pad<mode="{mode}">(x, pads)', shape, pads=pads)


def test_rows_that_no_descriptor_takes_whole(tmp_path):
    check_exactly(tmp_path, 'y = Pad<mode="wrap">(x, around)', (1, 2, 9, 1031))


@pytest.mark.parametrize(
    "body",
    [
        "y = Pad(x, crop)",
        "y = Slice(x, one, far, three, two)",
        "y = Slice(x, minus, before, two, minus)",
        "y = Slice(x, minus, before, one, minus)",
        "t, y = Split<axis=1, num_outputs=2>(x)",
        "y = Tile(x, repeats)",
        "t = Neg(x) y = Concat<axis=1>(x, t, x)",
    ],
)
def test_picking(body, tmp_path):
    check_exactly(tmp_path, body, crop=[0, 0, -1, 2, 0, 0, 1, -3], repeats=[1, 2, 2, 3])


WRAP = """{to}a = Slice({x}, minus, far, {axis}) {to}b = Slice({x}, zero, one, {axis})
    {to} = Concat<axis={number}>({to}a, {x}, {to}b) """
WRAP_DOWN = WRAP.format(x="x", to="d", axis="two", number=2)
CIRCULAR = {
    "Pad": 'p = Pad<mode="wrap">(x, around)',
    "slices": WRAP_DOWN + WRAP.format(x="d", to="p", axis="three", number=3),
    "an empty slice": WRAP_DOWN + "e = Slice(d, zero, zero, three) p = Concat<axis=3>(e, d)",
    "Gather": "d = Gather<axis=2>(x, rows) p = Gather<axis=3>(d, columns)",
    "across only": 't = Pad<mode="wrap">(x, across) p = Pad(t, down)',
    "down only": 't = Pad(x, across) p = Pad<mode="wrap">(t, down)',
}


@pytest.mark.parametrize("name", CIRCULAR)
def test_circular_padding_is_one_op_in_any_spelling(name, tmp_path):
    indices = {"rows": [*range(-1, 5), 0], "columns": [*range(-1, 6), 0]}
    assert check(tmp_path, CIRCULAR[name] + " y = Conv(p, w)", **indices) == PADDED_CONV


def test_circular_padding_of_a_channels_last_input(tmp_path):
    body = WRAP.format(x="x", to="d", axis="one", number=1)
    body += WRAP.format(x="d", to="p", axis="two", number=2)
    body += "t = Transpose<perm=[0,3,1,2]>(p) y = Conv(t, w)"
    assert check(tmp_path, body, (1, 5, 6, 8)) == PADDED_CONV


@pytest.mark.parametrize(
    ("shape", "scales"),
    [
        (SHAPE, [1, 1, 3, 3]),
        (SHAPE, [1, 1, 1, 2]),
        (SHAPE, [1, 1, 1.5, 0.5]),
        ((1, 5, 6, 3), [1, 5, 2, 1]),
        ((1, 4, 9), [1, 1, 3]),
    ],
    ids=str,
)
def test_nearest(shape, scales, tmp_path):
    check_exactly(tmp_path, 'y = Resize(x, "", scales)', shape, scales=np.array(scales, float))


@pytest.mark.parametrize(
    ("coordinates", "shape", "scales"),
    [
        ("half_pixel", SHAPE, [1, 1, 2, 2]),
        ("pytorch_half_pixel", SHAPE, [1, 1, 3, 4]),
        ("asymmetric", (1, 5, 6, 3), [1, 2, 3, 1]),
        ("half_pixel", (1, 4, 9), [1, 1, 2]),
    ],
    ids=str,
)
def test_linear(coordinates, shape, scales, tmp_path):
    modes = f'mode="linear", coordinate_transformation_mode="{coordinates}"'
    check(tmp_path, f'y = Resize<{modes}>(x, "", scales)', shape, scales=np.array(scales, float))


def test_upsampling_spelled_with_expand(tmp_path):
    body = f"r = Reshape(x, apart) e = Expand(r, copies) u = Reshape(e, large) y = {CONV}(u, w)"
    shapes = {"apart": [2, 8, 5, 1, 6, 1], "copies": [2, 1, 2], "large": [2, 8, 10, 12]}
    assert check(tmp_path, body, **shapes) == ["NNI", "BF16_to_BFP16", "IConv"]


@pytest.mark.parametrize(
    "swap",
    [
        "y = Gather<axis=1>(t, bgr)",
        "y = Slice(t, minus, before, one, minus)",
        "r, g, b = Split<axis=1, num_outputs=3>(t) y = Concat<axis=1>(b, g, r)",
        "u = Transpose<perm=[0,2,3,1]>(t) y = Gather<axis=3>(u, bgr)",
    ],
)
def test_a_swap_to_bgr_goes_into_the_weights(swap, tmp_path):
    types = check(tmp_path, f"p = {CONV}(x, to_rgb) t = Tanh(p) {swap}")
    assert types == ["BF16_to_BFP16", "IConv", "Tanh"]


@pytest.mark.parametrize(
    ("body", "convolutions"),
    [
        (f"t = Slice(x, minus, before, one, minus) y = {CONV}(t, w)", 1),
        (f"t = Concat<axis=1>(x, x) y = {CONV}(t, from_16)", 1),
        (
            f"""a = {CONV}(x, w) b = LeakyRelu(a) t = Concat<axis=1>(x, b) d = {CONV}(t, from_16)
            e = {CONV}(d, to_rgb) u = Concat<axis=1>(t, e) y = {CONV}(u, from_19)""",
            7,
        ),
    ],
    ids=["BGR", "twice", "dense block"],
)
def test_a_convolution_reads_the_parts_themselves(body, convolutions, tmp_path):
    types = check(tmp_path, body)
    assert (types.count("IConv"), types.count("Conv1x1")) == (convolutions, 0)


@pytest.mark.parametrize(("axis", "copies"), [("two", [1, 1, 2, 1, 1]), ("one", [1, 2, 1, 1, 1])])
def test_a_shortcut_that_repeats_channels(axis, copies, tmp_path):
    body = f"""u = Unsqueeze(x, {axis}) t = Tile(u, copies) r = Reshape(t, wide)
        d = {CONV}(x, to_16) y = Add(r, d)"""
    check(tmp_path, body, copies=copies, wide=[2, 16, 5, 6], to_16=(16, 8, 3, 3))


@pytest.mark.parametrize("order", ["0,1,4,2,5,3", "0,3,4,1,5,2"])
def test_a_pixel_shuffle_between_two_layers(order, tmp_path):
    blocks = [2, 2, 2, 2, 5, 6]
    body = f"""a = {CONV}(x, w) r = Reshape(a, blocks) t = Transpose<perm=[{order}]>(r)
        s = Reshape(t, large) n = Relu(s) y = {CONV}(n, from_2)"""
    types = check(tmp_path, body, blocks=blocks, large=[2, 2, 10, 12], from_2=(3, 2, 3, 3))
    assert types == ["BF16_to_BFP16", "IConv", "DepthToSpace", "Relu", "IConv"]


@pytest.mark.parametrize("is_tokens", [False, True])
def test_a_packed_latent_with_statistics_for_each_channel(is_tokens, tmp_path):
    unpack = "f = Transpose<perm=[0,2,1]>(a)" if is_tokens else "f = Identity(a)"
    body = f"""m = Mul(x, deviation) a = Add(m, mean) {unpack} r = Reshape(f, blocks)
        t = Transpose<perm=[0,1,4,2,5,3]>(r) s = Reshape(t, large) y = {CONV}(s, w)"""
    statistics = dict.fromkeys(("deviation", "mean"), (32,) if is_tokens else (32, 1, 1))
    shapes = {"blocks": [1, 8, 2, 2, 3, 5], "large": [1, 8, 6, 10]}
    types = check(
        tmp_path, body, (1, 15, 32) if is_tokens else (1, 32, 3, 5), **statistics, **shapes
    )
    assert types == ["Affine", "DepthToSpace", "BF16_to_BFP16", "IConv"]


def test_the_layers_can_be_compared_and_the_op_list_compiled_again(tmp_path):
    body = f'a = {CONV}(x, w) e = Mul(a, c) p = Pad<mode="reflect">(e, around) y = Conv(p, w)'
    model = write_model(tmp_path, body, SHAPE, 19, **CONSTANTS)
    bundle = compile_model(model, tmp_path / "bundle")
    assert "gather_pixels" in npuvae("check", model, bundle, "--per-layer").stdout
    again = compile_model(bundle / "meta.json", tmp_path / "again")
    latent = noise(*SHAPE)
    assert (
        snr(onnx_runtime(model, latent), decode(again, latent, tmp_path, "--backend", "sim")) > 30
    )
