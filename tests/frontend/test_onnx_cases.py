"""ONNX's own op tests, from Debian's libonnx-testdata, on the importer and the fp32 evaluator.

Each case runs twice: with every input a constant, and with the first as the model's input.
It must give ONNX's result, unless REFUSED pins the reason why it does not run.
"""

import re
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import ROOT
from models import RefusedError, evaluate

CASES = Path("/usr/share/libonnx-testdata/data/node")
IMPORTED_OPS = {
    name
    for source in (ROOT / "compiler/import/onnx").glob("*_ops.cpp")
    for name in re.findall(r'importers\["(\w+)"\]', source.read_text())
} | set(re.findall(r'_noqdq", "(\w+)",', (ROOT / "ops/pointwise.h").read_text()))

# Patterns of "case/mode". The first that matches counts, and None exempts a case.
REFUSED = {
    "*int8*": "element type U?INT8 is not supported",
    "*int16*": "element type U?INT16 is not supported",
    "*uint*": "element type UINT(32|64) is not supported",
    "*STRING*": "element type STRING is not supported",
    "convtranspose_3d/*": "only one or two axes can be convolved",
    "gathernd_*batch_dim1/*": "batch_dims must be 0",
    "gathernd_*": "its indices must form a grid",
    "resize_*cubic*": "mode must be 'nearest' or 'linear'",
    "resize_*_linear_align_corners/*": "must have half-pixel or asymmetric coordinates",
    "resize_tf_crop_and_resize/*": "must have half-pixel or asymmetric coordinates",
    "resize_downsample_*_linear*": "must enlarge by a whole factor",
    "arg*_select_last_index/*": "select_last_index must be 0",
    "batchnorm_*_training_mode/*": "training_mode must be 0",
    "einsum_batch_diagonal/*": "must name each of 3 axes once",
    "einsum_sum/*": "must not sum an axis that only one input has",
    "quantizelinear_axis/activation": "one positive scale and one zero point",
    "reshape_allowzero_reordered/activation": "must have positive extents",
    "split_zero_size_splits/activation": "must have positive extents",
    "reshape_allowzero_reordered/*": "with no elements",
    "split_zero_size_splits/*": "with no elements",
    "constantofshape_int_shape_zero/*": "with no elements",
    "slice_start_out_of_bounds/*": "with no elements",
    "floor*/activation": "on constants and shapes, but not on activations",
    "mod_*/activation": "on constants and shapes, but not on activations",
    "range_*/activation": "on constants and shapes, but not on activations",
    "pow_bcast_scalar/*": None,
    "pow*/activation": "must be one number|must be a floating-point constant",
    "reduce_sum_*noop_*": "noop_with_empty_axes must be 0",
    "reduce_sum_negative_axes_keepdims_random/*": "noop_with_empty_axes must be 0",
    "layer_normalization_*_expanded/*": None,
    "layer_normalization_*": "output 1 .'Mean'. is not supported",
}


def load_tensor(path, declared):
    """The files hold bfloat16 as uint16, so the type is taken from the model."""
    tensor = onnx.load_tensor(path)
    tensor.name, tensor.data_type = declared.name, declared.type.tensor_type.elem_type
    return tensor


def find_cases():
    for folder in sorted(CASES.glob("test_*")):
        graph = onnx.load(folder / "model.onnx").graph
        has_tensors = all(value.type.HasField("tensor_type") for value in graph.input)
        if has_tensors and {node.op_type for node in graph.node} <= IMPORTED_OPS:
            name = folder.name.removeprefix("test_")
            yield f"{name}/constant"
            if graph.input and graph.input[0].type.tensor_type.elem_type == TensorProto.FLOAT:
                yield f"{name}/activation"


def as_decoder(folder, mode, output):
    """The case with one input and one float output, and the value of that input."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    model.opset_import[0].version = max(model.opset_import[0].version, 13)
    for index, value in enumerate(graph.input):
        graph.initializer.append(load_tensor(folder / f"test_data_set_0/input_{index}.pb", value))
    if mode == "activation":
        latent = numpy_helper.to_array(graph.initializer.pop(-len(graph.input)))
    else:
        latent = np.zeros((), np.float32)
        graph.input.append(helper.make_tensor_value_info("unread", TensorProto.FLOAT, []))
    graph.node.append(
        helper.make_node("Cast", [graph.output[output].name], ["as float"], to=TensorProto.FLOAT)
    )
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("as float", TensorProto.FLOAT, None))
    return model, latent


CASE_NAMES = list(find_cases())


def test_the_cases_are_installed():
    assert {"Conv", "Resize", "Slice"} <= IMPORTED_OPS
    assert len(CASE_NAMES) > 300


@pytest.mark.parametrize("case", CASE_NAMES)
def test_case(case, tmp_path):
    name, mode = case.split("/")
    folder = CASES / f"test_{name}"
    reason = next((reason for pattern, reason in REFUSED.items() if fnmatch(case, pattern)), None)

    def run():
        for index, value in enumerate(onnx.load(folder / "model.onnx").graph.output):
            model, latent = as_decoder(folder, mode, index)
            onnx.save(model, tmp_path / "model.onnx")
            actual = evaluate(tmp_path / "model.onnx", latent)
            tensor = load_tensor(folder / f"test_data_set_0/output_{index}.pb", value)
            expected = numpy_helper.to_array(tensor).astype(np.float32)
            # ONNX's own tolerance, but for a cast to bfloat16, which the importer leaves in fp32.
            rtol = 2**-7 if tensor.data_type == TensorProto.BFLOAT16 else 1e-3
            np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-6, strict=True)

    if reason:
        with pytest.raises(RefusedError, match=reason):
            run()
    else:
        run()
