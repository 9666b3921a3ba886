"""Several inputs and outputs, of any rank and as uint8, and state, against ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from PIL import Image

from harness import BACKENDS, compile_model, error_of, files_in, noise, npuvae, read_json, snr
from models import DECODER_SNR, EXPORTS, ONE_LAYER_SNR, op_types

CONSTANTS = {
    "w": noise(8, 8, 3, 3, seed=1) / 8,
    "to_rgb": noise(3, 8, 3, 3, seed=2) / 16,
    "from_rgb": noise(8, 3, 3, 3, seed=3) / 5,
    "m": noise(8, 16, seed=4) / 3,
    "scale": np.float32(127.5),
    "black": np.float32(0),
    "white": np.float32(255),
    "one": np.float32(1),
    "minus_one": np.float32(-1),
    "zero": np.array([0]),
    "two": np.array([2]),
    "bgr": np.array([2, 1, 0]),
    "blocks": np.array([1, 2, 2, 2, 5, 6]),
    "shuffled": np.array([1, 2, 10, 12]),
    "packed": np.array([1, 8, 2, 2, 3, 2]),
    "unpacked": np.array([1, 8, 6, 4]),
    "flat": np.array([-1]),
    "image": np.array([1, 8, 5, 6]),
}
CONV = "Conv<pads=[1,1,1,1]>"
TWO_OF_EACH = (
    "(float[2,8,5,6] a, float[2,5,6,8] b) => (float[] rgb, float[] sum)",
    f"t = Transpose<perm=[0,3,1,2]>(b) c = {CONV}(a, w) sum = Add(c, t) rgb = {CONV}(sum, to_rgb)",
)
RECURRENT = (
    "(float[1,8,5,6] past, float[1,8,5,6] x) => (float[] present, uint8[] y)",
    f"""c = {CONV}(past, w) s = Add(c, x) present = Tanh(s) r = {CONV}(present, to_rgb)
    l = Mul(r, scale) p = Add(l, scale) q = Clip(p, black, white) n = Round(q) y = Cast<to=2>(n)""",
)


def write(folder, signature, body):
    header = '<ir_version: 10, opset_import: ["": 17]>'
    model = onnx.parser.parse_model(f"{header} model {signature} {{ {body} }}")
    read = {name for node in model.graph.node for name in node.input}
    for name in sorted(read & set(CONSTANTS)):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(CONSTANTS[name]), name))
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def oracle(model, inputs=None):
    """Gives the inputs, which are noise by default, and ONNX Runtime's outputs."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    inputs = inputs or {
        port.name: random.integers(0, 256, port.shape, np.uint8)
        if "uint8" in port.type
        else random.standard_normal(port.shape, np.float32)
        for port in session.get_inputs()
    }
    names = [port.name for port in session.get_outputs()]
    return inputs, dict(zip(names, session.run(None, inputs), strict=True))


def input_options(inputs, folder):
    options = []
    for number, (name, values) in enumerate(inputs.items()):
        np.save(folder / f"in={number}.npy", values)
        options += ["--input", f"{name}={folder}/in={number}.npy"]
    return options


def run(bundle, inputs, outputs, *options):
    files = {name: bundle.parent / f"out={number}.npy" for number, name in enumerate(outputs)}
    wanted = [f"--output={name}={file}" for name, file in files.items()]
    npuvae("run", bundle, *input_options(inputs, bundle.parent), *wanted, *options)
    return {name: np.load(file) for name, file in files.items()}


def assert_close(expected, actual):
    for name, values in actual.items():
        assert values.dtype == expected[name].dtype
        exact = np.array_equal(values, expected[name])
        assert exact or snr(expected[name].astype(float), values.astype(float)) > ONE_LAYER_SNR


