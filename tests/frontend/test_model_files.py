"""How a model is stored must not change the result, and damage must be named."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import compile_model, error_of, noise
from models import write_model

# Every floating-point type holds these exactly.
WEIGHTS = np.round(noise(8, 8, 3, 3) * 16) / 16


@pytest.fixture
def model(tmp_path):
    return onnx.load(write_model(tmp_path / "plain", "y = Conv<pads=[1,1,1,1]>(x, w)", w=WEIGHTS))


def saved(model, folder, **options):
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


def saved_with_data(model, folder):
    return saved(model, folder, save_as_external_data=True, location="données.bin")


def assert_compiles_as_plain(path, folder):
    plain = compile_model(folder / "plain/model.onnx", folder / "a")
    other = compile_model(path, folder / "b")
    assert (other / "meta.bin").read_bytes() == (plain / "meta.bin").read_bytes()


def refusal(path):
    return error_of("compile-model", path, "-o", path.parent / "bundle")


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("name", ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE"])
def test_element_types(model, name, raw, tmp_path):
    element = getattr(TensorProto, name)
    weights = WEIGHTS.astype(helper.tensor_dtype_to_np_dtype(element))
    tensor = helper.make_tensor("w", element, weights.shape, weights, raw=raw)
    assert tensor.HasField("raw_data") == raw
    model.graph.initializer[0].CopyFrom(tensor)
    assert_compiles_as_plain(saved(model, tmp_path), tmp_path)


def test_weights_also_listed_as_inputs(model, tmp_path):
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, WEIGHTS.shape))
    assert_compiles_as_plain(saved(model, tmp_path), tmp_path)


def test_external_data(model, tmp_path):
    assert_compiles_as_plain(saved_with_data(model, tmp_path / "external"), tmp_path)


def test_external_data_in_a_hugging_face_cache(model, tmp_path):
    saved_with_data(model, tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for index, name in enumerate(["model.onnx", "données.bin"]):
        (tmp_path / "blobs" / name).rename(tmp_path / f"blobs/{index}")
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{index}")
    assert_compiles_as_plain(tmp_path / "snapshot/model.onnx", tmp_path)


@pytest.mark.parametrize("location", ["../model-data", "{folder}/model-data", "link"])
def test_external_data_outside_the_folder(model, location, tmp_path):
    path = saved_with_data(model, tmp_path / "model")
    (tmp_path / "model/données.bin").rename(tmp_path / "model-data")
    (tmp_path / "model/link").symlink_to("../model-data")
    model.graph.initializer[0].external_data[0].value = location.format(folder=tmp_path)
    path.write_bytes(model.SerializeToString())
    assert "lies outside the model's folder" in refusal(path)


def test_external_data_missing_or_cut_short(model, tmp_path):
    path = saved_with_data(model, tmp_path)
    (tmp_path / "données.bin").write_bytes(bytes(100))
    assert "takes 2304 bytes at offset 0 of données.bin, which has only 100" in refusal(path)
    (tmp_path / "données.bin").unlink()
    assert "données.bin: No such file or directory" in refusal(path)


def test_weights_that_do_not_fill_their_shape(model, tmp_path):
    model.graph.initializer[0].dims[0] = 9
    error = refusal(saved(model, tmp_path))
    assert "tensor 'w': shape [9, 8, 3, 3] takes 2592 bytes, but it has 2304" in error


def test_quantised_weights(model, tmp_path):
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(WEIGHTS.astype(np.int8), "w"))
    assert "'y': Conv: element type INT8 is not supported" in refusal(saved(model, tmp_path))


def test_a_file_cut_short(model, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString()[:1000])
    assert "is not an ONNX model, or is cut short (1000 bytes)" in refusal(tmp_path / "model.onnx")


def test_an_input_of_integers(model, tmp_path):
    model.graph.input.append(helper.make_tensor_value_info("time", TensorProto.INT64, [1]))
    assert "input 'time' does not hold floating-point numbers" in refusal(saved(model, tmp_path))
