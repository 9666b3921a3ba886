"""What real exporters and optimizers write. make_exports.py made the files."""

import json
import re
import shutil

import onnx
import pytest

from harness import compile_model, noise, npuvae, onnx_runtime, read_json, shared
from models import DECODER_SNR, EXPORTS, SD, check_model, op_types

TRACED_SHAPE = (1, 4, 5, 7)

# The ops that each file is here for.
SD_SPELLINGS = {
    "sd_torchscript_14": {"InstanceNormalization", "Shape", "Sqrt"},
    "sd_torchscript_20_fp16": {"Cast"},
    "sd_dynamo_18": {"InstanceNormalization", "Squeeze"},
    "sd_dynamo_21_external": {"GroupNormalization"},
    "sd_dynamo_23_bf16": {"Attention"},
    "sd_packed_qkv": {"Split"},
    "sd_baddbmm_13": {"ConstantOfShape"},
    "sd_conv_attention": {"Softmax"},
    "sd_ort_extended": {"FusedMatMul", "QuickGelu"},
    "sd_ort_inlined_norms": {"ReduceMean", "Gemm"},
    "sd_ort_transformers": {"NhwcConv", "GroupNorm", "SkipGroupNorm"},
}
DYNAMIC_SD = [
    "sd_torchscript_14",
    "sd_dynamo_18",
    "sd_baddbmm_13",
    "sd_conv_attention",
    "sd_ort_extended",
    "sd_ort_transformers",
]


@pytest.mark.parametrize("name", SD_SPELLINGS)
def test_every_spelling_decodes_alike(name, tmp_path):
    model = EXPORTS / f"{name}.onnx"
    assert SD_SPELLINGS[name] <= {node.op_type for node in onnx.load(model).graph.node}
    latent = noise(*TRACED_SHAPE)
    check_model(model, latent, onnx_runtime(SD, latent), tmp_path, DECODER_SNR)


@pytest.mark.parametrize("name", sorted(set(SD_SPELLINGS) - {SD.stem}))
def test_every_spelling_gives_the_same_ops(name, tmp_path):
    expected = op_types(compile_model(SD, tmp_path / "a", "--size", "14x10"))
    actual = op_types(compile_model(EXPORTS / f"{name}.onnx", tmp_path / "b", "--size", "14x10"))
    if name == "sd_conv_attention":
        # Its last projection reads and writes an image, and so stays a convolution.
        actual[actual.index("Conv1x1", actual.index("Softmax"))] = "MatMul"
    assert sorted(actual) == sorted(expected)


@pytest.mark.parametrize("opset", range(15, 24))
def test_every_opset_gives_the_same_graph_and_weights(opset, tmp_path):
    converted = onnx.version_converter.convert_version(onnx.load(SD), opset)
    onnx.save(converted, tmp_path / "model.onnx")
    first = compile_model(SD, tmp_path / "a", "--size", "14x10")
    second = compile_model(tmp_path / "model.onnx", tmp_path / "b", "--size", "14x10")
    npuvae("diff", first, second)


@pytest.mark.parametrize("name", [*SD_SPELLINGS, "flux", "taesd", "taesd_ort_extended"])
def test_every_spelling_can_be_checked_by_layer(name, tmp_path):
    model = EXPORTS / f"{name}.onnx"
    size = "56x40" if name.startswith("taesd") else "14x10"
    bundle = compile_model(model, tmp_path / "bundle", "--size", size)
    report = npuvae("check", model, bundle, "--per-layer").stdout
    assert "No layer stands out" in report
    rewrites = re.search(r"model as written is (\w+)", report)[1]
    assert rewrites == "exact" or int(rewrites) > 100


def test_two_exporters_give_the_same_graph_and_weights(tmp_path):
    first = compile_model(SD, tmp_path / "a", "--size", "48x32")
    second = compile_model(EXPORTS / "sd_dynamo_18.onnx", tmp_path / "b", "--size", "48x32")
    npuvae("diff", first, second)


@pytest.mark.parametrize(
    "shape", [(1, 4, 1, 1), (3, 4, 1, 1), (1, 4, 1, 12), (2, 4, 4, 3)], ids=str
)
@pytest.mark.parametrize("name", DYNAMIC_SD)
def test_shapes_in_which_axes_are_easily_confused(name, shape, tmp_path):
    latent = noise(*shape)
    check_model(EXPORTS / f"{name}.onnx", latent, onnx_runtime(SD, latent), tmp_path, DECODER_SNR)


@pytest.mark.parametrize(
    ("name", "channels"), [("flux", 16), ("taesd", 4), ("taesd_ort_extended", 4)]
)
@pytest.mark.parametrize(("batch", "height", "width"), [(1, 1, 1), (2, 3, 5)])
def test_other_families(name, channels, batch, height, width, tmp_path):
    model = EXPORTS / f"{name}.onnx"
    latent = noise(batch, channels, height, width)
    check_model(model, latent, onnx_runtime(model, latent), tmp_path, DECODER_SNR)


def test_scale_and_shift_cost_one_op_before_and_none_after(tmp_path):
    types = op_types(compile_model(EXPORTS / "flux.onnx", tmp_path / "bundle", "--size", "8x8"))
    assert types[:2] == ["Affine", "IConv"]
    assert types[-2:] == ["IConv", "Clip"]


def edges_of(bundle):
    graphs = read_json(bundle / "meta.json").values()
    return [
        (op["type"], op["in_args"], op["out_args"]) for graph in graphs for op in graph["op_list"]
    ]


def test_more_precision_changes_formats_and_no_op_or_edge(tmp_path):
    plain, *others = (
        compile_model(SD, tmp_path / precision, "--size", "14x10", "--precision", precision)
        for precision in ("plain", "standard", "full")
    )
    for other in others:
        report = npuvae("diff", plain, other, "--format", "json", status=1).stdout
        assert {entry["kind"] for entry in json.loads(report)["differences"]} == {"changed"}
        assert "bfp16ebs8x2" in report
        assert edges_of(other) == edges_of(plain)


def test_stable_diffusion_gives_amds_op_list(tmp_path):
    reference = shared("reference/sd_vae_decoder.meta.json")
    model = shutil.copy(EXPORTS / "full_size_graph.onnx", tmp_path)
    with (tmp_path / "full_size_graph.onnx.data").open("wb") as zeros:
        zeros.truncate(200_000_000)
    bundle = compile_model(model, tmp_path / "bundle", "--size", "512x512", "--precision", "plain")

    graphs = read_json(bundle / "meta.json")
    assert [len(graph["op_list"]) for graph in graphs.values()] == [2, 127]
    (tmp_path / "main.json").write_text(json.dumps(list(graphs.values())[1]))
    assert ", 0 in ops" in npuvae("diff", reference, tmp_path / "main.json", status=1).stdout


def test_amds_own_file_compiles(tmp_path):
    reference = shared("reference/sd_vae_decoder.meta.json")
    bundle = compile_model(reference, tmp_path / "bundle", "--random-weights", "--require-npu")
    assert ", 0 in ops" in npuvae("diff", reference, bundle, status=1).stdout
    (graph,) = read_json(bundle / "meta.json").values()
    assert graph["fused_tensors"]["scratch"]["buffer_size"] <= 380e6
