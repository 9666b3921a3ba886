import io

import numpy as np
import pytest
from PIL import Image

from harness import (
    BACKENDS,
    compile_model,
    decode,
    error_of,
    noise,
    npuvae,
    onnx_runtime,
    read_json,
    snr,
    write_tiny_model,
)

LATENT = noise(1, 4, 5, 7).astype(np.float16).astype(np.float32)


def as_pixels(image, black=-1):
    scaled = (np.clip(image.astype(np.float64), black, 1) - black) / (1 - black)
    return np.floor(255 * scaled + 0.5).transpose(1, 2, 0).squeeze()


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize(("options", "black"), [([], -1), (["--range", "0..1"], 0)])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_png_shows_the_range(tmp_path, tiny_latent, channels, options, black):
    model = write_tiny_model(tmp_path / "model.onnx", channels=channels)
    bundle = compile_model(model, tmp_path / "bundle")
    npuvae("run", bundle, "--input", tiny_latent, "-o", tmp_path / "new/out.PNG", *options)
    expected = as_pixels(decode(bundle, np.load(tiny_latent), tmp_path)[0], black)
    np.testing.assert_array_equal(Image.open(tmp_path / "new/out.PNG"), expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_batch_writes_numbered_pngs(tmp_path, backend):
    latent = noise(2, 4, 5, 7)
    model = write_tiny_model(tmp_path / "model.onnx", latent.shape)
    bundle = compile_model(model, tmp_path / "bundle")
    pictures = decode(bundle, latent, tmp_path, "--backend", backend)
    assert snr(onnx_runtime(model, latent), pictures) > 30
    npuvae("run", bundle, "--input=latent.npy", "-o", "out.png", "--backend", backend, cwd=tmp_path)
    for number, picture in enumerate(pictures):
        np.testing.assert_array_equal(
            Image.open(tmp_path / f"out_{number}.png"), as_pixels(picture)
        )


@pytest.mark.parametrize(
    "contents",
    [
        pytest.param(npy_bytes(LATENT.astype(np.float16)), id="float16"),
        pytest.param(npy_bytes(LATENT.astype(np.float64)), id="float64"),
        pytest.param(npy_bytes(LATENT.astype(">f4")), id="big-endian"),
        pytest.param(npy_bytes(np.asfortranarray(LATENT)), id="fortran"),
        pytest.param(npy_bytes(LATENT[0]), id="no batch axis"),
        pytest.param(npy_bytes(LATENT, (2, 0)), id="version 2"),
    ],
)
def test_a_latent_may_be_saved_in_any_way(tiny_bundle, tmp_path, contents):
    (tmp_path / "saved.npy").write_bytes(contents)
    npuvae("run", tiny_bundle, "--input", "saved.npy", "-o", "picture.npy", cwd=tmp_path)
    expected = decode(tiny_bundle, LATENT, tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "picture.npy"), expected)


@pytest.mark.parametrize(
    ("cause", "contents"),
    [
        ("takes (1x4x5x7)", npy_bytes(LATENT.transpose(0, 2, 3, 1))),
        ("has the shape ()", npy_bytes(np.array(1.0))),
        ("dtype is <i4", npy_bytes(LATENT.astype(np.int32))),
        ("latent is nan", npy_bytes(LATENT * np.nan)),
        ("latent is inf", npy_bytes(np.full(LATENT.shape, 1e300))),
        ("cut short", npy_bytes(LATENT)[:-1]),
        ("cut short", npy_bytes(LATENT)[:40]),
        ("positive whole numbers", npy_bytes(LATENT).replace(b"(1, 4", b"(-1,4")),
        ("has no shape", npy_bytes(LATENT).replace(b"shape", b"shone")),
        ("not a .npy file", b""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_latent_leaves_the_previous_output(tiny_bundle, tmp_path, cause, contents):
    (tmp_path / "bad.npy").write_bytes(contents)
    (tmp_path / "out.png").write_text("previous")
    assert cause in error_of("run", tiny_bundle, "--input=bad.npy", "-o", "out.png", cwd=tmp_path)
    assert (tmp_path / "out.png").read_text() == "previous"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "out.jpg"], ".png or .npy"),
        (["-o", "out.png", "--backend", "xrt"], "no NPU found"),
        (["-o", "out.png", "--backend", "gpu"], "auto, xrt, sim, cpu"),
        (["-o", "out.png", "--range", "0..255"], "-1..1 or 0..1"),
        (["-o", "out.png", "--repeat", "0"], "--repeat"),
        (["-o", "out.png", "--threads", "-1"], "--threads"),
        ([], "--output"),
    ],
)
def test_bad_options_are_named(tiny_bundle, tiny_latent, tmp_path, options, cause):
    assert cause in error_of("run", tiny_bundle, "--input", tiny_latent, *options, cwd=tmp_path)
    assert not list(tmp_path.glob("out*"))


def test_a_damaged_bundle_is_refused(tiny_bundle, tiny_latent, tmp_path):
    stream = tiny_bundle / "insts/0000.bin"
    stream.write_bytes(stream.read_bytes()[:-4])
    rest = ["--input", tiny_latent, "-o", tmp_path / "out.png"]
    assert "0000.bin does not match its checksum" in error_of("run", tiny_bundle, *rest)
    assert "is not a bundle" in error_of("run", tmp_path, *rest)


@pytest.mark.parametrize(("asked", "used"), [("auto", "cpu"), ("sim", "sim")])
def test_stats_and_log_say_which_back_end_ran(tiny_bundle, tiny_latent, tmp_path, asked, used):
    command = ["run", tiny_bundle, "--input", tiny_latent, "-o", "out.png", "--backend", asked]
    result = npuvae(*command, "--repeat", 3, "--stats", "stats.json", cwd=tmp_path)
    assert f"using the {used} back end" in result.stderr
    stats = read_json(tmp_path / "stats.json")
    assert stats["backend"] == used
    assert [milliseconds > 0 for milliseconds in stats["wall_ms"]] == [True] * 3
    assert npuvae(*command, "--log-level", "warn", cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_and_repeats_do_not_change_the_picture(tiny_bundle, tmp_path, backend):
    one = decode(tiny_bundle, LATENT, tmp_path, "--backend", backend, "--threads", 1)
    many = decode(tiny_bundle, LATENT, tmp_path, "--backend", backend, "--threads=3", "--repeat=2")
    np.testing.assert_array_equal(one, many)
