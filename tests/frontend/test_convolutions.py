"""Convolutions of any shape and their activations, against ONNX Runtime and PyTorch's results."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import (
    BACKENDS,
    compile_model,
    decode,
    error_of,
    files_in,
    noise,
    onnx_runtime,
    read_json,
    snr,
)
from models import ONE_LAYER_SNR, check_model, check_on_noise, write_model

PYTORCH_CASES = Path("/usr/share/libonnx-testdata/data/pytorch-converted")
ENCODER = Path(__file__).parent / "exports/sd_encoder.onnx"
# Twenty layers, each about 40 dB below its signal.
ENCODER_SNR = 24
CONV = ["BF16_to_BFP16", "IConv"]


def check(folder, body, shape=(2, 8, 9, 11), opset=17, **constants):
    """Holds the evaluator and both back ends to ONNX Runtime, and gives the op types."""
    model = write_model(folder, body, shape, opset, **constants)
    return check_on_noise(model, shape, folder)


def attributes_of(bundle):
    conv = read_json(bundle / "meta.json")["decoder"]["op_list"][1]
    return {name: ",".join(attribute["value"]) for name, attribute in conv["attrs"].items()}


@pytest.mark.parametrize("seed", range(16))
def test_random_convolution(seed, tmp_path):
    draw = random.Random(seed)
    rank = draw.choice([1, 2, 2, 2])

    def each_axis(low, high, count=rank):
        return [draw.randint(low, high) for _ in range(count)]

    groups, depth, outputs = draw.choice([1, 1, 2, 5]), draw.randint(1, 12), draw.randint(1, 9)
    kernel, dilations = each_axis(1, 11), each_axis(1, 2)
    size = [(k - 1) * d + draw.randint(1, 9) for k, d in zip(kernel, dilations, strict=True)]
    body = (
        f"y = Conv<strides={each_axis(1, 3)}, dilations={dilations}, group={groups}, "
        f"pads={each_axis(0, 4, 2 * rank)}>(x, w, b)"
    )
    shape = (draw.randint(1, 2), groups * depth, *size)
    check(tmp_path, body, shape, w=(groups * outputs, depth, *kernel), b=(groups * outputs,))


@pytest.mark.parametrize("seed", range(16))
def test_random_transposed_convolution(seed, tmp_path):
    draw = random.Random(seed)
    rank = draw.choice([1, 2, 2, 2])

    def each_axis(low, high, count=rank):
        return [draw.randint(low, high) for _ in range(count)]

    groups, depth, outputs = draw.choice([1, 1, 3]), draw.randint(1, 9), draw.randint(1, 9)
    strides = each_axis(1, 4)
    body = (
        f"y = ConvTranspose<strides={strides}, dilations={each_axis(1, 2)}, group={groups}, "
        f"output_padding={[draw.randrange(stride) for stride in strides]}, "
        f"pads={each_axis(0, 2, 2 * rank)}>(x, w, b)"
    )
    shape = (draw.randint(1, 2), groups * depth, *each_axis(5, 9))
    weights = (groups * depth, outputs, *each_axis(1, 5))
    check(tmp_path, body, shape, w=weights, b=(groups * outputs,))


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_automatic_padding(op, mode, tmp_path):
    check(tmp_path, f'y = {op}<auto_pad="{mode}", strides=[2,3]>(x, w)', w=(8, 8, 4, 4))


def test_a_transposed_convolution_is_a_plain_one_and_a_shuffle(tmp_path):
    body = "y = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(x, w)"
    assert check(tmp_path, body, w=(8, 3, 4, 4)) == [*CONV, "DepthToSpace"]
    assert attributes_of(tmp_path / "bundle") == {"input_shape": "2,9,11,16"}


@pytest.mark.parametrize(
    ("name", "attributes", "types"),
    [
        ("Relu", {}, ["Relu"]),
        ("Tanh", {}, ["Tanh"]),
        ("Sigmoid", {}, ["Sigmoid"]),
        ("LeakyRelu", {"alpha": 0.3}, ["LeakyRelu"]),
        ("Elu", {"alpha": 0.5}, ["Elu"]),
        ("HardSigmoid", {"alpha": 0.1, "beta": 0.4}, ["Clip"]),
        ("HardSwish", {}, ["HardSwish"]),
    ],
)
def test_an_activation_fused_or_not(name, attributes, types, tmp_path):
    spelled = ", ".join(f"{key}={value}" for key, value in attributes.items())
    body = f"c = Conv<strides=[2,1]>(x, w) y = {name}{f'<{spelled}>' if spelled else ''}(c)"
    assert check(tmp_path / "apart", body, w=(5, 8, 2, 3)) == CONV + types

    # ONNX Runtime's own FusedConv lacks some of these.
    parameters = f", activation_params={list(attributes.values())}" if attributes else ""
    body = f'y = com.microsoft.FusedConv<strides=[2,1], activation="{name}"{parameters}>(x, w)'
    x = noise(2, 8, 9, 11)
    fused = write_model(tmp_path, body, x.shape, w=(5, 8, 2, 3))
    expected = onnx_runtime(tmp_path / "apart/model.onnx", x)
    assert check_model(fused, x, expected, tmp_path) == CONV + types


def test_hard_swish_as_older_opsets_spell_it(tmp_path):
    body = "g = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, g)"
    assert check(tmp_path, body, opset=13) == ["HardSwish"]


@pytest.mark.parametrize(
    ("body", "types"),
    [
        ('c = Conv(x, w, b) y = DepthToSpace<blocksize=2, mode="DCR">(c)', CONV),
        ('c = Conv(x, w, b) y = DepthToSpace<blocksize=2, mode="CRD">(c)', CONV),
        ('c = Conv(x, w) a = Elu(c) y = DepthToSpace<blocksize=2, mode="CRD">(a)', [*CONV, "Elu"]),
        ('y = DepthToSpace<blocksize=2, mode="DCR">(x)', []),
        ('y = DepthToSpace<blocksize=2, mode="CRD">(x)', ["BF16_to_BFP16", "Conv1x1"]),
        (
            'c = Conv<group=2>(x, narrow) y = DepthToSpace<blocksize=2, mode="CRD">(c)',
            [*CONV, "BF16_to_BFP16", "Conv1x1"],
        ),
    ],
)
def test_depth_to_space(body, types, tmp_path):
    constants = {"w": (12, 8, 3, 3), "b": (12,), "narrow": (12, 4, 3, 3)}
    assert check(tmp_path, body, **constants) == [*types, "DepthToSpace"]


def test_a_shuffle_leaves_the_channels_of_a_shared_convolution_alone(tmp_path):
    body = """c = Conv(x, w) p = DepthToSpace<blocksize=2, mode="CRD">(c)
        q = DepthToSpace<blocksize=2, mode="DCR">(c) y = Add(p, q)"""
    check(tmp_path, body, w=(12, 8, 3, 3))


@pytest.mark.parametrize(
    ("shape", "pads", "weights", "folded"),
    [
        ((1, 8, 9, 11), [0, 0, 0, 3, 0, 0, 1, 2], (4, 8, 3, 3), "0,3,1,2"),
        ((2, 8, 20), [0, 0, 4, 0, 0, 0], (4, 8, 5), "0,4,0,0"),
    ],
)
def test_a_pad_joins_the_convolution_after_it(shape, pads, weights, folded, tmp_path):
    check(tmp_path, "p = Pad(x, pads) y = Conv(p, w)", shape, pads=pads, w=weights)
    assert attributes_of(tmp_path / "bundle")["pads"] == folded


def test_attributes_are_written_only_off_their_defaults_and_read_back(tmp_path):
    body = """c = Conv<dilations=[2,1], pads=[2,1,2,1], group=2>(x, w) a = LeakyRelu(c)
        y = ConvTranspose<strides=[2,3]>(a, t)"""
    check(tmp_path, body, w=(6, 4, 3, 3), t=(6, 3, 3, 3))
    bundle = tmp_path / "bundle"
    assert attributes_of(bundle) == {"input_shape": "2,9,11,16", "dilations": "2,1", "groups": "2"}
    again = compile_model(bundle / "meta.json", tmp_path / "again")
    assert files_in(again)["meta.json"] == files_in(bundle)["meta.json"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y = Conv<strides=[0,1]>(x, w)", "strides must be from 1 to 65536, but are [0, 1]"),
        ("y = Conv<pads=[1,1]>(x, w)", "pads must hold 4 number(s), but holds [1, 1]"),
        ("y = Conv<pads=[0,0,-1,0]>(x, w)", "pads must be from 0 to 65536"),
        ("y = Conv<group=3>(x, w)", "8 output channels do not divide into 3 groups"),
        ("y = Conv<group=2>(x, w)", "the weights take 16 channels, but the input has 8"),
        ("y = Conv<dilations=[3,1]>(x, w)", "spans 7x3 pixels, but the padded image has only 5x6"),
        ("y = Conv(x, cube)", "only one to three axes can be convolved"),
        ("y = ConvTranspose<output_padding=[1,0]>(x, w)", "output_padding must be below"),
        ("y = ConvTranspose<output_shape=[30,8]>(x, w)", "cannot be 30 pixels long"),
        ("y = DepthToSpace<blocksize=3>(x)", "8 channels do not divide among 3x3 pixels"),
        ('p = Pad<mode="mirror">(x, pads) y = Conv(p, w)', "mode must be 'constant', 'edge'"),
        ("p = Pad(x, pads, one) y = Conv(p, w)", "constants other than zeros can pad only"),
        ("t = Transpose(x) y = Pad(t, pads)", "only rows and columns of pixels can be padded"),
        ('y = com.microsoft.FusedConv<activation="Elu">(x, w)', "'Elu' with parameters []"),
    ],
)
def test_refusals(body, reason, tmp_path):
    constants = {
        "w": (8, 8, 3, 3),
        "cube": (8, 8, 1, 1, 1, 1),
        "pads": [0, 0, 1, 1] * 2,
        "one": 1.0,
    }
    model = write_model(tmp_path, body, **constants)
    assert reason in error_of("compile-model", model, "-o", tmp_path / "bundle")


@pytest.mark.parametrize(
    "folder",
    sorted(PYTORCH_CASES.glob("test_Conv*[12]d*")) + sorted(PYTORCH_CASES.glob("test_Conv3d*")),
    ids=lambda folder: folder.name,
)
def test_pytorch_case(folder, tmp_path):
    x, expected = (
        numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{name}_0.pb"))
        for name in ("input", "output")
    )
    model = onnx.load(folder / "model.onnx")
    model.opset_import[0].version = 13
    onnx.save(model, tmp_path / "model.onnx")
    bundle = compile_model(tmp_path / "model.onnx", tmp_path / "bundle")
    for backend in BACKENDS:
        assert snr(expected, decode(bundle, x, tmp_path, "--backend", backend)) > ONE_LAYER_SNR


def test_the_stable_diffusion_encoder(tmp_path):
    assert "Pad" in {node.op_type for node in onnx.load(ENCODER).graph.node}
    picture = noise(1, 3, 20, 28)
    expected = onnx_runtime(ENCODER, picture)
    check_model(ENCODER, picture, expected, tmp_path, ENCODER_SNR)
    sized = compile_model(ENCODER, tmp_path / "sized", "--size", "28x20")
    np.testing.assert_equal(files_in(sized), files_in(tmp_path / "bundle"))
