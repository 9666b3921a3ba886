"""The common decoders never switch overlays, and `inspect` shows the models that do."""

import json

import onnx
import pytest
from onnx import helper

from harness import ROOT, compile_model, npuvae, read_json

EXPORTS = ROOT / "tests/frontend/exports"
SMALL = ("--size", "32x32")


def kernel_sets_of(bundle):
    return read_json(bundle / "manifest.json")["device"]["kernel_sets"]


@pytest.mark.parametrize("fusion", ["full", "none"])
@pytest.mark.parametrize(
    ("name", "kernel_set"),
    [
        ("sd_dynamo_18", "attention"),
        # This export has no attention, and ends with a Clip.
        ("flux", "gates"),
        ("sd_encoder", "attention"),
        ("taesd", "curves"),
    ],
)
def test_a_common_model_stays_within_one_set(name, kernel_set, fusion, tmp_path):
    bundle = compile_model(EXPORTS / f"{name}.onnx", tmp_path / "b", *SMALL, "--fusion", fusion)
    assert kernel_sets_of(bundle) == [kernel_set]


def test_inspect_shows_the_switches(tmp_path):
    model = onnx.load(EXPORTS / "sd_dynamo_18.onnx")
    (output,) = model.graph.output
    model.graph.node.append(helper.make_node("Tanh", [output.name], ["bounded"]))
    output.name = "bounded"
    onnx.save(model, tmp_path / "model.onnx")
    bundle = compile_model(tmp_path / "model.onnx", tmp_path / "b", *SMALL)

    summary = json.loads(npuvae("inspect", bundle, "--format", "json").stdout)["Summary"]
    assert summary["kernel_sets"] == kernel_sets_of(bundle) == ["attention", "curves"]
    assert summary["overlay_switches"] == 2
    assert min(summary["modelled_run_ms"]) > 3
    assert "attention, then curves: 2 switches for each image" in npuvae("inspect", bundle).stdout
