"""Videos with five axes, and the indexing that their exports use, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import (
    BACKENDS,
    compile_model,
    decode,
    error_of,
    noise,
    npuvae,
    onnx_runtime,
    read_json,
    snr,
)
from models import ONE_LAYER_SNR, check_on_noise, op_types, write_model

VIDEO = (1, 8, 3, 4, 6)
PICTURE = (1, 8, 1, 4, 6)
CAUSAL = "Conv<pads=[2,1,1,0,1,1]>"
IN_FRAME = "Conv<pads=[0,1,1,0,1,1]>"
CONSTANTS = {
    "w": noise(8, 8, 3, 3, 3, seed=1) / 12,
    "flat": noise(8, 8, 3, 3, seed=2) / 8,
    "b": (8,),
    "end": [2**62],
    "minus": [-1],
    **{name: [number] for number, name in enumerate(("zero", "one", "two", "three"))},
}


def write(folder, body, shape=VIDEO, **constants):
    return write_model(folder, body, shape, 19, **(CONSTANTS | constants))


def check(folder, body, shape=VIDEO, **constants):
    model = write(folder, body, shape, **constants)
    return check_on_noise(model, shape, folder, optimizes=False)


def refusal(folder, body, shape=VIDEO, **constants):
    return error_of("compile-model", write(folder, body, shape, **constants), "-o", folder / "b")


@pytest.mark.parametrize(
    ("attributes", "shape", "weights", "terms"),
    [
        ("pads=[2,1,1,0,1,1]", VIDEO, (8, 8, 3, 3, 3), 1 + 2 + 3),
        ("pads=[1,0,1,1,2,0]", (2, 8, 2, 4, 6), (5, 8, 3, 2, 3), 2 + 2),
        ("strides=[2,2,1]", (1, 8, 6, 5, 6), (8, 8, 3, 3, 1), 3 + 3),
        ("dilations=[2,1,2], group=2", (1, 8, 4, 4, 6), (6, 4, 2, 1, 3), 2 + 2),
        ('auto_pad="SAME_LOWER", strides=[2,1,1]', VIDEO, (8, 8, 2, 2, 2), 1 + 2),
        ("pads=[2,0,0,0,0,0]", PICTURE, (8, 8, 2, 1, 1), 1 + 1),
    ],
)
def test_a_convolution_has_a_term_for_each_frame_that_it_meets(
    attributes, shape, weights, terms, tmp_path
):
    ops = check(tmp_path, f"y = Conv<{attributes}>(x, k, c)", shape, k=weights, c=weights[:1])
    assert ops.count("IConv") + ops.count("Conv1x1") == terms


@pytest.mark.parametrize(
    "body",
    [
        f"y = {CAUSAL}(x, w, b)",
        "p = Pad(x, causal) y = Conv(p, w, b)",
        f"p = Concat<axis=2>(zeros, x) y = {IN_FRAME}(p, w, b)",
        f'p = Pad<mode="edge">(x, early) y = {IN_FRAME}(p, w, b)',
        f"t = Tile(x, twice) p = Concat<axis=2>(t, x) y = {IN_FRAME}(p, w, b)",
    ],
)
def test_one_frame_is_one_convolution(body, tmp_path):
    constants = {
        "causal": [0, 0, 2, 1, 1, 0, 0, 0, 1, 1],
        "early": [0, 0, 2, 0, 0, 0, 0, 0, 0, 0],
        "zeros": np.zeros((1, 8, 2, 4, 6)),
        "twice": [1, 1, 2, 1, 1],
    }
    assert check(tmp_path, body, PICTURE, **constants) == ["BF16_to_BFP16", "IConv"]


def test_moving_whole_frames_costs_nothing(tmp_path):
    """The taps meet the frames 2, 2, 1, 0 and 0, and then the first result is dropped."""
    body = f"""last = Slice(x, minus, end, two) back = Gather<axis=2>(x, order)
    p = Concat<axis=2>(last, back) c = {IN_FRAME}(p, w, b) y = Slice(c, one, end, two)"""
    ops = check(tmp_path, body, order=[2, 1, 0, 0])
    assert sorted(ops) == ["BF16_to_BFP16"] * 3 + ["ElwAdd"] * 3 + ["IConv"] * 5


@pytest.mark.parametrize("batch", [1, 2])
def test_frames_folded_into_the_batch(batch, tmp_path):
    body = f"""c = {CAUSAL}(x, w, b) t = Transpose<perm=[0,2,1,3,4]>(c) i = Reshape(t, images)
    f = Conv<pads=[1,1,1,1]>(i, flat) r = Reshape(f, rows) q = Transpose<perm=[0,2,1]>(r)
    s = MatMul(q, r) l = Mul(s, small) p = Softmax(l) m = MatMul(p, q) v = Reshape(m, video)
    u = Transpose<perm=[0,4,1,2,3]>(v) a = Add(u, c) y = {CAUSAL}(a, w)"""
    shapes = {"images": [-1, 8, 4, 6], "rows": [-1, 8, 24], "video": [-1, 2, 4, 6, 8]}
    ops = check(tmp_path, body, (batch, 8, 2, 4, 6), small=[0.1], **shapes)
    assert ops.count("Softmax") == 2


def test_channels_become_frames_and_pixels_within_the_convolution(tmp_path):
    body = f"""c = {CAUSAL}(x, wide) r = Reshape(c, blocks)
    t = Transpose<perm=[0,1,5,2,6,3,7,4]>(r) v = Reshape(t, large) s = Slice(v, one, end, two)
    a = Relu(s) y = Conv(a, point)"""
    constants = {"blocks": [1, 8, 2, 2, 2, 2, 4, 6], "large": [1, 8, 4, 8, 12]}
    ops = check(
        tmp_path, body, (1, 8, 2, 4, 6), wide=(64, 8, 3, 3, 3), point=(3, 8, 1, 1, 1), **constants
    )
    assert ops.count("DepthToSpace") == 3
    assert (ops.count("IConv"), ops.count("Conv1x1")) == (1 + 2 + 2, 3)


def test_frames_become_channels(tmp_path):
    body = f"""c = {CAUSAL}(x, w, b) p = Pad(c, early) r = Reshape(p, pairs)
    t = Transpose<perm=[0,1,3,2,4,5]>(r) v = Reshape(t, deep) a = Sigmoid(v) y = Conv(a, k)"""
    shapes = {"pairs": [1, 8, 2, 2, 4, 6], "deep": [1, 16, 2, 4, 6]}
    check(tmp_path, body, early=[0, 0, 1, 0, 0, 0, 0, 0, 0, 0], k=(8, 16, 2, 1, 1), **shapes)


def test_the_host_makes_and_spreads_patches(tmp_path):
    """No layer reads the last frame."""
    body = f"""r = Reshape(x, blocks) t = Transpose<perm=[0,1,6,4,2,3,5]>(r) p = Reshape(t, packed)
    s = Slice(p, zero, two, two) c = {CAUSAL}(s, w, b) u = Reshape(c, patches)
    v = Transpose<perm=[0,1,4,5,3,6,2]>(u) y = Reshape(v, video)"""
    shapes = {
        "blocks": [1, 2, 3, 4, 2, 3, 2],
        "packed": [1, 8, 3, 4, 3],
        "patches": [1, 2, 2, 2, 2, 4, 3],
        "video": [1, 2, 2, 8, 6],
    }
    assert check(tmp_path, body, (1, 2, 3, 8, 6), **shapes).count("IConv") == 3


def test_resizing_time_and_a_constant_for_each_frame(tmp_path):
    body = f'r = Resize(x, "", twice) m = Mul(r, gains) y = {CAUSAL}(m, w)'
    constants = {"twice": [1.0, 1.0, 2.0, 2.0, 2.0], "gains": (8, 4, 1, 1)}
    assert check(tmp_path, body, (1, 8, 2, 2, 3), **constants).count("NNI") == 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_noise_after_the_last_convolution(backend, tmp_path):
    model = write(tmp_path, f"c = {CAUSAL}(x, w) n = RandomNormalLike<seed=3.0>(c) y = Add(c, n)")
    actual = decode(
        compile_model(model, tmp_path / "bundle"), noise(*VIDEO), tmp_path, "--backend", backend
    )
    assert snr(onnx_runtime(model, noise(*VIDEO)), actual) > ONE_LAYER_SNR


def test_frames_and_pixels_become_channels(tmp_path):
    body = f"""c = {CAUSAL}(x, w, b) r = Reshape(c, blocks) t = Transpose<perm=[0,1,3,5,7,2,4,6]>(r)
    v = Reshape(t, deep) a = Sigmoid(v) y = Conv(a, k)"""
    shapes = {"blocks": [1, 8, 1, 2, 2, 2, 3, 2], "deep": [1, 64, 1, 2, 3]}
    check(tmp_path, body, (1, 8, 2, 4, 6), k=(8, 64, 1, 1, 1), **shapes)


def test_zero_frames_in_an_output(tmp_path):
    check(tmp_path, f"c = {CAUSAL}(x, w) y = Pad(c, late)", PICTURE, late=[0] * 7 + [1, 0, 0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_step_with_its_cache_as_state_equals_the_whole(backend, tmp_path):
    step = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 19]>
        step (float[1,8,1,4,6] x, float[1,8,2,4,6] past) => (float[] y, float[] present) {{
        a = Tanh(x) p = Concat<axis=2>(past, a) y = {IN_FRAME}(p, w)
        present = Slice(p, one, three, two) }}"""
    )
    for name in ("w", "one", "two", "three"):
        step.graph.initializer.append(numpy_helper.from_array(np.asarray(CONSTANTS[name]), name))
    onnx.save(step, tmp_path / "step.onnx")
    bundle = compile_model(tmp_path / "step.onnx", tmp_path / "bundle", "--state", "past=present")
    assert op_types(bundle).count("IConv") == 3

    frame = noise(*PICTURE)
    whole = onnx_runtime(write(tmp_path, f"a = Tanh(x) y = {CAUSAL}(a, w)"), frame.repeat(3, 2))
    for index in range(3):
        actual = decode(bundle, frame, tmp_path, "--backend", backend, "--repeat", index + 1)
        assert snr(whole[:, :, index : index + 1], actual) > ONE_LAYER_SNR


