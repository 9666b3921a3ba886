"""--precision, --precise and --min-psnr, and what inspect and check say of them."""

import json
import re
import shlex

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import npuvae as package
from harness import (
    BACKENDS,
    SAMPLE_LATENT,
    SAMPLE_MODEL,
    compile_model,
    decode,
    error_of,
    files_in,
    noise,
    npuvae,
    onnx_runtime,
    psnr,
    read_json,
    snr,
)
from models import EXPORTS, SD, write_model

CONV = "/decoder/mid_block/resnets.0/conv1/Conv"
SOFTMAX = "/decoder/mid_block/attentions.0/Softmax"
WAYS = [("cpu", "full"), ("sim", "full"), ("sim", "none")]


def snr_of(model, latent, folder, way, *options):
    backend, fusion = way
    shape = "x".join(map(str, latent.shape))
    bundle = compile_model(
        model, folder / "b", "--input-shape", shape, "--fusion", fusion, *options
    )
    return snr(onnx_runtime(model, latent), decode(bundle, latent, folder, "--backend", backend))


def precisions_in(bundle):
    layers = json.loads(npuvae("inspect", bundle, "--format", "json").stdout)["Layers"]
    return {
        re.sub(r" \(\d+\)$", "", layer["Name"]): layer["precision"]
        for layer in layers
        if layer["macs"]
    }


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", [SD.stem, "sd_conv_attention", "sd_encoder"])
def test_full_precision_gains_in_every_family(name, way, tmp_path):
    model = EXPORTS / f"{name}.onnx"
    latent = noise(2, 3, 24, 40) if name == "sd_encoder" else noise(2, 4, 5, 7)
    plain, full = (
        snr_of(model, latent, tmp_path, way, "--precision", p) for p in ("plain", "full")
    )
    assert full > plain + 4


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("strides", [1, 2])
def test_the_latent_and_what_follows_keep_more_than_bf16(way, strides, tmp_path):
    """The channels share a part 100 times their own, which the second layer cancels."""
    kernel = noise(8, 4, 3, 3, seed=1)
    body = f"t = Conv(x, first) y = Conv<strides=[{strides},{strides}]>(t, second)"
    mix = np.eye(4) + noise(4, 4, seed=2) / 1000
    model = write_model(
        tmp_path,
        body,
        (2, 4, 9, 11),
        first=mix.reshape(4, 4, 1, 1),
        second=kernel - kernel.mean(1, keepdims=True),
    )
    latent = noise(2, 4, 9, 11) + np.float32(100)
    rounded = (latent.view(np.uint32) + 0x8000 & 0xFFFF0000).view(np.float32)
    assert snr(onnx_runtime(model, latent), onnx_runtime(model, rounded)) < 20
    assert snr_of(model, latent, tmp_path, way, "--precision", "full") > 42


def write_attention(folder, key_bias=0.0, gain=1.0):
    body = """
        r = Reshape(x, flat) t = Transpose<perm=[0,2,1]>(r)
        q = MatMul(t, wq) unbiased = MatMul(t, wk) k = Add(unbiased, bk) v = MatMul(t, wv)
        kt = Transpose<perm=[0,2,1]>(k) s = MatMul(q, kt) p = Softmax<axis=-1>(s)
        o = MatMul(p, v) ot = Transpose<perm=[0,2,1]>(o) y = Reshape(ot, image)
    """
    wq, wk, wv = (noise(32, 32, seed=seed) / 32**0.5 for seed in (1, 2, 3))
    shapes = {"flat": [1, 32, -1], "image": [1, 32, 9, 10]}
    return write_model(
        folder,
        body,
        (1, 32, 9, 10),
        wq=wq * gain / 32**0.5,
        wk=wk,
        wv=wv,
        bk=key_bias * noise(32, seed=4),
        **shapes,
    )


@pytest.mark.parametrize("way", WAYS)
def test_a_bias_on_the_keys_costs_nothing(way, tmp_path):
    latent = noise(1, 32, 9, 10)
    figures = [
        snr_of(write_attention(tmp_path, bias), latent, tmp_path, way)
        for bias in (0.0, 20.0, 100.0)
    ]
    assert min(figures) > 31
    assert np.ptp(figures) < 0.1
    assert snr_of(tmp_path / "model.onnx", latent, tmp_path, way, "--precision", "plain") < 15