CASES = {
    "two of each": TWO_OF_EACH,
    "BGR bytes": (
        "(uint8[1,5,6,3] x) => (uint8[] y)",
        f"""s = Gather<axis=3>(x, bgr) f = Cast<to=1>(s) t = Transpose<perm=[0,3,1,2]>(f)
        c = {CONV}(t, from_rgb) r = {CONV}(c, to_rgb) k = Clip(r, black, white) n = Round(k)
        u = Cast<to=2>(n) red, green, blue = Split<axis=1>(u)
        y = Concat<axis=1>(blue, green, red)""",
    ),
    "noise as an input": (
        "(float[1,8,5,6] x, float[1,4,5,6] noise) => (float[] y)",
        f"""c = {CONV}(x, w) mean, spread = Split<axis=1>(c) t = Tanh(spread) e = Exp(t)
        s = Mul(noise, e) y = Add(mean, s)""",
    ),
    "batchless": (
        "(float[8,5,6] x) => (float[] y)",
        f"u = Unsqueeze(x, zero) c = {CONV}(u, w) y = Squeeze(c, zero)",
    ),
    "five axes": (
        "(float[1,8,1,5,6] x) => (float[] y)",
        f"u = Squeeze(x, two) c = {CONV}(u, w) y = Unsqueeze(c, two)",
    ),
    "five axes and no layer": ("(float[2,8,3,5,6] x) => (float[] y)", "y = Tanh(x)"),
    "matrix": ("(float[5,8] x) => (float[] y)", "y = MatMul(x, m)"),
    "transposed matrix": (
        "(float[8,5] x) => (float[] y)",
        "t = Transpose(x) p = MatMul(t, m) y = Transpose(p)",
    ),
    "vector times a matrix": ("(float[8] x) => (float[] y)", "y = MatMul(x, m)"),
    "a row for each image": (
        "(float[2,8] v, float[2,8,5,6] x) => (float[] p, float[] y)",
        f"p = MatMul(v, m) y = {CONV}(x, w)",
    ),
    "tokens": ("(float[2,5,8] x) => (float[] y)", "y = MatMul(x, m)"),
    "vector": (
        "(float[240] x) => (float[] y)",
        f"u = Reshape(x, image) c = {CONV}(u, w) y = Reshape(c, flat)",
    ),
    "scalar": ("(float x) => (float[] y)", "y = Tanh(x)"),
    "shuffled output": (
        "(float[1,8,5,6] x) => (float[] y)",
        f"c = {CONV}(x, w) t = Reshape(c, blocks) "
        "u = Transpose<perm=[0,1,4,2,5,3]>(t) y = Reshape(u, shuffled)",
    ),
    "packed input": (
        "(float[1,32,3,2] x) => (float[] y)",
        "t = Reshape(x, packed) u = Transpose<perm=[0,1,4,2,5,3]>(t) "
        f"v = Reshape(u, unpacked) y = {CONV}(v, w)",
    ),
    "batchless skip": (
        "(float[8,5,6] skip, float[1,8,5,6] x) => (float[] y)",
        f"c = {CONV}(x, w) y = Add(c, skip)",
    ),
    "echoes and an unread input": (
        "(float[1,8,5,6] x, float[1,3,2,2] unread, float[1,8,5,6] z) "
        "=> (float[] a, float[] b, float[] c)",
        f"a = {CONV}(x, w) b = Identity(a) c = Identity(z)",
    ),
    "uint8 input": (
        "(uint8[5,6,3] x) => (float[] y)",
        "t = Transpose<perm=[2,0,1]>(x) u = Unsqueeze(t, zero) f = Cast<to=1>(u) "
        f"s = Div(f, scale) y = {CONV}(s, from_rgb)",
    ),
    "uint8 output": RECURRENT,
    "two uint8 outputs": (
        "(uint8[1,3,5,6] x) => (uint8[] y, uint8[] z)",
        "f = Cast<to=1>(x) r = Relu(f) y = Cast<to=2>(r) "
        "c = Clip(f, black, scale) z = Cast<to=2>(c)",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_ports_are_the_models_own(case, tmp_path):
    model = write(tmp_path, *CASES[case])
    inputs, expected = oracle(model)
    bundle = compile_model(model, tmp_path / "bundle")
    for backend in BACKENDS:
        assert_close(expected, run(bundle, inputs, expected, "--backend", backend))
    npuvae("check", model, bundle, "--min-psnr", 30, "--html", tmp_path / "page.html")

    renewed = compile_model(bundle / "meta.json", tmp_path / "renewed")
    assert "No differences" in npuvae("diff", bundle, renewed).stdout
    assert files_in(renewed)["insts/0000.bin"] == files_in(bundle)["insts/0000.bin"]


@pytest.mark.parametrize("export", ["sd_torchscript_14", "taesd"])
def test_any_activation_of_a_decoder_can_be_an_output(export, tmp_path):
    """No fusion may swallow an output, and no later layer may write over one."""
    model = onnx.load(EXPORTS / f"{export}.onnx")
    shown = {"Conv", "Softmax", "Resize", "Relu", "InstanceNormalization"}
    for node in model.graph.node:
        if node.op_type in shown and node.output[0] != model.graph.output[0].name:
            model.graph.output.append(onnx.ValueInfoProto(name=node.output[0]))
    onnx.save(model, tmp_path / "model.onnx")
    inputs, expected = oracle(
        tmp_path / "model.onnx", {model.graph.input[0].name: noise(1, 4, 6, 8)}
    )
    bundle = compile_model(tmp_path / "model.onnx", tmp_path / "bundle", "--input-shape", "1x4x6x8")
    for backend in BACKENDS:
        for name, values in run(bundle, inputs, expected, "--backend", backend).items():
            assert snr(expected[name], values) > DECODER_SNR, name


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_input_is_split_or_not_on_its_own(backend, tmp_path):
    signature = "(float[2,8,5,6] a, float[2,8,5,6] b, float[2,8,5,6] c) => (float[] y, float[] z)"
    model = write(tmp_path, signature, f"s = {CONV}(a, w) y = Add(s, b) z = {CONV}(c, w)")
    bundle = compile_model(model, tmp_path / "bundle", "--precision", "full")
    layouts = read_json(bundle / "manifest.json")["device"]["inputs"]
    assert ["low_part_bytes" in layout for layout in layouts] == [True, False, True]
    inputs, expected = oracle(model)
    actual = run(bundle, inputs, expected, "--backend", backend)
    assert_close(expected, actual)
    # Only the result's own rounding is left. That of the input would cost 3 dB more.
    assert snr(expected["z"], actual["z"]) > 54


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "body",
    [
        "c = Clip(x, black, white) y = Cast<to=2>(c)",
        "c = Clip(x, black, white) r = Round(c) y = Cast<to=2>(r)",
        "r = Round(x) c = Clip(r, black, white) u = Cast<to=2>(c) y = Transpose(u)",
    ],
)
def test_a_cast_truncates_and_a_round_goes_to_even(body, backend, tmp_path):
    model = write(tmp_path, "(float[2,5] x) => (uint8[] y)", body)
    values = np.array([[-3, 0.5, 0.75, 1.5, 2.5], [3.25, 126.5, 200, 255, 300]], np.float32)
    inputs, expected = oracle(model, {"x": values})
    actual = run(compile_model(model, tmp_path / "bundle"), inputs, ["y"], "--backend", backend)
    np.testing.assert_array_equal(actual["y"], expected["y"], strict=True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_state_lasts_through_the_repeats_and_a_renewal(backend, tmp_path):
    model = write(tmp_path, *RECURRENT)
    bundle = compile_model(model, tmp_path / "bundle", "--state", "past=present")
    manifest = read_json(bundle / "manifest.json")
    compile_model(bundle / "meta.json", bundle)
    for key in ("inputs", "outputs", "state"):
        assert read_json(bundle / "manifest.json")[key] == manifest[key]

    x, past = noise(1, 8, 5, 6), np.zeros((1, 8, 5, 6), np.float32)
    for repeats in (1, 2, 3):
        _, expected = oracle(model, {"x": x, "past": past})
        past = expected["present"]
        actual = run(bundle, {"x": x}, ["y"], "--backend", backend, "--repeat", repeats)
        assert_close(expected, actual)
    npuvae(
        "run",
        bundle,
        "--input",
        tmp_path / "in=0.npy",
        "-o",
        tmp_path / "y.png",
        "--backend",
        backend,
        "--repeat",
        3,
    )
    np.testing.assert_array_equal(Image.open(tmp_path / "y.png"), actual["y"][0].transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("pairs", "reason"),
    [
        (["past"], "it must be written INPUT=OUTPUT"),
        (["future=present"], "no input 'future'; choose from 'past', 'x'"),
        (["past=y"], "is uint8 1x3x5x6, so it cannot feed the input 'past'"),
        (["past=present", "past=y"], "the input 'past' is state already"),
        (["past=present", "x=y"], "no other input would be left"),
    ],
)
def test_state_that_cannot_be(pairs, reason, tmp_path):
    options = [f"--state={pair}" for pair in pairs]
    model = write(tmp_path, *RECURRENT)
    assert reason in error_of("compile-model", model, "-o", tmp_path / "bundle", *options)
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    ("signature", "body", "reason"),
    [
        (
            "(float[1,8,5,6] a, float[2,8,5,6] b) => (float[] y, float[] z)",
            "y = Relu(a) z = Relu(b)",
            "'a' and 'b' have different batch sizes",
        ),
        (
            "(float[1,8,5,6] a) => (float[] y, float[] y)",
            "y = Relu(a)",
            "two outputs have the name",
        ),
        (
            "(float[1,8,5,6] a) => (float[] y, float[] z)",
            "y = Relu(a) z = Identity(m)",
            "'z': it must depend on the model's input",
        ),
        (
            "(uint8[1,8,5,6] a) => (uint8[] y)",
            "y = Add(a, a)",
            "'a' holds uint8, which must be cast",
        ),
        (
            "(float[1,8,5,6] a) => (float[] y)",
            "u = Cast<to=2>(a) y = Cast<to=1>(u)",
            "only an output of the model can be cast to uint8",
        ),
        (
            "(float[1,8,5,6] a, float[1,8,h,6] b) => (float[] y)",
            "y = Add(a, b)",
            "give --input-shape NAME=SHAPE",
        ),
    ],
)
def test_ports_that_cannot_be(signature, body, reason, tmp_path):
    model = write(tmp_path, signature, body)
    assert reason in error_of("compile-model", model, "-o", tmp_path / "bundle")


@pytest.mark.parametrize(
    "options", [["--size", "6x5"], ["--input-shape", "a=1x8x5x6"], ["--input-shape", "1x8x5x6"]]
)
def test_axes_of_one_name_are_fixed_together(options, tmp_path):
    model = write(tmp_path, "(float[n,8,h,v] a, float[n,h,v,8] b) => (float[] rgb)", TWO_OF_EACH[1])
    printed = npuvae("compile-model", model, "-o", tmp_path / "bundle", *options).stdout
    assert "1x8x5x6, 1x5x6x8 -> 1x3x5x6," in printed


@pytest.mark.parametrize(
    ("ending", "clips"),
    [
        ("l = Mul(x, scale) p = Add(l, scale) q = Clip(p, black, white)", 0),
        ("c = Clip(x, minus_one, one) p = Add(c, one) q = Mul(scale, p)", 0),
        ("c = Clip(x, black, one) q = Mul(c, white)", 0),
        ("c = Clip(x, black, one) q = Mul(c, scale)", 1),
    ],
)
def test_a_clip_that_the_host_does_anyway_is_dropped(ending, clips, tmp_path):
    body = f"{ending} n = Round(q) y = Cast<to=2>(n)"
    model = write(tmp_path, "(float[1,3,5,6] x) => (uint8[] y)", body)
    bundle = compile_model(model, tmp_path / "bundle")
    assert op_types(bundle).count("Clip") == clips
    inputs, expected = oracle(model)
    assert np.abs(run(bundle, inputs, ["y"])["y"].astype(int) - expected["y"]).max() <= 1


def test_nothing_about_ports_goes_wrong_silently(tmp_path):
    signature = "(float[1,8,5,6] past, float[1,8,5,6] x) => (float[] present, float[] y)"
    model = write(tmp_path, signature, "s = Add(past, x) present = Mul(s, white) y = Relu(x)")
    bundle = compile_model(model, tmp_path / "bundle", "--state", "past=present")
    np.save(tmp_path / "x.npy", noise(1, 8, 5, 6))
    command = ["run", bundle, "--input", "x.npy"]
    assert "names no output" in error_of(*command, "-o", "typo=y.npy", cwd=tmp_path)
    overflow = error_of(*command, "-o", "y.npy", "--repeat", 30, cwd=tmp_path)
    assert "the state 'present' is no longer finite" in overflow
    (bundle / "manifest.json").unlink()
    log = npuvae("compile-model", bundle / "meta.json", "-o", tmp_path / "new").stderr
    assert "the ports lose their names" in log


def test_run_refuses_files_that_do_not_match_the_ports(tmp_path):
    model = write(tmp_path, *TWO_OF_EACH)
    bundle = compile_model(model, tmp_path / "bundle")
    both = input_options(oracle(model)[0], tmp_path)
    for options, reason in [
        ([*both[:2], "-o", "rgb=y.npy"], "the input 'b' is missing"),
        ([*both, *both[:2], "-o", "rgb=y.npy"], "the input 'a' is given twice"),
        ([*both, "-o", "y.npy"], "names no output; write NAME=FILE with one of 'rgb', 'sum'"),
        ([*both, "-o", "rgb=y.npy", "-o", "sum=./y.npy"], "two outputs cannot both go to"),
        ([*both, "-o", "rgb=y.npy", "-o", "sum=y.png"], "a PNG holds an image of 1 to 4 channels"),
    ]:
        assert reason in error_of("run", bundle, *options, cwd=tmp_path)
    assert not list(tmp_path.glob("y*"))


def test_one_of_each_takes_names_and_files_with_an_equals_sign(tmp_path):
    model = write(tmp_path, "(float[1,8,5,6] x) => (float[] y)", f"y = {CONV}(x, w)")
    bundle = compile_model(model, tmp_path / "bundle")
    assert read_json(bundle / "manifest.json")["format_version"] == 1
    inputs, expected = oracle(model)
    named = run(bundle, inputs, ["y"])
    assert_close(expected, named)
    np.save(tmp_path / "x=1.npy", inputs["x"])
    npuvae("run", bundle, "--input", "x=1.npy", "-o", "y=1.npy", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y=1.npy"), named["y"])


def test_check_and_the_precision_search_judge_each_output(tmp_path):
    model = write(tmp_path, *TWO_OF_EACH)
    given = input_options(oracle(model)[0], tmp_path)
    bundle = compile_model(model, tmp_path / "bundle")
    result = npuvae("check", model, bundle, *given, "--min-psnr", 52, status=1)
    assert [line for line in result.stdout.splitlines() if line[0] != " "] == [
        "Output 'rgb'",
        "Output 'sum'",
    ]
    assert "output 'sum': the PSNR is below 52 dB" in result.stderr
    compile_model(model, bundle, *given, "--min-psnr", 52)
    npuvae("check", model, bundle, *given, "--min-psnr", 52)


def test_inspect_and_diff_show_the_ports(tmp_path):
    model = write(tmp_path, *RECURRENT)
    plain = compile_model(model, tmp_path / "plain")
    bundle = compile_model(model, tmp_path / "bundle", "--state", "past=present")
    text = npuvae("inspect", bundle).stdout
    assert "'y', uint8 1x3x5x6, which the host reorders" in text
    assert "from 'present'" in text
    report = json.loads(npuvae("inspect", bundle, "--format", "json").stdout)
    assert report["Bindings"] == ["past", "x", "present", "y"]
    assert report["Layers"][0]["Inputs"][0]["Name"] == "past"
    assert report["Layers"][-1]["Outputs"][0]["Name"] == "y"

    found = json.loads(npuvae("diff", plain, bundle, "--format", "json", status=1).stdout)
    [difference] = found["differences"]
    assert (difference["name"], difference["changes"][0]["after"]) == ("past", "present")


def test_a_nan_that_a_uint8_output_hides_is_reported(tmp_path):
    body = "s = Mul(x, x) n = Sub(s, s) y = Cast<to=2>(n)"
    model = write(tmp_path, "(float[1,8,5,6] x) => (uint8[] y)", body)
    x = noise(1, 8, 5, 6)
    x[0, 0, 0, :2] = 1e30
    np.save(tmp_path / "x.npy", x)
    bundle = compile_model(model, tmp_path / "bundle")
    result = npuvae("run", bundle, "--input", "x.npy", "-o", "y.npy", cwd=tmp_path, status=1)
    assert "2 of the 240 values for y.npy are NaN" in result.stderr
    assert not np.load(tmp_path / "y.npy").any()
