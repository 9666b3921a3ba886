"""Linear attention and gated products, against ONNX Runtime."""

import numpy as np
import pytest

from harness import BACKENDS, compile_model, decode, error_of, noise, onnx_runtime, snr
from models import DECODER_SNR, ONE_LAYER_SNR, check_on_noise, write_model

BATCH, HEIGHT, WIDTH, HEADS, DEPTH = 2, 5, 9, 3, 8
CHANNELS = HEADS * DEPTH
SHAPE = (BATCH, 16, HEIGHT, WIDTH)
CONSTANTS = {
    "w": (3 * CHANNELS, 16, 1, 1),
    "by_head": [BATCH, -1, 3 * DEPTH, HEIGHT * WIDTH],
    "image": [BATCH, -1, HEIGHT, WIDTH],
    "last_row": [0, 0, 0, 0, 0, 0, 1, 0],
    "last_column": [0, 0, 0, 0, 0, 0, 0, 1],
    "unit": 1.0,
    "eps": 0.5,
    "far": [2**62],
    "minus": [-1],
    **{name: [number] for number, name in enumerate(("zero", "one", "two", "three"))},
}
SWAP = "Transpose<perm=[0,1,3,2]>"
PROJECT = "p = Conv(x, w) "
SPLIT = "h = Reshape(p, by_head) a, b, v = Split<axis=2>(h) q = Relu(a) k = Relu(b) "
LINEAR = f"""u = Pad(v, last_row, unit) t = {SWAP}(k) s = MatMul(u, t) m = MatMul(s, q)
    n = Slice(m, zero, minus, two) d = Slice(m, minus, far, two) e = Add(d, eps) o = Div(n, e) """
FORMS = {
    "tokens in columns": LINEAR,
    "tokens in rows": f"""r = {SWAP}(q) t = {SWAP}(v) u = Pad(t, last_column, unit)
        s = MatMul(k, u) m = MatMul(r, s) n = Slice(m, zero, minus, three)
        d = Slice(m, minus, far, three) e = Add(eps, d) i = Reciprocal(e) z = Mul(i, n)
        o = {SWAP}(z) """,
    "quadratic": f"""t = {SWAP}(k) s = MatMul(t, q) d = ReduceSum(s, two) e = Add(d, eps)
        z = Div(s, e) o = MatMul(v, z) """,
}
JOIN = "y = Reshape(o, image)"


def check(folder, body, min_snr=ONE_LAYER_SNR, **constants):
    model = write_model(folder, body, SHAPE, **(CONSTANTS | constants))
    return check_on_noise(model, SHAPE, folder, min_snr, optimizes=False)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_one_op(form, tmp_path):
    types = check(tmp_path, PROJECT + SPLIT + FORMS[form] + JOIN)
    assert types == ["BF16_to_BFP16", *["Conv1x1"] * 3, "LinearAttention"]


def test_heads_of_several_scales_are_never_joined(tmp_path):
    body = f"""c = Conv(x, w) f = Conv<group={3 * CHANNELS}, pads=[1,1,1,1]>(c, depthwise)
        g = Conv<group={3 * HEADS}>(f, grouped) p = Concat<axis=1>(c, g)
        {SPLIT} {LINEAR} j = Reshape(o, image) y = Conv(j, mix)"""
    weights = {
        "depthwise": (3 * CHANNELS, 1, 3, 3),
        "grouped": (3 * CHANNELS, DEPTH, 1, 1),
        "mix": (8, 2 * CHANNELS, 1, 1),
    }
    types = check(tmp_path, body, DECODER_SNR, **weights)
    counts = {name: types.count(name) for name in ("LinearAttention", "Conv1x1", "IConv")}
    assert counts == {"LinearAttention": 2, "Conv1x1": 3 + 2, "IConv": 3 + 3}


def test_faint_keys_and_silent_heads(tmp_path):
    """Blocks of 8 would lose the keys' faint channels, which are all that these queries ask for."""
    weights, bias = noise(HEADS, 3, DEPTH, 16, seed=1) / 4, np.zeros((HEADS, 3, DEPTH))
    queries, keys, values = range(3)
    bias[:, values] = 1
    weights[0, keys, 1:] *= 1e-6
    bias[0, queries] = [-9] + [1] * (DEPTH - 1)
    bias[1, keys] = bias[2, keys, :4] = -9
    constants = {"w": weights.reshape(CONSTANTS["w"]), "bias": bias.flatten(), "eps": 1e-15}
    body = "p = Conv(x, w, bias) " + SPLIT + LINEAR + JOIN
    model, latent = write_model(tmp_path, body, SHAPE, **(CONSTANTS | constants)), noise(*SHAPE)
    expected = onnx_runtime(model, latent)
    bundle = compile_model(model, tmp_path / "bundle", "--require-npu", "--precision", "full")
    for backend in BACKENDS:
        actual = decode(bundle, latent, tmp_path, "--backend", backend)
        assert snr(expected, actual) > {"cpu": 50, "sim": 40}[backend]
        assert not actual[:, DEPTH : 2 * DEPTH].any()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("k = Relu(b)", "k = Tanh(b)"),
        ("last_row, unit", "last_row, eps"),
        ("Slice(m, minus, far, two)", "Slice(m, zero, one, two)"),
    ],
)
def test_what_only_resembles_it_is_refused(right, wrong, tmp_path):
    body = (PROJECT + SPLIT + LINEAR + JOIN).replace(right, wrong)
    model = write_model(tmp_path, body, SHAPE, **CONSTANTS)
    assert "linear attention" in error_of("compile-model", model, "-o", tmp_path / "bundle")


def test_a_gated_product_moves_no_channels(tmp_path):
    body = f"""c = Conv(x, w) r = Relu(c)
        d = Conv<group={3 * CHANNELS}, pads=[1,1,1,1]>(r, depthwise)
        h, g = Split<axis=1>(d) s = Sigmoid(g) y = Mul(h, s)"""
    types = check(tmp_path, body, depthwise=(3 * CHANNELS, 1, 3, 3))
    assert sorted(types) == sorted(
        ["BF16_to_BFP16", *["Conv1x1", "Relu", "IConv"] * 2, "Sigmoid", "ElwMul"]
    )


def test_one_activation_divides_another(tmp_path):
    types = check(tmp_path, "r = Relu(x) d = Add(r, eps) y = Div(x, d)")
    assert types == ["Relu", "Affine", "Reciprocal", "ElwMul"]
