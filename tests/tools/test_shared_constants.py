"""Equal weights of several layers are stored once, and mean what they did apart."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import BACKENDS, compile_model, decode, noise, npuvae, onnx_runtime, read_json, snr

SHAPE = (1, 32, 8, 8)
LATENT = noise(*SHAPE)
# Plain, folded with an upsampling, unfolded in two ways that give one shape, and 1x1.
STEP = """
  a{n} = Conv<pads=[1,1,1,1]>(x{n}, square{n}, bias)
  b{n} = Resize(a{n}, "", twice)
  c{n} = Conv<pads=[1,1,1,1]>(b{n}, square{n}, bias)
  d{n} = Conv<pads=[2,2,2,2], strides=[2,2], dilations=[2,2]>(c{n}, square{n})
  e{n} = Conv<pads=[2,2,2,2], dilations=[2,2]>(d{n}, square{n})
  f{n} = Conv(e{n}, point{n})
  x{next} = Add(x{n}, f{n})
"""


def write_unrolled(path, steps, seed=1):
    """Each step has its own copy of the weights, under its own name."""
    body = "".join(STEP.format(n=n, next=n + 1) for n in range(steps))
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 17]>'
        f"model (float{list(SHAPE)} x0) => (float[] x{steps}) {{ {body} }}"
    )
    constants = {"bias": noise(32), "twice": np.array([1, 1, 2, 2], np.float32)}
    for n in range(steps):
        constants[f"square{n}"] = noise(32, 32, 3, 3) / 17
        constants[f"point{n}"] = noise(32, 32, 1, 1, seed=seed if n == 1 else 1) / 6
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unrolled")
    for name, *options in [("two", 2), ("four", 4), ("changed", 4, 2)]:
        model = write_unrolled(folder / f"{name}.onnx", *options)
        compile_model(model, folder / name, "--precision=plain", "--require-npu")
    return folder


def test_more_steps_store_no_more_weights(folder):
    for file in ("meta.bin", "weights.bin"):
        assert (folder / "four" / file).stat().st_size == (folder / "two" / file).stat().st_size
    # 9 bytes for 8 weights of each of the two kernels, and three biases.
    assert (folder / "four/meta.bin").stat().st_size == 32 * 32 * (9 + 1) * 9 // 8 + 3 * 32 * 4
    summary = json.loads(npuvae("inspect", folder / "four", "--format=json").stdout)["Summary"]
    assert summary["weight_bytes"] == (folder / "four/weights.bin").stat().st_size


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_layer_still_has_its_own_meaning(backend, folder, tmp_path):
    actual = decode(folder / "changed", LATENT, tmp_path, "--backend", backend)
    assert snr(onnx_runtime(folder / "changed.onnx", LATENT), actual) > 28


def test_the_op_list_keeps_them_shared_and_diff_names_the_layer_that_leaves(folder, tmp_path):
    renewed = compile_model(folder / "four/meta.json", tmp_path / "renewed")
    assert (
        read_json(renewed / "manifest.json")["files"]["weights.bin"]
        == read_json(folder / "four/manifest.json")["files"]["weights.bin"]
    )
    report = npuvae("diff", folder / "four", folder / "changed", "--format=json", status=1).stdout
    ops = [each for each in json.loads(report)["differences"] if each["subject"] == "op"]
    assert [(each["kind"], each["type"]) for each in ops] == [("changed", "Conv1x1_noqdq")]
