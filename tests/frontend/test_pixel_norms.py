"""RMS norms and LayerNorms over each pixel's channels, in each spelling, against ONNX Runtime."""

import re

import numpy as np
import pytest

from harness import error_of, noise, onnx_runtime
from models import check_model, write_model

SHAPE = (2, 40, 5, 6)
CONSTANTS = {
    "g": (40,),
    "b": (40,),
    "c": (40, 1, 1),
    "w": (8, 40, 3, 3),
    "two": 2.0,
    "eps": 1e-5,
    "tiny": 1e-12,
    "one": 1.0,
    "channels": np.array([1]),
}
# Two roundings to BF16.
NORM_SNR = 48
TO_LAST = "t = Transpose<perm=[0,2,3,1]>(x)"
TO_FIRST = "y = Transpose<perm=[0,3,1,2]>(n)"
MEAN_SQUARE = "p = Pow(x, two) m = ReduceMean<axes=[1]>(p) e = Add(m, eps) r = Sqrt(e)"
LENGTH = "l = ReduceL2<axes=[1]>(x)"


def check(folder, body, opset=17, **options):
    used = {name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", body)}
    model = write_model(folder, body, SHAPE, opset, **used)
    # Pixels differ in mean and scale, and one is all zeros.
    latent = (noise(*SHAPE) + noise(2, 1, 5, 6, seed=1)) * np.exp(2 * noise(2, 1, 5, 6, seed=2))
    latent[0, :, 2, 3] = 0
    return check_model(model, latent, onnx_runtime(model, latent), folder, **options)


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        (f"{MEAN_SQUARE} n = Div(x, r) y = Mul(n, c)", 17),
        (f"{MEAN_SQUARE} i = Div(one, r) n = Mul(i, x) y = Mul(n, c)", 17),
        (f"{LENGTH} f = Clip(l, tiny) s = Shape(x) d = Expand(f, s) y = Div(x, d)", 17),
        ("l = ReduceL2(x, channels) f = Max(l, tiny) y = Div(x, f)", 18),
        ("p = Mul(x, x) s = ReduceSum(p, channels) e = Add(s, eps) r = Sqrt(e) y = Div(x, r)", 17),
        (
            "u = ReduceMean<axes=[1]>(x) d = Sub(x, u) p = Pow(d, two) m = ReduceMean<axes=[1]>(p)"
            " e = Add(m, eps) r = Sqrt(e) n = Div(d, r) y = Mul(n, c)",
            17,
        ),
        (f"{TO_LAST} n = LayerNormalization(t, g, b) {TO_FIRST}", 17),
        (f"{TO_LAST} n = RMSNormalization(t, g) {TO_FIRST}", 23),
        (f"{TO_LAST} n = SimplifiedLayerNormalization<axis=-1>(t, g) {TO_FIRST}", 17),
    ],
)
def test_spellings(body, opset, tmp_path):
    assert check(tmp_path, body, opset, min_snr=NORM_SNR) == ["PixelNorm", "Affine"]


def test_a_norm_and_silu_before_a_convolution(tmp_path):
    body = (
        f"{LENGTH} f = Clip(l, tiny) n = Div(x, f) a = Mul(n, c) s = Sigmoid(a) h = Mul(a, s)"
        " y = Conv<pads=[1,1,1,1]>(h, w)"
    )
    assert check(tmp_path, body) == ["PixelNorm", "Affine", "SILU", "IConv"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("l = ReduceL2<axes=[2]>(x) y = Div(x, l)", "must span the channels of one pixel"),
        (f"{LENGTH} f = Clip(l, one) y = Div(x, f)", "supported only within a norm"),
        (f"{LENGTH} h = Relu(x) y = Div(h, l)", "supported only within a norm"),
    ],
)
def test_refusals(body, reason, tmp_path):
    model = write_model(tmp_path, body, SHAPE, one=1.0)
    assert reason in error_of("compile-model", model, "-o", tmp_path / "bundle")