def test_nor_does_the_bias_of_a_convolution_that_gives_the_keys(tmp_path):
    body = """
        c = Conv<pads=[1,1,1,1]>(x, wk, bk) kt = Reshape(c, flat)
        r = Reshape(x, flat) t = Transpose<perm=[0,2,1]>(r) q = MatMul(t, wq) v = MatMul(t, wv)
        s = MatMul(q, kt) p = Softmax<axis=-1>(s) y = MatMul(p, v)
    """
    weights = {"wq": noise(32, 32) / 32, "wk": noise(32, 32, 3, 3) / 17, "wv": (32, 32)}
    bias = 100 * noise(32, seed=4)
    model = write_model(tmp_path, body, (1, 32, 9, 10), bk=bias, flat=[1, 32, -1], **weights)
    assert snr_of(model, noise(1, 32, 9, 10, seed=5), tmp_path, WAYS[0]) > 31


def test_a_step_from_another_kernel_set_leaves_attention_streamed(tmp_path):
    model = onnx.load(write_attention(tmp_path))
    model.graph.node[-1].output[0] = "mixed"
    model.graph.node.append(onnx.helper.make_node("LeakyRelu", ["mixed"], ["y"]))
    onnx.save(model, tmp_path / "model.onnx")
    latent = noise(1, 32, 9, 10)
    for precision in ("plain", "full"):
        options = ("--precision", precision)
        assert snr_of(tmp_path / "model.onnx", latent, tmp_path, WAYS[1], *options) > 30
        assert " attend " in npuvae("inspect", tmp_path / "b").stdout


