"""Each family against PyTorch: the evaluator exactly, and the back ends as the formats allow."""

import numpy as np
import onnx
import pytest

from harness import BACKENDS, compile_model, decode, read_json, snr
from models import evaluate, op_types
from stored_cases import CASES, Case

# How far a back end's SNR may lie below that of emulation.py, in dB.
MARGIN = 3


def write(case, folder):
    onnx.save(case.model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.npz")))
def test_family(name, tmp_path):
    case = Case.load(name)
    model = write(case, tmp_path)
    np.testing.assert_allclose(evaluate(model, case.input), case.expected, atol=1e-4, strict=True)
    shape = "x".join(map(str, case.input_shape))
    options = ("--input-shape", shape, "--precision", "plain", "--require-npu")
    bundle = compile_model(model, tmp_path / "bundle", *options)
    for backend in BACKENDS:
        actual = decode(bundle, case.input, tmp_path, "--backend", backend)
        assert snr(case.expected, actual) > case.emulated_snr - MARGIN, backend


def test_a_picture_has_one_convolution_for_each_of_the_model(tmp_path):
    """One of them holds the attention's three projections, which are no convolutions here."""
    case = Case.load("qwen_image_decoder")
    bundle = compile_model(write(case, tmp_path), tmp_path / "bundle", "--size", "32x16")
    assert read_json(bundle / "manifest.json")["outputs"][0]["shape"] == [1, 3, 1, 16, 32]
    nodes = [node.op_type for node in case.model.graph.node]
    ops = op_types(bundle)
    assert ops.count("IConv") + ops.count("Conv1x1") == nodes.count("Conv") - 1


def test_the_size_counts_the_pixels_of_patches(tmp_path):
    model = write(Case.load("ltx_decoder"), tmp_path)
    manifest = read_json(compile_model(model, tmp_path / "b", "--size", "12x8") / "manifest.json")
    assert manifest["inputs"][0]["shape"] == [1, 8, 2, 2, 3]
    assert manifest["outputs"][0]["shape"] == [1, 3, 3, 8, 12]
