"""Codebooks and noise, which the host sees to, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

from harness import BACKENDS, compile_model, decode, error_of, noise, npuvae, onnx_runtime, snr
from models import ONE_LAYER_SNR, check_model, write_model

SHAPE = (2, 4, 5, 6)
CONV = "Conv<pads=[1,1,1,1]>"
CODES = noise(32, 4, seed=9)
LENGTHS = (CODES**2).sum(1)
VQ_CONSTANTS = {
    "codes": CODES,
    "columns": CODES.T,
    "lengths": LENGTHS,
    "extended": np.vstack([CODES.T, np.ones(32), LENGTHS]),
    "ones": np.ones((60, 1)),
    "w": (3, 4, 3, 3),
    "rows": [-1, 4],
    "pixels": [2, 5, 6, 4],
    "last": [-1],
    "one": [1],
    "two": 2.0,
    "minus_two": -2.0,
    "nothing": 0.0,
}
LENGTH = "q = Mul(f, f) l = ReduceSum(q, last) "
NEAREST = {
    "expanded": LENGTH
    + """a = Add(l, lengths) p = Einsum<equation="bd,dn->bn">(f, columns) m = Mul(two, p)
        d = Sub(a, m) i = ArgMin<axis=1, keepdims=0>(d)""",
    "cdist by a product": LENGTH
    + """m = Mul(f, minus_two) j = Concat<axis=-1>(m, l, ones) p = MatMul(j, extended)
        c = Max(p, nothing) d = Sqrt(c) i = ArgMin<axis=1>(d)""",
    "cdist by differences": """u = Unsqueeze(f, one) a = Sub(u, codes) q = Pow(a, two)
        l = ReduceSum<keepdims=0>(q, last) d = Sqrt(l) i = ArgMin<axis=-1, keepdims=0>(d)""",
    "likeness": "p = MatMul(f, columns) i = ArgMax<axis=1, keepdims=0>(p)",
}
VQ = f"""h = Div(x, two) s = Add(h, two) n = Add(s, minus_two) z = Transpose<perm=[0,2,3,1]>(n)
    f = Reshape(z, rows) {{}} g = Gather(codes, i) e = Reshape(g, pixels)
    gap = Sub(e, z) through = Add(z, gap) t = Transpose<perm=[0,3,1,2]>(through) y = {CONV}(t, w)"""


@pytest.mark.parametrize("name", NEAREST)
def test_codebook(name, tmp_path):
    model = write_model(tmp_path, VQ.format(NEAREST[name]), SHAPE, **VQ_CONSTANTS)
    latent = 2 * noise(*SHAPE)
    types = check_model(model, latent, onnx_runtime(model, latent), tmp_path)
    assert types == ["BF16_to_BFP16", "IConv"]


def test_the_tools_know_of_the_codebook(tmp_path):
    model = write_model(tmp_path, VQ.format(NEAREST["expanded"]), SHAPE, **VQ_CONSTANTS)
    bundle = compile_model(model, tmp_path / "bundle")
    again = compile_model(bundle / "meta.json", tmp_path / "again")
    assert "looks up each pixel of 'x' among 32 codes" in npuvae("inspect", again).stdout
    npuvae("check", model, again, "--per-layer", "--min-psnr", 30)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("h = Div(x, two)", "h = Relu(x)", "indices are supported only where"),
        (f"y = {CONV}(t, w)", "y = Add(t, x)", "an input that nothing else reads"),
    ],
)
def test_a_codebook_elsewhere_is_refused(old, new, reason, tmp_path):
    body = VQ.format(NEAREST["expanded"]).replace(old, new)
    model = write_model(tmp_path, body, SHAPE, **VQ_CONSTANTS)
    assert reason in error_of("compile-model", model, "-o", tmp_path / "bundle")


ENCODER = f"""c = {CONV}(x, w) mean, spread = Split<axis=1>(c) k = Clip(spread, low, high)
    h = Mul(k, half) deviation = Exp(h) {{}} s = Mul(deviation, n) y = Add(mean, s)"""


def write_encoder(folder, draw):
    constants = {"w": noise(8, 4, 3, 3) / 6, "low": -30.0, "high": 20.0, "half": 0.5}
    return write_model(folder, ENCODER.format(draw), SHAPE, **constants)


@pytest.mark.parametrize(
    "draw",
    [
        "n = RandomNormalLike<seed=7.0>(mean)",
        "e = Shape(mean) z = ConstantOfShape(e) n = RandomNormalLike<seed=7.0, dtype=1>(z)",
        "n = RandomNormal<seed=7.0, shape=[2,4,5,6], mean=1.0, scale=0.5>()",
    ],
)
def test_each_decode_draws_what_onnx_runtime_draws(draw, tmp_path):
    model, picture = write_encoder(tmp_path, draw), noise(*SHAPE)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    bundle = compile_model(model, tmp_path / "bundle")
    for repeat in (1, 2):
        (expected,) = session.run(None, {"x": picture})
        for backend in BACKENDS:
            actual = decode(bundle, picture, tmp_path, "--backend", backend, "--repeat", repeat)
            assert snr(expected, actual) > ONE_LAYER_SNR


def test_the_seed_is_an_option(tmp_path):
    oracle = write_encoder(tmp_path / "oracle", "n = RandomNormalLike<seed=12.0>(mean)")
    model, picture = write_encoder(tmp_path, "n = RandomNormalLike(mean)"), noise(*SHAPE)
    bundle = compile_model(model, tmp_path / "bundle", "--seed", 12)
    actual = decode(bundle, picture, tmp_path, "--backend", "cpu")
    assert snr(onnx_runtime(oracle, picture), actual) > ONE_LAYER_SNR
    assert "draws the noise 'n', 2x4x5x6, from seed 12" in npuvae("inspect", bundle).stdout
    npuvae("check", model, bundle, "--per-layer", "--min-psnr", 30)


def test_a_seed_needs_noise(tmp_path):
    model = write_encoder(tmp_path, "n = Identity(x)")
    assert "draws no noise" in error_of("compile-model", model, "-o", tmp_path / "b", "--seed", 1)
