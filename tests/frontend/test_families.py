"""Each family of decoders, at awkward sizes and values, on every back end."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import BACKENDS, compile_model, decode, noise, onnx_runtime, snr
from models import DECODER_SNR, EXPORTS, SD, write_model


def snr_on(backend, model, latent, folder, expected=None):
    shape = "x".join(map(str, latent.shape))
    bundle = compile_model(model, folder / "bundle", "--input-shape", shape)
    expected = onnx_runtime(model, latent) if expected is None else expected
    return snr(expected, decode(bundle, latent, folder, "--backend", backend))


def change_weights(model, suffixes, change):
    for tensor in model.graph.initializer:
        if tensor.name.endswith(suffixes):
            values = change(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("batch", "height", "width"), [(1, 1, 1), (3, 3, 5), (1, 9, 2)])
@pytest.mark.parametrize(("name", "channels"), [(SD.stem, 4), ("flux", 16), ("taesd", 4)])
def test_any_size_and_batch(name, channels, batch, height, width, backend, tmp_path):
    """These decoders have 6, 10 and 12 channels."""
    latent = noise(batch, channels, height, width)
    assert snr_on(backend, EXPORTS / f"{name}.onnx", latent, tmp_path) > DECODER_SNR


@pytest.mark.parametrize("backend", BACKENDS)
def test_32_latent_channels(backend, tmp_path):
    model = onnx.load(EXPORTS / "flux.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 32
    change_weights(model, "conv_in.weight", lambda _: noise(12, 32, 3, 3) / 32)
    onnx.save(model, tmp_path / "model.onnx")
    assert snr_on(backend, tmp_path / "model.onnx", noise(1, 32, 3, 5), tmp_path) > DECODER_SNR


@pytest.mark.parametrize("backend", BACKENDS)
def test_activations_past_the_range_of_fp16(backend, tmp_path):
    """As in SDXL, the residual stream is huge and each group norm brings it back."""
    model = onnx.load(SD)
    writers = ("conv_in.weight", "conv_in.bias", "conv2.weight", "conv2.bias")
    change_weights(model, writers, lambda values: values * 1e6)
    onnx.save(model, tmp_path / "model.onnx")
    latent = noise(1, 4, 5, 7)
    assert snr_on(backend, tmp_path / "model.onnx", latent, tmp_path) > DECODER_SNR

    resize = next(node for node in model.graph.node if node.op_type == "Resize")
    model.graph.output[0].CopyFrom(onnx.ValueInfoProto(name=resize.output[0]))
    assert np.abs(onnx_runtime(model.SerializeToString(), latent)).mean() > np.finfo("f2").max


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("step", [1, -(2.0**20)])
def test_group_norm_with_a_mean_far_from_zero(step, backend, tmp_path):
    """BF16 holds these inputs exactly. Their mean is a thousand times their deviation."""
    shape = (1, 12, 40, 50)
    latent = np.float32(step) * (250 + (noise(*shape) > 1.5)).astype(np.float32)
    groups = latent.astype(np.float64).reshape(3, -1)
    deviations = groups - groups.mean(1, keepdims=True)
    expected = deviations / np.sqrt(groups.var(1, keepdims=True) + 1e-5)
    body = "y = GroupNormalization<num_groups=3>(x, ones, zeros)"
    model = write_model(tmp_path, body, shape, 21, ones=np.ones(12), zeros=np.zeros(12))
    # Rounding the result to BF16 may cost 2^-8.
    assert snr_on(backend, model, latent, tmp_path, expected.reshape(shape)) > 48
