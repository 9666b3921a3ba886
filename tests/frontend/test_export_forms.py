"""Forms that exporters, converters and users' wrappers give a model, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import BACKENDS, compile_model, decode, error_of, noise, npuvae, onnx_runtime, snr
from models import DECODER_SNR, SD, check_model, check_on_noise, evaluate, op_types, write_model

SHAPE = (1, 8, 5, 6)
KERNEL = (8, 8, 3, 3)
CONV = "Conv<pads=[1,1,1,1]>"


def check(folder, body, shape=SHAPE, **options):
    model = write_model(folder, body, shape, **options)
    return check_on_noise(model, shape, folder)


def test_the_order_of_the_nodes_does_not_matter(tmp_path):
    model = onnx.load(SD)
    nodes = list(model.graph.node)
    del model.graph.node[:]
    model.graph.node.extend(nodes[i] for i in np.random.default_rng(0).permutation(len(nodes)))
    onnx.save(model, tmp_path / "shuffled.onnx")
    latent = noise(1, 4, 3, 5)
    check_model(tmp_path / "shuffled.onnx", latent, onnx_runtime(SD, latent), tmp_path, DECODER_SNR)


@pytest.mark.parametrize("opset", [11, 12])
def test_old_opsets_give_lists_as_attributes(opset, tmp_path):
    body = f"""c = {CONV}(x, w) a, b = Split<axis=1, split=[3,5]>(c) u = Unsqueeze<axes=[0]>(b)
        s = Squeeze<axes=[1]>(u) r = Resize(s, none, twice) t = Transpose<perm=[0,2,3,1]>(r)
        f = Reshape(t, rows) y = Softmax(f)"""
    constants = {"none": np.zeros(0), "twice": [1.0, 1.0, 2.0, 2.0], "rows": [120, 5, 1]}
    check(tmp_path, body, opset=opset, w=KERNEL, **constants)


def test_a_dynamic_batch_that_is_written_as_minus_one(tmp_path):
    body = f"t = Transpose<perm=[0,3,1,2]>(x) y = {CONV}(t, w)"
    model, latent = write_model(tmp_path, body, (-1, 5, 6, 8), w=KERNEL), noise(2, 5, 6, 8)
    check_model(model, latent, onnx_runtime(model, latent), tmp_path)


def test_the_newest_opset(tmp_path):
    latent = noise(*SHAPE)
    model = write_model(tmp_path, "y = Swish(x)", SHAPE, onnx.defs.onnx_opset_version())
    assert check_model(model, latent, latent / (1 + np.exp(-latent)), tmp_path) == ["SILU"]


def with_functions(folder, body, *functions):
    path = write_model(folder, body, w=KERNEL, b=(8,))
    model = onnx.load(path)
    model.opset_import.append(helper.make_opsetid("own", 1))
    header = '<domain: "own", opset_import: ["": 17, "own": 1]>'
    model.functions.extend(onnx.parser.parse_function(header + text) for text in functions)
    onnx.save(model, path)
    return path


def test_local_functions(tmp_path):
    layer = f"""Layer <slope: float = 0.25> (x, w, b) => (y) {{
        t = {CONV}(x, w, b) y = LeakyRelu<alpha: float = @slope>(t) }}"""
    block = """Block <leak> (t, w, b) => (y, unread) {
        x = own.Layer<slope: float = @leak>(t, w, b)
        unread = own.Layer(x, w) y = Add(unread, t) }"""
    body = "[first] t, u = own.Block<leak=0.5>(x, w, b) y, v = own.Block<leak=2.0>(t, w, b)"
    model, latent = with_functions(tmp_path, body, layer, block), noise(*SHAPE)
    check_model(model, latent, onnx_runtime(model, latent), tmp_path)
    assert "first/x/t" in (tmp_path / "bundle/meta.json").read_text()


def test_overloads_of_a_function(tmp_path):
    forms = [f"F (x) => (y) {{ y = {op}(x) }}" for op in ("Relu", "Neg")]
    path = with_functions(tmp_path, "t = own.F(x) y = own.F(t)", *forms)
    model = onnx.load(path)
    model.functions[1].overload = model.graph.node[0].overload = "other"
    onnx.save(model, path)
    latent = noise(*SHAPE)
    np.testing.assert_array_equal(evaluate(path, latent), np.maximum(-latent, 0))


def test_a_function_that_calls_itself_is_refused(tmp_path):
    model = with_functions(tmp_path, "y = own.F(x)", "F (x) => (y) { y = own.F(x) }")
    assert "call each other more than" in error_of("compile-model", model, "-o", tmp_path / "b")


def test_a_permutation_may_count_from_the_end(tmp_path):
    body = "t = Transpose<perm=[0,2,{},1]>(x) y = MatMul(t, m)"
    latent = noise(*SHAPE)
    oracle = write_model(tmp_path / "oracle", body.format(3), m=(8, 4))
    model = write_model(tmp_path, body.format(-1), m=(8, 4))
    check_model(model, latent, onnx_runtime(oracle, latent), tmp_path)


ATTENTION = """c = Conv(x, wq) d = Conv(x, wk) e = Conv(x, wv)
    q = Reshape(c, flat) k = Reshape(d, flat) v = Reshape(e, flat)
    s = Einsum<equation="bci,bcj->bij">(q, k) p = Softmax(s)
    a = Einsum<equation="bij, bcj -> bci">(p, {values}) {end}"""
SPELLINGS = {
    "Einsum attention": ATTENTION.format(values="v", end="y = Reshape(a, image)"),
    "values that are added too": ATTENTION.format(values="v", end="y = Add(a, v)"),
    "values that are the keys": ATTENTION.format(values="k", end="y = Reshape(a, image)"),
    "values with no projection": "z = Reshape(x, flat) "
    + ATTENTION.format(values="z", end="y = Reshape(a, image)"),
    "Einsum projection": 'y = Einsum<equation="oc,bchw->bohw">(m, x)',
    "Einsum with no arrow": """t = Einsum<equation="bc...->b...c">(x)
        y = Einsum<equation="...c,oc">(t, m)""",
    "Max of three": "y = Max(low, x, high)",
    "Min of activations": f"t = {CONV}(x, w) y = Min(x, t, high)",
    "a bound for each channel": "y = Max(x, slopes)",
    "PRelu": f"t = {CONV}(x, w) y = PRelu(t, slopes)",
    "PRelu with one slope": "y = PRelu(x, high)",
    "BatchNormalization": "y = BatchNormalization(x, g, b, b, variance)",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name, tmp_path):
    constants = {
        projection: noise(8, 8, 1, 1, seed=seed) / 4
        for seed, projection in enumerate(("wq", "wk", "wv"))
    }
    constants |= {"flat": [1, 8, 30], "image": list(SHAPE), "m": (4, 8), "w": KERNEL}
    constants |= {"low": -0.5, "high": 0.25, "slopes": (8, 1, 1), "g": (8,), "b": (8,)}
    check(tmp_path, SPELLINGS[name], variance=np.arange(1.0, 9.0), **constants)


@pytest.mark.parametrize(
    "body",
    [
        "t = Mul(x, c) y = Tanh(t)",
        "y = Softmax(x)",
        """t = Transpose<perm=[0,3,1,2]>(x) n = InstanceNormalization(t, c, c)
        y = Transpose<perm=[0,2,3,1]>(n)""",
    ],
)
def test_channels_last_with_no_convolution(body, tmp_path):
    check(tmp_path, body, (2, 5, 6, 8), c=(8,))


def quantize(values, dtype, scale):
    info = np.iinfo(dtype)
    return np.clip(np.round(values / scale), info.min, info.max).astype(dtype)


QDQ = "{0}q = QuantizeLinear({0}, step, zero) {0}d = DequantizeLinear({0}q, step, zero) "


@pytest.mark.parametrize(
    ("step", "zero"),
    [(2**-7, np.uint8(0)), (2**-6, np.int8(-20)), (2**-14, np.uint16(30000))],
    ids=["as a ReLU", "int8", "uint16"],
)
def test_qdq_keeps_the_weights_and_the_ranges(step, zero, tmp_path):
    scales = np.linspace(0.002, 0.004, 8, dtype=np.float32)
    body = f"""wd = DequantizeLinear<axis=0>(w, scales) bd = DequantizeLinear(b, tiny)
        {QDQ.format("x")} p = Pad(xd, pads) {QDQ.format("p")} c = Conv(pd, wd, bd)
        cq = QuantizeLinear(c, step, zero) t = Transpose<perm=[0,2,3,1]>(cq)
        y = DequantizeLinear(t, step, zero)"""
    weights = quantize(noise(*KERNEL) / 8, np.int8, scales[:, None, None, None])
    constants = {"w": weights, "b": quantize(noise(8), np.int32, 1e-4), "tiny": 1e-4}
    constants |= {"scales": scales, "step": step, "zero": zero, "pads": [0, 0, 1, 1] * 2}
    model = write_model(tmp_path, body, SHAPE, 21, **constants)
    latent = noise(*SHAPE)
    result = npuvae("compile-model", model, "-o", tmp_path / "bundle")
    assert "computes in its own formats" in result.stderr
    expected = onnx_runtime(model, latent, optimizes=False)
    for backend in BACKENDS:
        assert (
            snr(expected, decode(tmp_path / "bundle", latent, tmp_path, "--backend", backend)) > 30
        )


def test_weights_in_blocks_of_four_bits_and_weights_still_to_be_quantised(tmp_path):
    body = f"""d = DequantizeLinear<axis=1, block_size=3>(w, scales) t = {CONV}(x, d)
        {QDQ.format("v")} y = {CONV}(t, vd)"""
    constants = {"scales": (8, 3, 3, 3), "v": KERNEL, "step": 0.25, "zero": np.int8(1)}
    path = write_model(tmp_path, body, SHAPE, 21, **constants)
    model = onnx.load(path)
    levels = np.random.default_rng(0).integers(-8, 8, KERNEL)
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, KERNEL, levels))
    onnx.save(model, path)
    latent = noise(*SHAPE)
    check_model(path, latent, onnx_runtime(path, latent, optimizes=False), tmp_path)


def test_a_picture_that_is_quantised_to_uint8(tmp_path):
    path = write_model(tmp_path, "y = QuantizeLinear(x, step, zero)", step=0.02, zero=np.uint8(99))
    model = onnx.load(path)
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.UINT8
    onnx.save(model, path)
    latent = noise(*SHAPE)
    actual = decode(compile_model(path, tmp_path / "bundle"), latent, tmp_path, "--backend", "sim")
    assert actual.dtype == np.uint8
    assert np.abs(actual.astype(int) - onnx_runtime(path, latent)).max() <= 1


def test_exp_on_the_array_is_as_precise_as_documented(tmp_path):
    shape = (1, 8, 8, 10)
    latent = (np.arange(-320, 320, dtype=np.float32) / 16).reshape(shape)
    latent = np.where(np.abs(latent) > 16, np.round(latent), latent)
    bundle = compile_model(write_model(tmp_path, "y = Exp(x)", shape), tmp_path / "bundle")
    assert op_types(bundle) == ["Exp"]
    for backend, bound in {"cpu": 2**-8, "sim": 0.015 * np.maximum(latent, 1)}.items():
        error = np.abs(decode(bundle, latent, tmp_path, "--backend", backend) / np.exp(latent) - 1)
        assert (error <= bound).all(), (error / bound).max()
