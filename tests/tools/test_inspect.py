"""inspect and run --trace."""

import html
import json
import re
import shutil
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import onnx
import pytest

from harness import (
    ROOT,
    SAMPLE_MODEL,
    compile_model,
    decode,
    noise,
    npuvae,
    read_json,
    write_tiny_model,
)

SMALL_EXPORTS = sorted(
    path
    for path in (ROOT / "tests/frontend/exports").glob("*.onnx")
    if path.stem not in ("full_size_graph", "sd_encoder")
)
TIMES = ["modelled_ms", "modelled_ms_slow_matrix", "pessimistic_ms"]


def inspect(bundle):
    return json.loads(npuvae("inspect", bundle, "--format", "json").stdout)


def nodes_of(layer):
    entries = layer["Metadata"].split("\x1f") if layer["Metadata"] else []
    assert all(entry.startswith("[ONNX Layer: ") and entry.endswith("]") for entry in entries)
    return [entry.removeprefix("[ONNX Layer: ")[:-1] for entry in entries]


def nodes_on_activations(path):
    """The names of the nodes that the latent's values flow through, on their way to the output."""
    graph = onnx.load(path).graph
    nodes = [node for node in graph.node if node.op_type not in ("Shape", "Size")]
    from_input, to_output = {graph.input[0].name}, {graph.output[0].name}
    for node in nodes:
        if from_input & set(node.input):
            from_input.update(node.output)
    for node in reversed(nodes):
        if to_output & set(node.output):
            to_output.update(node.input)
    return {
        node.name or node.output[0] for node in nodes if from_input & to_output & set(node.output)
    }


@pytest.fixture(scope="module", params=["full", "none"])
def bundle(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param) / "bundle"
    return compile_model(SAMPLE_MODEL, folder, "--fusion", request.param)


@pytest.fixture(scope="module")
def report(bundle):
    return inspect(bundle)


def test_every_node_is_traced_to_a_layer_and_its_tiling(report):
    traced = {node for layer in report["Layers"] for node in nodes_of(layer)}
    assert nodes_on_activations(SAMPLE_MODEL) - traced == set()
    assert all(layer["TacticName"] for layer in report["Layers"])


@pytest.mark.parametrize("model", SMALL_EXPORTS, ids=lambda path: path.stem)
def test_every_node_of_every_export_is_traced(model, tmp_path):
    is_dynamic = not onnx.load(model).graph.input[0].type.tensor_type.shape.dim[2].dim_value
    size = ["--size", "16x24"] if is_dynamic else []
    report = inspect(compile_model(model, tmp_path / "bundle", *size))
    traced = {node for layer in report["Layers"] for node in nodes_of(layer)}
    assert nodes_on_activations(model) - traced == set()


def chain_bytes(descriptors, first):
    """A shim descriptor has its length in word 0, and in word 7 whether and where it goes on."""
    length, *_, link = descriptors[first]
    goes_on, following = link >> 26 & 1, link >> 27 & 15
    return 4 * length + (chain_bytes(descriptors, following) if goes_on else 0)


def test_dram_bytes_are_those_of_the_shims_tasks(bundle, report):
    """Counted from the register values in the listing, without the cycle model."""
    descriptors, moved = defaultdict(dict), defaultdict(int)
    writes = r"write 0x\w+ (.*)  ; shim \((\d),0\) (descriptor|MM2S|S2MM) (\d+)(?: queue)?$"
    listing = npuvae("disassemble", bundle).stdout
    for values, column, target, number in re.findall(writes, listing, re.MULTILINE):
        words = [int(value, 16) for value in values.split()]
        if target == "descriptor":
            descriptors[column][int(number)] = words
        else:
            first, runs = words[0] & 15, (words[0] >> 16 & 255) + 1
            moved[target] += runs * chain_bytes(descriptors[column], first)
    summary = report["Summary"]
    assert moved == {"MM2S": summary["dram_bytes_read"], "S2MM": summary["dram_bytes_written"]}


def test_layers_form_a_graph_from_the_input_to_the_output(report):
    names = [layer["Name"] for layer in report["Layers"]]
    assert len(set(names)) == len(names)
    first, last = report["Bindings"]
    written = {first}
    for layer in report["Layers"]:
        for tensor in layer["Inputs"] + layer["Outputs"]:
            assert set(tensor) == {"Name", "Dimensions", "Format/Datatype"}
        inputs = {tensor["Name"] for tensor in layer["Inputs"]}
        assert {name for name in inputs if not name.endswith(":constant")} <= written
        written.update(tensor["Name"] for tensor in layer["Outputs"])
    assert last in written


def test_the_summary_is_the_sum_of_the_layers(bundle, report):
    summary = report["Summary"]
    for key in [*TIMES, "dram_bytes", "macs", "executed_macs"]:
        assert sum(layer[key] for layer in report["Layers"]) == pytest.approx(summary[key])
    streams = (bundle / "insts").iterdir()
    assert summary["instruction_bytes"] == sum(path.stat().st_size for path in streams)


def test_multiply_adds_are_those_of_the_model(tiny_bundle):
    assert inspect(tiny_bundle)["Summary"]["macs"] == (10 * 14) * (3 * 3) * 4 * 3


def test_no_layer_beats_the_reported_limits(report):
    for layer in report["Layers"]:
        seconds = layer["modelled_ms"] / 1e3
        assert 2 * layer["executed_macs"] / seconds <= 24.6e12
        assert 2 * layer["executed_macs"] / (layer["modelled_ms_slow_matrix"] / 1e3) <= 17.6e12
        assert max(layer["dram_bytes_read"], layer["dram_bytes_written"]) / seconds <= 57e9
        assert layer["dram_bytes"] / seconds <= 76e9