@pytest.mark.parametrize("way", WAYS)
def test_huge_scores_give_a_finite_picture(way, tmp_path):
    """One key then wins, whatever the rounding, for all but a few queries."""
    latent = noise(1, 32, 9, 10)
    assert (
        snr_of(write_attention(tmp_path, gain=1e7), latent, tmp_path, way, "--precision", "full")
        > 10
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_sigmoid_keeps_its_negative_tail(backend, tmp_path):
    model = write_model(tmp_path, "y = Sigmoid(x)", (1, 8, 4, 8))
    x = np.arange(-64, 0, 0.25, np.float32).reshape(1, 8, 4, 8)
    actual = decode(compile_model(model, tmp_path / "b"), x, tmp_path, "--backend", backend)
    np.testing.assert_allclose(actual, 1 / (1 + np.exp(-x.astype(np.float64))), rtol=2**-6)


def test_inspect_shows_which_layers_are_raised(sample_bundle, tmp_path):
    def raised(bundle):
        return {name: shown for name, shown in precisions_in(bundle).items() if shown != "bfp16"}

    assert raised(sample_bundle) == {
        "/post_quant_conv/Conv": "bfp16x2",
        "/decoder/conv_in/Conv": "bfp16x2",
    }
    bundle = tmp_path / "bundle"
    assert raised(compile_model(SAMPLE_MODEL, bundle, "--precision", "plain")) == {}
    compile_model(
        SAMPLE_MODEL, bundle, "--precision", "plain", "--precise", CONV, "--precise", SOFTMAX
    )
    assert list(raised(bundle).values()) == ["bfp16x2", "mixed"]
    assert re.search(rf"{CONV}.* bfp16x2 ", npuvae("inspect", bundle).stdout)
    assert set(
        precisions_in(compile_model(SAMPLE_MODEL, bundle, "--precision", "full")).values()
    ) == {"bfp16x2"}


def test_names_decide_nothing(sample_bundle, tmp_path):
    model = onnx.load(SAMPLE_MODEL)
    for index, node in enumerate(model.graph.node):
        node.name = f"n{index}"
    onnx.save(model, tmp_path / "model.onnx")
    npuvae("diff", sample_bundle, compile_model(tmp_path / "model.onnx", tmp_path / "bundle"))


def test_a_raised_bundle_is_renewed_from_its_op_list(tmp_path):
    first = compile_model(SD, tmp_path / "first", "--input-shape", "1x4x5x7", "--precision", "full")
    second = compile_model(first / "meta.json", tmp_path / "second")
    for name in ("meta.bin", "weights.bin", "insts/0000.bin"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    assert (
        read_json(first / "manifest.json")["device"]
        == read_json(second / "manifest.json")["device"]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--precise", "absent"], "'absent' cannot be made precise: no layer has"),
        (["--precise", "the activation"], "it is part of the relu layer"),
        (["--precision", "high"], "high not in"),
        (["--min-psnr", "40"], "requires --input"),
        (["--input", "z.npy"], "requires --min-psnr"),
        (["--min-psnr", "nan", "--input", "z.npy"], "must be finite"),
        (["--min-psnr", "40", "--input", "z.npy", "--precision", "plain"], "cannot go with"),
        (["--min-psnr", "40", "--input", SAMPLE_LATENT], "has the shape"),
    ],
)
def test_bad_options_leave_the_bundle_alone(tiny_model, tiny_bundle, options, cause):
    before = files_in(tiny_bundle)
    assert cause in error_of("compile-model", tiny_model, "-o", tiny_bundle, *options)
    assert files_in(tiny_bundle) == before


def test_an_op_list_keeps_its_precision(tiny_bundle, tmp_path):
    command = ["compile-model", tiny_bundle / "meta.json", "-o", tmp_path / "new"]
    assert "rounded already" in error_of(*command, "--precision", "full")


def write_chain(folder, outlier):
    """In the third of five convolutions, one input channel is far larger than its neighbours."""
    weights = {f"w{index}": noise(16, 16, 3, 3, seed=index) / 12 for index in range(5)}
    weights["w1"][0] *= outlier
    weights["w2"][:, 0] /= outlier
    body = " ".join(
        f"[conv{i}] c{i} = Conv<pads=[1,1,1,1]>({f'r{i - 1}' if i else 'x'}, w{i}) "
        f"r{i} = LeakyRelu<alpha=0.5>(c{i})"
        for i in range(5)
    )
    model = onnx.load(
        write_model(folder, body + " y = Mul(r4, k)", (1, 16, 24, 24), k=0.25, **weights)
    )
    next(node for node in model.graph.node if node.name == "conv2").name = "it's $(third)"
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "z.npy", noise(1, 16, 24, 24))
    return folder / "model.onnx"


def test_check_ends_with_the_option_that_mends_most(tmp_path):
    model = write_chain(tmp_path, 16)
    check = ["check", model, tmp_path / "b", "--input", tmp_path / "z.npy", "--per-layer"]
    compile_model(model, tmp_path / "b")
    before = npuvae(*check).stdout
    share, options = re.search(r"about (\d+)%.* add: (.*)\n$", before).groups()
    assert shlex.split(options) == ["--precise=it's $(third)"]
    compile_model(model, tmp_path / "b", *shlex.split(options))
    first, second = (
        float(re.search(r"PSNR: (\S+)", text)[1]) for text in (before, npuvae(*check).stdout)
    )
    assert 100 * (1 - 10 ** ((first - second) / 10)) == pytest.approx(int(share), abs=5)


def test_advice_leaves_out_the_rounding_of_a_layers_result(tmp_path):
    """The last layer's bias is large, so BF16 costs it about as much as its operands do."""
    np.save(tmp_path / "z.npy", noise(1, 4, 12, 12))
    model, bundle = EXPORTS / "taesd.onnx", tmp_path / "b"
    check = ["check", model, bundle, "--input", tmp_path / "z.npy", "--per-layer"]
    compile_model(model, bundle, "--input-shape", "1x4x12x12")
    before = npuvae(*check).stdout
    share, options = re.search(r"about (\d+)%.* add: (.*)\n$", before).groups()
    compile_model(model, bundle, "--input-shape", "1x4x12x12", *shlex.split(options))
    first, second = (
        float(re.search(r"PSNR: (\S+)", text)[1]) for text in (before, npuvae(*check).stdout)
    )
    assert 100 * (1 - 10 ** ((first - second) / 10)) == pytest.approx(int(share), abs=15)