def test_the_tools_see_a_video_as_one_port(tmp_path):
    model = write(tmp_path, f"y = {CAUSAL}(x, w, b)", (1, 8, 3, "h", "w"))
    bundle = compile_model(model, tmp_path / "bundle", "--size", "6x4", "--require-npu")
    manifest = read_json(bundle / "manifest.json")
    for port in manifest["inputs"] + manifest["outputs"]:
        assert (port["shape"], port["frames"]) == (list(VIDEO), 3)
    compile_model(bundle / "meta.json", bundle)
    assert read_json(bundle / "manifest.json")["inputs"] == manifest["inputs"]
    assert "'y', float32 1x8x3x4x6" in npuvae("inspect", bundle).stdout
    npuvae("check", model, bundle, "--backend", "cpu", "--per-layer", "--min-psnr", 40)
    assert "fixed for a 6x4 picture" in error_of(
        "compile-model", bundle / "meta.json", "-o", tmp_path / "other", "--size", "4x6"
    )


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1)


@pytest.mark.parametrize(
    ("indices", "op"),
    [
        (grid(np.arange(80) // 2, np.arange(60) // 2), "NNI"),
        (grid([3, -1, 0], [5, 5, 2, 1]), "GatherPixels"),
        (np.array([[7], [2]]), "GatherPixels"),
    ],
)
def test_a_grid_of_indices(indices, op, tmp_path):
    turn = "Transpose<perm=[2,3,0,1]>"
    body = f"t = {turn}(x) g = GatherND(t, indices) u = {turn}(g) y = Conv<pads=[1,1,1,1]>(u, flat)"
    assert check(tmp_path, body, (1, 8, 40, 30), indices=indices).count(op) == 1


@pytest.mark.parametrize("bounds", [(5, 0, -2), (0.5, 3.6, 0.75)])
def test_range(bounds, tmp_path):
    body = "r = Range(first, limit, step) i = Cast<to=7>(r) y = Gather<axis=3>(x, i)"
    constants = dict(zip(("first", "limit", "step"), bounds, strict=True))
    check(tmp_path, body, (1, 8, 4, 6), **constants)


@pytest.mark.parametrize(
    ("body", "shape", "reason"),
    [
        (
            f"c = {CAUSAL}(x, w) y = InstanceNormalization(c, b, b)",
            VIDEO,
            "it works across frames, which only a convolution may do (1 InstanceNormalization",
        ),
        (f"c = {CAUSAL}(x, w) y = Softmax<axis=2>(c)", VIDEO, "it works across frames"),
        (f"c = {CAUSAL}(x, w) e = Erf(c) y = {CAUSAL}(e, w)", VIDEO, "Erf: this op is not"),
        ("y = ConvTranspose(x, w)", VIDEO, "only one or two axes can be convolved in transpose"),
        ("y = Conv(x, w)", PICTURE, "the kernel spans 3 frames, but the padded input has 1"),
        ("y = Conv(x, w)", (1, 4, 3, 4, 6), "the weights take 8 channels, but the input has 4"),
        ("y = Conv(x, w)", (1, 8, 257, 4, 6), "may have 256 frames in all"),
        ("y = Conv(x, w)", (1, 8, 2**20, 4, 6), "more than the 50000 ops"),
        ("y = GatherND(x, diagonal)", (4, 6, 8), "its indices must form a grid"),
        ("y = GatherND(x, diagonal)", (4,), "do not fit shape"),
        ("y = GatherND<batch_dims=1>(x, diagonal)", (2, 6, 8), "batch_dims must be 0"),
        ("r = Range(one, two, zero) y = Gather(x, r)", VIDEO, "there is no range from 1 to 2"),
    ],
)
def test_refusals(body, shape, reason, tmp_path):
    assert reason in refusal(tmp_path, body, shape, diagonal=[[0, 0], [1, 1]])