def test_each_assumption_that_is_given_up_costs_time(report):
    modelled, slow_matrix, pessimistic = (report["Summary"][key] for key in TIMES)
    assert modelled < slow_matrix < pessimistic


@pytest.mark.parametrize("form", ["text", "html"])
def test_people_are_shown_the_range(bundle, report, form):
    shown = npuvae("inspect", bundle, "--format", form).stdout
    summary = report["Summary"]
    assert f"{summary['modelled_ms']:.1f} ms; pessimistic, {summary['pessimistic_ms']:.1f}" in shown
    assert all(f"{layer['pessimistic_ms']:.3f}" in shown for layer in report["Layers"])


def test_fusion_leaves_the_op_list_and_saves_traffic(sample_bundle, tmp_path):
    unfused = compile_model(SAMPLE_MODEL, tmp_path / "unfused", "--fusion", "none")
    assert (unfused / "meta.json").read_bytes() == (sample_bundle / "meta.json").read_bytes()
    moved = [inspect(each)["Summary"]["dram_bytes"] for each in (sample_bundle, unfused)]
    assert moved[0] < moved[1] / 2


def test_the_sample_covers_each_way_of_keeping_data_on_chip(sample_bundle):
    """Its picture is held to ONNX Runtime's, so these are known to compute the right thing."""
    tactics = " ".join(layer["TacticName"] for layer in inspect(sample_bundle)["Layers"])
    assert all(way in tactics for way in ["staged", "resident", "weights kept"])


def test_a_bundle_for_the_cpu_alone_lists_its_ops_and_the_reason(tmp_path):
    model = write_tiny_model(tmp_path / "wide.onnx", shape=(1, 4, 1, 70_000))
    report = inspect(compile_model(model, tmp_path / "bundle"))
    assert report["Summary"]["modelled_ms"] is None
    assert report["Summary"]["pessimistic_ms"] is None
    assert "'the activation': a row of its tensors" in report["Summary"]["why_no_device"]
    assert {layer["TacticName"] for layer in report["Layers"]} == {"cpu"}


def test_names_stay_text(tiny_model, tmp_path):
    model = onnx.load(tiny_model)
    model.graph.node[0].name = '<script>"\x1b[2J'
    onnx.save(model, tiny_model)
    bundle = compile_model(tiny_model, tmp_path / "bundle")
    page = npuvae("inspect", bundle, "--format", "html").stdout
    assert "<script>" in html.unescape(page) and "<script>" not in page
    table = npuvae("inspect", bundle).stdout
    assert "<script>" in table and "\x1b" not in table


def test_the_trace_has_the_layers_in_a_row_and_no_overlaps(tiny_bundle, tiny_latent, tmp_path):
    trace = tmp_path / "trace.json"
    npuvae("run", tiny_bundle, "--input", tiny_latent, "-o", tmp_path / "o.npy", "--trace", trace)
    tracks = defaultdict(list)
    for event in read_json(trace)["traceEvents"]:
        if event["ph"] == "X":
            tracks[event["pid"], event["tid"]].append(event)
    layers = inspect(tiny_bundle)["Layers"]
    assert [event["name"] for event in tracks[0, 0]] == [layer["Name"] for layer in layers]
    assert [event["dur"] / 1e3 for event in tracks[0, 0]] == pytest.approx(
        [layer["modelled_ms"] for layer in layers], abs=1e-5
    )
    assert len(tracks) > 4
    for events in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(events))


@pytest.fixture(scope="module")
def stable_diffusion(tmp_path_factory):
    """The full-size graph with zero weights, which no count or modelled time depends on."""
    folder = tmp_path_factory.mktemp("sd")
    model = Path(shutil.copy(ROOT / "tests/frontend/exports/full_size_graph.onnx", folder))
    with model.with_suffix(".onnx.data").open("wb") as weights:
        weights.truncate(200_000_000)
    return lambda size: compile_model(model, folder / "bundle", "--size", size)


def test_stable_diffusion_keeps_to_its_budgets(stable_diffusion):
    summary = inspect(stable_diffusion("512x512"))["Summary"]
    assert summary["dram_bytes"] <= 4e9
    assert summary["modelled_ms"] <= 160
    assert summary["scratch_bytes"] <= 300e6
    assert summary["instruction_bytes"] <= 16e6


@pytest.mark.parametrize("size", ["3840x2160", "8168x1016", "64x129592"])
def test_stable_diffusion_has_a_plan_at_eight_megapixels_in_any_shape(stable_diffusion, size):
    bundle = stable_diffusion(size)
    device = read_json(bundle / "manifest.json")["device"]
    assert 2**32 < device["scratch_bytes"] < 10e9
    assert len(device["bindings"]) == len(device["kernel_sets"])
    assert sum(stream.stat().st_size for stream in (bundle / "insts").iterdir()) < 2**26


def test_the_narrow_first_and_last_layers_use_every_core(stable_diffusion, tmp_path):
    bundle, trace = stable_diffusion("512x512"), tmp_path / "trace.json"
    decode(bundle, noise(1, 4, 64, 64), tmp_path, "--trace", trace)
    events = [event for event in read_json(trace)["traceEvents"] if event["ph"] == "X"]
    for name in ["conv_in", "mid_block/resnets.0/conv1", "conv_out"]:
        # A job that splits the input may come first.
        *_, layer = [event for event in events if event["name"].startswith(f"/decoder/{name}/Conv")]
        cores = {
            (event["pid"], event["tid"])
            for event in events
            if event["name"] == "matrix" and 0 <= event["ts"] - layer["ts"] < layer["dur"]
        }
        assert len(cores) == 32
