"""Ways of writing a layer that the real exports do not cover."""

import itertools

import numpy as np
import pytest

from harness import compile_model, decode, error_of, noise, onnx_runtime
from models import check_model, check_on_noise, write_model

SHAPE = (2, 8, 5, 6)
CONV = ["BF16_to_BFP16", "IConv"]
KERNEL = (8, 8, 3, 3)


def check(folder, body, shape=SHAPE, **options):
    model = write_model(folder, body, shape, **options)
    return check_on_noise(model, shape, folder)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Sub(c, x)", ["Affine"]),
        ("t = Div(x, c) y = Neg(t)", ["Affine"]),
        ("t = Tanh(x) y = Sub(x, t)", ["Tanh", "Affine", "ElwAdd"]),
        ("y = Sigmoid(x)", ["Sigmoid"]),
        ("y = Mul(x, x)", ["ElwMul"]),
        ("t = HardSigmoid(x) y = Mul(x, t)", ["Affine", "Clip", "ElwMul"]),
        ("s = Sigmoid(x) y = Mul(s, x)", ["SILU"]),
        ('y = Clip(x, "", k)', ["Clip"]),
        ("y = Max(k, x)", ["Clip"]),
        ("t = Conv<pads=[1,1,1,1]>(x, w) u = Mul(t, c) y = Add(c, u)", CONV),
        ("t = Conv<pads=[1,1,1,1]>(x, w) u = Mul(t, c) y = Add(t, u)", [*CONV, "Affine", "ElwAdd"]),
        ('t = Add(x, c) y = Conv<auto_pad="SAME_LOWER">(t, w)', ["Affine", "IConv"]),
        ("t = Relu(x) u = Conv<pads=[1,1,1,1]>(t, w) y = Add(t, u)", ["Relu", *CONV, "ElwAdd"]),
        ("y = InstanceNormalization(x, g, b)", ["GroupNorm"]),
        (
            "n = InstanceNormalization(x, g, b) s = Sigmoid(n) t = Mul(n, s)"
            " u = Sigmoid(t) y = Mul(t, u)",
            ["GroupNorm", "SILU", "SILU"],
        ),
        (
            "n = InstanceNormalization(x, g, b) s = Sigmoid(n) t = Mul(n, s) y = Mul(t, c)",
            ["GroupNorm", "SILU", "Affine"],
        ),
        (
            "t = Transpose<perm=[0,2,3,1]>(x) u = MatMul(t, m) y = Transpose<perm=[0,3,1,2]>(u)",
            ["BF16_to_BFP16", "Conv1x1"],
        ),
        ("y = Softmax<axis=1>(x)", ["Softmax"]),
        ("t = Conv<pads=[1,1,1,1]>(x, w) unused, y = Split<axis=1>(t)", CONV),
        ("unused = Erf(x) y = Relu(x)", ["Relu"]),
    ],
)
def test_layers(body, expected, tmp_path):
    constants = {"c": (8, 1, 1), "k": 0.25, "w": KERNEL, "g": (8,), "b": (8,), "m": (8, 3)}
    assert check(tmp_path, body, **constants) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Gelu(x)", ["Gelu"]),
        ('y = Gelu<approximate="tanh">(x)', ["GeluTanh"]),
        ("y = com.microsoft.Gelu(x)", ["Gelu"]),
        ("y = com.microsoft.FastGelu(x)", ["GeluTanh"]),
        ("t = Conv<pads=[1,1,1,1]>(x, w) u = Gelu(t) y = Conv(u, w)", [*CONV, "Gelu", "IConv"]),
        (
            "t = Transpose<perm=[0,2,3,1]>(x) u = com.microsoft.BiasGelu(t, b)"
            " y = Transpose<perm=[0,3,1,2]>(u)",
            ["Affine", "Gelu"],
        ),
    ],
)
def test_gelu(body, expected, tmp_path):
    assert check(tmp_path, body, opset=20, w=KERNEL, b=(8,)) == expected


def test_an_unknown_form_of_gelu_is_refused(tmp_path):
    model = write_model(tmp_path, 'y = Gelu<approximate="fast">(x)', opset=20)
    assert 'approximate is "fast"' in error_of("compile-model", model, "-o", tmp_path / "bundle")


