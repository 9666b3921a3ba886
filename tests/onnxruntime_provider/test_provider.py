"""NpuvaeExecutionProvider in the stock wheel, against ONNX Runtime's own CPU provider."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import npuvae.onnxruntime
from harness import NPUVAE, ROOT, noise, onnx_runtime, snr, write_tiny_model
from npuvae.onnxruntime import PROVIDER, add_provider, library_path

EXPORTS = ROOT / "tests/frontend/exports"
DYNAMIC = ("batch", 4, "height", "width")


@pytest.fixture(autouse=True)
def in_a_folder_with_its_own_cache(tmp_path, monkeypatch):
    try:
        library_path()
    except npuvae.Error as absent:
        pytest.skip(str(absent))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("NPUVAE_CACHE_MB", raising=False)
    monkeypatch.chdir(tmp_path)


def open_session(model, *, may_fall_back=False, level=None, **settings):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not may_fall_back)))
    if level is not None:
        options.graph_optimization_level = level
    add_provider(options, **settings)
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def run(session, latent):
    return session.run(None, {session.get_inputs()[0].name: latent})[0]


def cached_sizes():
    return sorted(path.name for path in Path("cache/npuvae/sizes").glob("*/*x*"))


def test_takes_a_whole_decoder_at_several_sizes_in_one_session():
    model = EXPORTS / "sd_dynamo_18.onnx"
    session = open_session(model)
    assert session.get_providers()[0] == PROVIDER
    for shape in [(1, 4, 5, 7), (2, 4, 8, 3), (1, 4, 5, 7), (3, 4, 5, 7)]:
        picture = run(session, noise(*shape))
        assert snr(onnx_runtime(model, noise(*shape)), picture) > 25
    assert cached_sizes() == ["1x4x5x7", "1x4x64x64", "2x4x8x3"]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("sd_torchscript_14", (1, 4, 5, 7)),  # Even its channels are dynamic.
        ("sd_ort_transformers", (1, 4, 5, 7)),
        ("sd_dynamo_21_external", (1, 4, 5, 7)),
        ("sd_encoder", (1, 3, 16, 24)),
        ("taesd", (1, 4, 5, 7)),
    ],
)
def test_gives_what_npuvae_makes_of_the_file(name, shape):
    model, images = EXPORTS / f"{name}.onnx", noise(*shape)
    result = run(open_session(model), images)
    np.testing.assert_array_equal(result, npuvae.Vae(model).decode(images))


def test_takes_a_graph_from_memory_that_no_optimizer_has_seen():
    model, latent = EXPORTS / "sd_torchscript_14.onnx", noise(1, 4, 5, 7)
    level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    picture = run(open_session(model.read_bytes(), level=level), latent)
    assert snr(onnx_runtime(model, latent), picture) > 25


def test_takes_and_gives_float16():
    model, latent = EXPORTS / "sd_torchscript_20_fp16.onnx", noise(1, 4, 5, 7).astype(np.float16)
    picture = run(open_session(model), latent)
    assert picture.dtype == np.float16
    assert snr(onnx_runtime(model, latent).astype(np.float32), picture) > 25


def test_takes_and_gives_bfloat16():
    """NumPy has no such type, and so its bits are passed. ONNX Runtime cannot run this model."""
    model = EXPORTS / "sd_dynamo_23_bf16.onnx"
    bits = (noise(1, 4, 5, 7).view(np.uint32) >> 16).astype(np.uint16)
    expected = npuvae.Vae(model).decode((bits.astype(np.uint32) << 16).view(np.float32))
    result = np.zeros(expected.shape, np.uint16)
    session = open_session(model)
    binding = session.io_binding()
    for bind, (port,), array in [
        (binding.bind_input, session.get_inputs(), bits),
        (binding.bind_output, session.get_outputs(), result),
    ]:
        bind(port.name, "cpu", 0, TensorProto.BFLOAT16, array.shape, array.ctypes.data)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal((result.astype(np.uint32) << 16).view(np.float32), expected)


def test_the_options_reach_npuvae(capfd):
    model, latent = write_tiny_model("tiny.onnx"), noise(1, 4, 5, 7)
    expected = onnx_runtime(model, latent)
    plain, full = (run(open_session(model, precision=name), latent) for name in ("plain", "full"))
    assert snr(expected, full) > snr(expected, plain) + 6

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 1
    add_provider(options, backend="sim", threads=1)
    assert snr(expected, run(onnxruntime.InferenceSession(model, options), latent)) > 30
    assert "takes the model, on its back end sim" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"backend": "gpu"}, "gpu"),
        ({"threads": "many"}, "threads is 'many'"),
        ({"threads": "-1"}, "threads is '-1'"),
        ({"precision": "high"}, "precision is 'high'"),
        ({"speed": "1"}, "no option 'speed'"),
    ],
)
def test_a_bad_option_is_an_error(settings, cause):
    add_provider(onnxruntime.SessionOptions())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices, settings)
    with pytest.raises(Exception, match=cause):
        onnxruntime.InferenceSession(write_tiny_model("tiny.onnx"), options, enable_fallback=False)


def test_a_back_end_asked_for_by_name_never_falls_back(monkeypatch):
    monkeypatch.setenv("NPUVAE_SYSTEM_ROOT", "/nonexistent")
    options = onnxruntime.SessionOptions()
    add_provider(options, backend="xrt")
    with pytest.raises(Exception, match=r"EP_FAIL.*NPU"):
        onnxruntime.InferenceSession(write_tiny_model("tiny.onnx"), options)


def with_a_second_output(model):
    model.graph.output.append(helper.make_tensor_value_info("active", TensorProto.FLOAT, None))


def with_an_integer_output(model):
    model.graph.node.append(helper.make_node("ArgMax", ["picture"], ["brightest"], axis=1))
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("brightest", TensorProto.INT64, None)
    )


def with_an_unknown_op(model):
    model.graph.node[0].op_type = "Erf"


def with_an_unknown_rank(model):
    model.graph.input[0].type.tensor_type.ClearField("shape")


def with_a_branch(model):
    def branch(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, ["latent"], [op])], op, [], [result])

    branches = {"then_branch": branch("Relu"), "else_branch": branch("Tanh")}
    model.graph.node[0].CopyFrom(helper.make_node("If", ["any"], ["active"], "fork", **branches))
    model.graph.node.insert(0, helper.make_node("ReduceMax", ["latent"], ["most"], keepdims=0))
    model.graph.node.insert(1, helper.make_node("Cast", ["most"], ["any"], to=TensorProto.BOOL))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (with_an_unknown_op, "'the activation': Erf: this op is not supported"),
        (with_a_second_output, "it has 2 outputs"),
        (with_an_integer_output, "its output 'brightest' is not a tensor of float32"),
        (with_an_unknown_rank, "not declared with four axes"),
        (with_a_branch, "'fork': If"),
    ],
)
def test_leaves_what_it_cannot_take_and_logs_why(change, reason, capfd):
    model, latent = onnx.load(write_tiny_model("tiny.onnx", DYNAMIC)), noise(1, 4, 5, 7)
    change(model)
    onnx.save(model, "changed.onnx")
    result = run(open_session("changed.onnx", may_fall_back=True), latent)
    np.testing.assert_array_equal(result, onnx_runtime("changed.onnx", latent))
    log = capfd.readouterr().err
    assert log.count("npuvae leaves the model to ONNX Runtime") == 1
    assert reason in log
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        open_session("changed.onnx")


def test_leaves_a_model_that_an_earlier_provider_has_taken(capfd):
    model, latent = write_tiny_model("tiny.onnx"), noise(1, 4, 5, 7)
    options = onnxruntime.SessionOptions()
    options.add_provider("CPUExecutionProvider", {})
    add_provider(options)
    result = run(onnxruntime.InferenceSession(model, options), latent)
    np.testing.assert_array_equal(result, onnx_runtime(model, latent))
    assert "CPUExecutionProvider has taken" in capfd.readouterr().err


def test_a_failed_run_leaves_the_session_usable():
    model, latent = write_tiny_model("tiny.onnx", DYNAMIC), noise(1, 4, 5, 7)
    session = open_session(model)
    for bad, cause in [(latent * np.nan, "finite"), (latent[:0], "0x4x5x7")]:
        with pytest.raises(Exception, match=cause):
            run(session, bad)
    assert snr(onnx_runtime(model, latent), run(session, latent)) > 30


def test_threads_may_share_a_session():
    model = write_tiny_model("tiny.onnx", DYNAMIC)
    session = open_session(model)
    latents = [noise(1, 4, 5, 7 + seed % 2, seed=seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        pictures = list(pool.map(lambda latent: run(session, latent), latents))
    for latent, picture in zip(latents, pictures, strict=True):
        assert snr(onnx_runtime(model, latent), picture) > 30


def test_the_cache_knows_a_model_by_its_contents():
    latent = noise(1, 4, 5, 7)
    for seed, sizes in [(0, 1), (1, 2), (0, 2)]:
        model = write_tiny_model("tiny.onnx", seed=seed)
        assert snr(onnx_runtime(model, latent), run(open_session(model), latent)) > 30
        assert len(cached_sizes()) == sizes


def test_a_later_process_compiles_nothing():
    model = EXPORTS / "sd_dynamo_21_external.onnx"
    open_session(model)
    (manifest,) = Path("cache/npuvae/sizes").glob("*/*/manifest.json")
    written = manifest.stat().st_mtime_ns
    program = (
        "import sys, onnxruntime, npuvae.onnxruntime\n"
        "npuvae.onnxruntime.add_provider(options := onnxruntime.SessionOptions())\n"
        "print(onnxruntime.InferenceSession(sys.argv[1], options).get_providers()[0])"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", program, model], env=environment)
    assert printed.decode().strip() == PROVIDER
    assert (len(cached_sizes()), manifest.stat().st_mtime_ns) == (1, written)


def test_the_copy_for_the_compiler_goes_with_the_session():
    session = open_session(write_tiny_model("tiny.onnx"))
    assert len(list(Path().glob("npuvae-*"))) == 1
    del session
    gc.collect()
    assert not list(Path().glob("npuvae-*"))


def test_serves_a_cpp_program():
    model = write_tiny_model("tiny.onnx", DYNAMIC)
    (runtime,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")
    command = [NPUVAE.with_name("onnxruntime_session"), runtime, library_path(), model]
    picture = np.frombuffer(subprocess.check_output(command), np.float32).reshape(1, 3, 10, 14)
    assert snr(onnx_runtime(model, np.ones((1, 4, 5, 7), np.float32)), picture) > 30