def test_shares_are_those_of_errors_planted_one_at_a_time(tmp_path):
    """Noise goes into the weights of three layers, and ONNX Runtime shows what each alone costs."""
    latent = noise(1, 4, 12, 12)
    np.save(tmp_path / "z.npy", latent)
    planted = {
        "mid_block.resnets.0.conv1": 0.3,
        "up_blocks.0.upsamplers.0.conv": 0.1,
        "conv_out": 0.05,
    }

    def with_noise(layers):
        model = onnx.load(SD)
        for tensor in model.graph.initializer:
            for layer in layers:
                if tensor.name.endswith(f"{layer}.weight"):
                    values = numpy_helper.to_array(tensor)
                    values = values + np.float32(planted[layer] * values.std()) * noise(
                        *values.shape
                    )
                    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        onnx.save(model, tmp_path / "noisy.onnx")
        return tmp_path / "noisy.onnx"

    exact = onnx_runtime(SD, latent)
    costs = np.array(
        [10 ** (-psnr(exact, onnx_runtime(with_noise([layer]), latent)) / 10) for layer in planted]
    )
    bundle = compile_model(
        with_noise(planted), tmp_path / "b", "--input-shape", "1x4x12x12", "--precision", "full"
    )
    report = npuvae("check", SD, bundle, "--input", tmp_path / "z.npy", "--per-layer").stdout
    ranked = {
        node.replace("/", "."): float(share)
        for share, node in re.findall(r"(\S+)% +layer \d+ +\w+ +(.+)", report)
    }
    shares = [ranked[f".decoder.{layer}.Conv"] for layer in planted]
    assert np.abs(np.log2(shares / (100 * costs / costs.sum()))).max() < 1


def test_min_psnr_raises_the_layer_that_matters_and_stops(tmp_path):
    model, latent = write_chain(tmp_path, 16), noise(1, 16, 24, 24)
    expected = onnx_runtime(model, latent)
    target = psnr(expected, decode(compile_model(model, tmp_path / "b"), latent, tmp_path)) + 6
    search = ["compile-model", model, "-o", tmp_path / "b", "--input", tmp_path / "z.npy"]
    report = npuvae(*search, "--min-psnr", target).stdout
    options = shlex.split(report.splitlines()[-1].partition(": ")[2])
    assert options == ["--precise=it's $(third)"]
    for backend in BACKENDS:
        reached = psnr(expected, decode(tmp_path / "b", latent, tmp_path, "--backend", backend))
        assert reached >= target
        assert float(re.search(rf"(\S+) dB on {backend}", report)[1]) == pytest.approx(
            reached, abs=0.02
        )
    assert files_in(compile_model(model, tmp_path / "same", *options)) == files_in(tmp_path / "b")
    assert "with 0 layer(s) raised" in npuvae(*search, "--min-psnr", 10).stdout


def test_min_psnr_says_how_near_it_came(tmp_path):
    model = write_chain(tmp_path, 1)
    search = ["compile-model", model, "-o", tmp_path / "b", "--input", tmp_path / "z.npy"]
    result = npuvae(*search, "--min-psnr", 120, status=1)
    assert re.search(r"stays \d+\.\d+ dB below 120 dB", result.stderr)
    assert set(precisions_in(tmp_path / "b").values()) == {"bfp16x2"}


def test_python_has_the_same_options(tmp_path):
    model, latent = write_chain(tmp_path, 16), noise(1, 16, 24, 24)
    bundle = package.compile(
        model, tmp_path / "a", precision="plain", precise=["conv0", "it's $(third)"]
    )
    options = ["--precision", "plain", "--precise", "conv0", "--precise", "it's $(third)"]
    assert files_in(bundle) == files_in(compile_model(model, tmp_path / "b", *options))
    with pytest.warns(package.CompileWarning, match="below 120"):
        package.compile(model, bundle, min_psnr=120, latent=latent)
    assert set(precisions_in(bundle).values()) == {"bfp16x2"}