@pytest.mark.parametrize(("opset", "parameters"), [(18, 2), (21, 8)])
def test_group_normalization_scales_groups_then_channels(opset, parameters, tmp_path):
    body = "y = GroupNormalization<num_groups=2>(x, g, b)"
    model = write_model(
        tmp_path, body, SHAPE, opset, g=np.arange(1.0, parameters + 1), b=(parameters,)
    )
    latent = noise(*SHAPE)
    groups = latent.reshape(2, 2, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    scale = np.arange(1, parameters + 1, dtype=np.float32)[:, None]
    expected = normal.reshape(2, parameters, -1) * scale + noise(parameters, 1, seed=2) / 2
    assert check_model(model, latent, expected.reshape(SHAPE), tmp_path) == ["GroupNorm"]


SPELLED_OUT_NORM = """r = Reshape(x, groups) m = ReduceMean<axes=[2,3,4]>(r) d = Sub(r, m)
    q = Pow(d, two) v = ReduceMean<axes=[{axes}]>(q) e = Add(epsilon, v) s = Sqrt(e)
    i = Reciprocal(s) n = Mul(i, d) y = Reshape(n, image)"""
NORM_CONSTANTS = {"groups": [2, 2, 4, 5, 6], "image": list(SHAPE), "two": 2.0, "epsilon": 0.5}


def test_group_norm_spelled_out(tmp_path):
    body = SPELLED_OUT_NORM.format(axes="-1,-2,-3")
    assert check(tmp_path, body, **NORM_CONSTANTS) == ["GroupNorm"]


def test_a_variance_over_other_axes_is_no_group_norm(tmp_path):
    model = write_model(tmp_path, SPELLED_OUT_NORM.format(axes="3,4"), SHAPE, **NORM_CONSTANTS)
    error = error_of("compile-model", model, "-o", tmp_path / "bundle")
    assert "'d': an activation cannot be broadcast, except as the statistics of a norm" in error


def test_skip_group_norm_with_bias_and_sum(tmp_path):
    constants = {"g": (8,), "b": (8,), "bias": (8,), "opset": 21}
    last = "v = Transpose<perm=[0,2,3,1]>(x) t = Tanh(v) "
    first = " r = Add(n, s) y = Transpose<perm=[0,3,1,2]>(r)"
    fused = "n, s = com.microsoft.SkipGroupNorm<groups=2, activation=0>(v, g, b, t, bias)"
    plain = """u = Add(v, t) s = Add(u, bias) p = Transpose<perm=[0,3,1,2]>(s)
        q = GroupNormalization<num_groups=2>(p, g, b) n = Transpose<perm=[0,2,3,1]>(q)"""
    latent = noise(*SHAPE)
    oracle = write_model(tmp_path / "plain", last + plain + first, SHAPE, **constants)
    model = write_model(tmp_path, last + fused + first, SHAPE, **constants)
    check_model(model, latent, onnx_runtime(oracle, latent), tmp_path)


PROJECTIONS = "q = MatMul(t, wq) k = MatMul(t, wk) v = MatMul(t, wv) "
ATTENTIONS = {
    "Attention on tokens": PROJECTIONS + "a = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v)",
    "MultiHeadAttention": PROJECTIONS
    + "a = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.25>(q, k, v, bias)",
    "Attention with packed weights": "a = com.microsoft.Attention<num_heads=1>(t, packed, bias)",
    "scores divided": PROJECTIONS
    + """kt = Transpose<perm=[0,2,1]>(k) s = MatMul(q, kt) d = Div(s, three)
        p = Softmax(d) a = MatMul(p, v)""",
    "Gemm and Gather": """f = Flatten<axis=2>(t) e = Gemm(f, packed, bias) h = Reshape(e, parts)
        q = Gather<axis=2>(h, i0) k = Gather<axis=2>(h, i1) v = Gather<axis=2>(h, i2)
        s = com.microsoft.FusedMatMul<transB=1, alpha=0.25>(q, k)
        p = Softmax(s) a = MatMul(p, v)""",
}


def attention_model(folder, attention):
    body = f"""r = Reshape(x, flat) t = Transpose<perm=[0,2,1]>(r) {attention}
        o = Transpose<perm=[0,2,1]>(a) y = Reshape(o, image)"""
    constants = dict.fromkeys(("wq", "wk", "wv"), (8, 8)) | {f"i{i}": i for i in range(3)}
    shapes = {"flat": [2, 8, 30], "image": list(SHAPE), "parts": [2, 30, 3, 8]}
    shapes["heads"] = [2, 30, 1, 3, 8]
    return write_model(
        folder, body, SHAPE, 23, packed=(8, 24), bias=(24,), three=3.0, **constants, **shapes
    )


ATTENTION_OPS = [
    *["ActMatmul"] * 2,
    *["BF16_to_BFP16"] * 2,
    *["MatMul"] * 2,
    "MatMul_Transpose",
    "Softmax",
]


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention(name, tmp_path):
    model = attention_model(tmp_path, ATTENTIONS[name])
    latent = noise(*SHAPE)
    types = check_model(model, latent, onnx_runtime(model, latent), tmp_path)
    assert sorted(types) == ATTENTION_OPS


def test_multi_head_attention_with_packed_input(tmp_path):
    """ONNX Runtime has this form only for GPUs, so the packed-weights op is the oracle."""
    packed = """e = MatMul(t, packed) h = Reshape(e, heads)
        a = com.microsoft.MultiHeadAttention<num_heads=1>(h, "", "", bias)"""
    oracle = attention_model(tmp_path / "oracle", ATTENTIONS["Attention with packed weights"])
    latent = noise(*SHAPE)
    model = attention_model(tmp_path, packed)
    types = check_model(model, latent, onnx_runtime(oracle, latent), tmp_path)
    assert sorted(types) == ATTENTION_OPS


def test_two_heads_are_refused(tmp_path):
    model = attention_model(tmp_path, "a = com.microsoft.Attention<num_heads=2>(t, packed, bias)")
    assert "attention with one head" in error_of("compile-model", model, "-o", tmp_path / "bundle")


@pytest.mark.parametrize(
    ("coordinates", "rounding"),
    list(
        itertools.product(
            ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"],
            ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"],
        )
    ),
)
@pytest.mark.parametrize("factor", [2, 4])
def test_resize_is_an_upsampling_exactly_when_it_repeats_pixels(
    coordinates, rounding, factor, tmp_path
):
    modes = f'coordinate_transformation_mode="{coordinates}", nearest_mode="{rounding}"'
    sizes = [2, 8, 5 * factor, 6 * factor]
    model = write_model(tmp_path, f'y = Resize<{modes}>(x, "", "", sizes)', SHAPE, sizes=sizes)
    latent = noise(*SHAPE)
    expected = onnx_runtime(model, latent)
    repeats = np.array_equal(expected, latent.repeat(factor, 2).repeat(factor, 3))
    types = check_model(model, latent, expected, tmp_path)
    assert types == (["NNI"] * (factor // 2) if repeats else ["GatherPixels"])


CHANNELS_LAST = """s = Mul(x, c) u = Resize<axes=[1,2]>(s, "", scales)
    t = Transpose<perm=[0,3,1,2]>(u) v = Conv<pads=[1,1,1,1]>(t, w)
    y = Transpose<perm=[0,2,3,1]>(v)"""


@pytest.mark.parametrize("shape", [(1, 5, 6, 4), (1, 4, 4, 4), (2, 1, 1, 4)], ids=str)
def test_channels_last_input_and_output(shape, tmp_path):
    check(tmp_path, CHANNELS_LAST, shape, opset=18, c=(4,), scales=[2.0, 2.0], w=(3, 4, 3, 3))


def test_picture_size_fixes_a_channels_last_input(tmp_path):
    shape = ("batch", "height", "width", 4)
    model = write_model(
        tmp_path, CHANNELS_LAST, shape, 18, c=(4,), scales=[2.0, 2.0], w=(3, 4, 3, 3)
    )
    bundle = compile_model(model, tmp_path / "bundle", "--size", "14x6")
    assert decode(bundle, noise(1, 3, 7, 4), tmp_path, "--backend", "cpu").shape == (1, 6, 14, 3)
