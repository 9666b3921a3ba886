"""`npuvae run` on clips: streaming through a bundle's state, and the files that it writes."""

import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

from harness import (
    BACKENDS,
    NPUVAE,
    compile_model,
    error_of,
    heed_signals,
    noise,
    npuvae,
    onnx_runtime,
    snr,
)

FRAME = "1,3,6,10"
WEIGHTS = noise(3, 3, 3, 3, 3, seed=1) / 12
WHOLE = """(float[1,3,T,6,10] x) => (float[] y) { y = Conv<pads=[2,1,1,0,1,1]>(x, w) }"""
# The same causal convolution for one frame, with the two before it as state.
STEP = f"""(float[{FRAME}] x, float[{FRAME}] older, float[{FRAME}] newer)
    => (float[] y, float[] older_next, float[] newer_next) {{
  a = Conv<pads=[1,1,1,1]>(older, w0)
  b = Conv<pads=[1,1,1,1]>(newer, w1)
  c = Conv<pads=[1,1,1,1]>(x, w2)
  ab = Add(a, b)
  y = Add(ab, c)
  older_next = Identity(newer)
  newer_next = Identity(x)
}}"""
STATE = ["--state", "older=older_next", "--state", "newer=newer_next"]
THREE_FRAMES = """(float[1,3,3,6,10] x, float[1,3,2,6,10] past) => (float[] y, float[] present) {
  frames = Concat<axis=2>(past, x)
  y = Conv<pads=[0,1,1,0,1,1]>(frames, w)
  present = Slice(frames, three, five, two)
}"""
PAST = ["--state", "past=present"]


def save_model(path, text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> model {text}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    folder = tmp_path_factory.mktemp("step")
    taps = {f"w{tap}": WEIGHTS[:, :, tap] for tap in range(3)}
    return compile_model(save_model(folder / "step.onnx", STEP, **taps), folder / "bundle", *STATE)


@pytest.fixture
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clip.npy", noise(1, 3, 7, 6, 10))
    return np.load("clip.npy")


def in_one_piece(clip):
    return onnx_runtime(save_model("whole.onnx", WHOLE, w=WEIGHTS), clip)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_stream_equals_the_clip_in_one_piece(backend, step, clip):
    npuvae("run", step, "--input", "clip.npy", "-o", "out.npy", "--backend", backend, "--repeat", 2)
    assert snr(in_one_piece(clip), np.load("out.npy")) > 35


def test_steps_of_several_frames_and_a_clip_without_state(clip):
    whole = save_model("whole.onnx", WHOLE, w=WEIGHTS)
    cuts = {name: np.array([at]) for name, at in [("two", 2), ("three", 3), ("five", 5)]}
    steps = compile_model(save_model("steps.onnx", THREE_FRAMES, w=WEIGHTS, **cuts), "steps", *PAST)
    refusal = error_of("run", steps, "--input", "clip.npy", "-o", "out.npy")
    assert "has 7 frames, and the bundle takes 3 at a time" in refusal

    np.save("six.npy", clip[0, :, :6])
    npuvae("run", steps, "--input", "six.npy", "-o", "out.npy")
    assert snr(in_one_piece(clip[:, :, :6]), np.load("out.npy")) > 35

    bundle = compile_model(whole, "whole", "--input-shape", "1x3x7x6x10")
    npuvae("run", bundle, "--input", "clip.npy", "-o", "out.png")
    written = np.stack([Image.open(f"out_{frame}.png") for frame in range(7)])
    expected = np.clip(127.5 * in_one_piece(clip)[0] + 127.5, 0, 255)
    np.testing.assert_allclose(written.transpose(3, 0, 1, 2), expected, atol=5)


def test_pictures_in_and_out_and_y4m_on_standard_output(step, clip):
    levels = np.clip(64 * clip[0] + 128, 0, 255).astype(np.uint8)
    for frame in range(7):
        Image.fromarray(levels[:, frame].transpose(1, 2, 0)).save(f"in_{frame + 1:03}.png")
    expected = np.clip(127.5 * in_one_piece(levels[None] / np.float32(127.5) - 1) + 127.5, 0, 255)

    npuvae("run", step, "--input", "in_%03d.png", "-o", "out_%04d.png")
    written = np.stack([Image.open(f"out_{frame:04}.png") for frame in range(7)])
    np.testing.assert_allclose(written.transpose(3, 0, 1, 2), expected[0], atol=3)

    command = [NPUVAE, "run", step, "--input", "in_%03d.png", "-o", "-", "--fps", "30000/1001"]
    header, frames = subprocess.run(command, capture_output=True, check=True).stdout.split(b"\n", 1)
    assert header.split()[:4] == [b"YUV4MPEG2", b"W10", b"H6", b"F30000:1001"]
    luma = np.frombuffer(frames, np.uint8).reshape(7, -1)[:, len("FRAME\n") :][:, :60]
    grey = written.reshape(7, 60, 3) @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(luma, 16 + grey * 219 / 255, atol=1)


def test_a_clip_that_fails_half_way_leaves_nothing(step, clip, tmp_path):
    clip[0, 0, 5] = np.nan
    np.save("clip.npy", clip)
    for output in ("out.npy", "out_%d.png", "out.y4m"):
        assert "must be finite" in error_of("run", step, "--input", "clip.npy", "-o", output)
    assert [path.name for path in tmp_path.iterdir()] == ["clip.npy"]


@pytest.mark.usefixtures("clip")
def test_ctrl_c_ends_a_long_clip_and_leaves_nothing(step, tmp_path):
    np.save("clip.npy", np.zeros((1, 3, 20_000, 6, 10), np.float16))
    command = [NPUVAE, "run", step, "--input", "clip.npy", "-o", "out.y4m", "--backend", "sim"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=heed_signals) as process:
        while process.poll() is None and not list(tmp_path.glob("out.y4m.partial-*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == -signal.SIGINT
    assert [path.name for path in tmp_path.iterdir()] == ["clip.npy"]
