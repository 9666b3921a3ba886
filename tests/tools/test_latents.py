"""Latents in safetensors files, and their scale and shift."""

import json
import struct

import numpy as np
import pytest

from harness import decode, error_of, noise, npuvae

# Exact in every dtype.
LATENT = np.round(noise(1, 4, 5, 7) * 16) / 16
DTYPES = {
    "F16": LATENT.astype("<f2"),
    "F32": LATENT,
    "F64": LATENT.astype("<f8"),
    "BF16": (LATENT.view("<u4") >> 16).astype("<u2"),
    "I32": LATENT.astype("<i4"),
}


def safetensors(**dtypes):
    """A tensor whose dtype is None is empty, as ComfyUI's version marker is."""
    header, data = {"__metadata__": {"prompt": "{}"}}, b""
    for name, dtype in dtypes.items():
        values = DTYPES[dtype] if dtype else np.zeros(0, "<f4")
        offsets = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": dtype or "F32", "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode() + b"   "
    return struct.pack("<Q", len(text)) + text + data


@pytest.fixture
def run(tiny_bundle, tmp_path):
    def with_file(name, contents, *options, call=npuvae):
        (tmp_path / name).write_bytes(contents)
        return call(
            "run", tiny_bundle, "--input", name, "-o", "picture.npy", *options, cwd=tmp_path
        )

    return with_file


@pytest.mark.parametrize("dtype", ["BF16", "F16", "F32", "F64"])
def test_comfyui_and_lone_tensors(dtype, run, tiny_bundle, tmp_path):
    expected = decode(tiny_bundle, LATENT, tmp_path)
    for name, contents in {
        "ComfyUI_00001_.latent": safetensors(latent_format_version_0=None, latent_tensor=dtype),
        "é z.safetensors": safetensors(z=dtype),
    }.items():
        assert "warning" not in run(name, contents).stderr
        np.testing.assert_array_equal(np.load(tmp_path / "picture.npy"), expected)


def test_an_early_comfyui_file_asks_for_its_scale(run):
    contents = safetensors(latent_tensor="F32")
    assert "--latent-scale 0.18215" in run("old.latent", contents).stderr
    assert "warning" not in run("old.latent", contents, "--latent-scale", 0.18215).stderr


def test_the_latent_is_divided_by_the_scale_and_then_shifted(run, tiny_bundle, tmp_path):
    run("z.safetensors", safetensors(z="F32"), "--latent-scale", 0.25, "--latent-shift", -1.5)
    expected = decode(tiny_bundle, LATENT * 4 - 1.5, tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "picture.npy"), expected)
    assert "scale not 0" in run("z.latent", b"", "--latent-scale", 0, call=error_of)


@pytest.mark.parametrize(
    ("cause", "contents"),
    [
        ("holds 2 tensors", safetensors(a="F32", b="F32")),
        ("dtype is I32", safetensors(z="I32")),
        ("cut short", safetensors(z="F32")[:-1]),
        ("cut short", safetensors(z="F32")[:30]),
        ("not a safetensors file", b"\x89PNG" + bytes(20)),
        ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(cause, contents, run):
    assert cause in run("z.latent", contents, call=error_of)
