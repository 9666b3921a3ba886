"""Holds `cpu`, `sim` and unfused `sim` to ONNX Runtime on seeded random graphs.

NPUVAE_GRAPH_SEEDS=FIRST:END runs other seeds than the usual few.
"""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import compile_model, decode, onnx_runtime
from models import evaluate
from random_graphs import RandomGraph

SEEDS = range(*map(int, os.environ.get("NPUVAE_GRAPH_SEEDS", "0:24").split(":")))
# The array's curves are within 2 units in the last place, where rounding alone takes half of one.
ERROR_MARGIN = 4
# A block's step is up to 2^-6 of its largest value.
BLOCK_ERROR = 2**-7
SUMMED_AXES = {"Conv": (1, 1), "ConvTranspose": (1, 0), "MatMul": (-1, -2)}


def roughened(model):
    """The model with errors as large as our formats have, to learn how it magnifies them."""
    rough = onnx.ModelProto()
    rough.CopyFrom(model)
    nodes = []

    def add(kind, *inputs, output=None, **attributes):
        output = output or f"rough{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def rounded(name, output=None):
        narrow = add("Cast", name, to=TensorProto.BFLOAT16)
        return add("Cast", narrow, to=TensorProto.FLOAT, output=output)

    def in_blocks(name, axis):
        largest = add("ReduceMax", add("Abs", name), add("Constant", value_ints=[axis]))
        bounds = {"low": -BLOCK_ERROR, "high": BLOCK_ERROR, "seed": float(len(nodes))}
        return add("Add", name, add("Mul", largest, add("RandomUniformLike", name, **bounds)))

    for node in rough.graph.node:
        inputs = [rounded(name) if name == "x" else name for name in node.input]
        for index, axis in enumerate(SUMMED_AXES.get(node.op_type, ())):
            inputs[index] = in_blocks(inputs[index], axis)
        attributes = {field.name: helper.get_attribute_value(field) for field in node.attribute}
        rounded(add(node.op_type, *inputs, **attributes), node.output[0])
    del rough.graph.node[:]
    rough.graph.node.extend(nodes)
    return rough


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path):
    graph, model = RandomGraph(seed), tmp_path / "model.onnx"
    onnx.save(graph.model(), model)
    layers = " ".join(graph.images)
    expected = onnx_runtime(model, graph.input, optimizes=False)

    def error_in(actual):
        assert actual.shape == expected.shape
        return np.linalg.norm(actual - expected)

    rough = onnx_runtime(roughened(graph.model()).SerializeToString(), graph.input, optimizes=False)
    allowed = error_in(rough) + 2**-9 * np.linalg.norm(expected)
    assert error_in(evaluate(model, graph.input)) <= allowed / 100, layers
    precision = ["plain", "standard", "full"][seed % 3]
    for fusion, backends in {"full": ["cpu", "sim"], "none": ["sim"]}.items():
        options = ["--precision", precision, "--fusion", fusion, "--require-npu"]
        bundle = compile_model(model, tmp_path / fusion, *options)
        for backend in backends:
            actual = decode(bundle, graph.input, tmp_path, "--backend", backend)
            assert error_in(actual) <= ERROR_MARGIN * allowed, (fusion, backend, layers)
