"""Named inputs and outputs, and state, through the package."""

import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import npuvae
from harness import BACKENDS, noise, snr

# The state is read transposed, so its input and its output are stored in different orders.
MODEL = """
<ir_version: 10, opset_import: ["": 17]>
model (float[n,4] x, uint8[n,4] mask, float[4,n] past)
    => (float[n,4] y, uint8[n,4] z, float[4,n] present) {
    m = Constant<value = float[4,4] {0,1,0,0, 0,0,1,0, 0,0,0,1, 1,0,0,0}>()
    turned = Transpose(past)
    mixed = MatMul(turned, m)
    y = Add(mixed, x)
    z = Identity(mask)
    shape = Shape(past)
    present = Reshape(y, shape)
}
"""
INPUTS = {"x": noise(6, 4), "mask": np.arange(232, 256, dtype=np.uint8).reshape(6, 4)}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    return npuvae.compile(
        folder / "model.onnx",
        folder / "bundle",
        input_shape={"x": (6, 4)},
        state={"past": "present"},
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_calls_follow_onnx_runtime_until_a_reset(bundle, backend):
    session = onnxruntime.InferenceSession(bundle.parent / "model.onnx")
    decoder = npuvae.Decoder(bundle, backend=backend)
    cancel = threading.Event()
    cancel.set()
    for _ in range(2):
        past = np.zeros((4, 6), np.float32)
        for _ in range(3):
            y, z, past = session.run(None, {**INPUTS, "past": past})
            with pytest.raises(npuvae.CancelledError):
                decoder.decode_named(INPUTS, cancel=cancel)
            results = decoder.decode_named(INPUTS)
            assert snr(y, results["y"]) > 30
            np.testing.assert_array_equal(results["z"], z, strict=True)
        decoder.reset_state()


def test_describes_its_ports_and_fills_given_arrays(bundle):
    decoder = npuvae.Decoder(bundle)
    assert list(decoder.inputs) == ["x", "mask"]
    assert decoder.outputs == {
        "y": npuvae.TensorInfo((6, 4), "other"),
        "z": npuvae.TensorInfo((6, 4), "other", "uint8"),
    }
    z = np.zeros((6, 4), np.uint8)
    assert decoder.decode_named(INPUTS, out={"z": z})["z"] is z
    np.testing.assert_array_equal(z, INPUTS["mask"])


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"x": INPUTS["x"]}, "the input 'mask' is missing"),
        ({**INPUTS, "past": noise(4, 6)}, "there is no input 'past'"),
        ({**INPUTS, "mask": noise(6, 4)}, "the input 'mask' holds float32, not uint8"),
        ({**INPUTS, "x": noise(4, 6)}, "the input 'x' has the shape"),
    ],
)
def test_refuses_other_inputs(bundle, inputs, reason):
    with pytest.raises(npuvae.InvalidArgumentError, match=reason):
        npuvae.Decoder(bundle).decode_named(inputs)


def test_decode_is_for_one_of_each(bundle):
    with pytest.raises(npuvae.InvalidArgumentError, match="use decode_named"):
        npuvae.Decoder(bundle).decode(INPUTS["x"])


def test_warns_of_a_nan_that_uint8_shows_as_zero(tmp_path):
    text = """<ir_version: 10, opset_import: ["": 17]> model (float[6,4] x) => (uint8[6,4] y) {
        square = Mul(x, x) difference = Sub(square, square) y = Cast<to=2>(difference) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    decoder = npuvae.Decoder(npuvae.compile(tmp_path / "model.onnx", tmp_path / "bundle"))
    x = noise(6, 4)
    x[2, :3] = 1e30
    with pytest.warns(RuntimeWarning, match="^3 values of the result are NaN"):
        assert not decoder.decode_named({"x": x})["y"].any()
