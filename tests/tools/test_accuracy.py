"""Real decoders against ONNX Runtime."""

import re

import numpy as np
import pytest

from harness import (
    BACKENDS,
    SAMPLE_LATENT,
    SAMPLE_MODEL,
    compile_model,
    decode,
    error_of,
    npuvae,
    onnx_runtime,
    psnr,
    shared,
    snr,
    write_tiny_model,
)


def psnr_on_each_back_end(model, bundle, latent, folder, black=-1):
    expected = onnx_runtime(model, latent)
    pictures = [decode(bundle, latent, folder, "--backend", backend) for backend in BACKENDS]
    assert all(picture.dtype == np.float32 for picture in pictures)
    return [psnr(expected, picture, black) for picture in pictures]


def test_the_sample_decodes(sample_bundle, tmp_path):
    figures = psnr_on_each_back_end(SAMPLE_MODEL, sample_bundle, np.load(SAMPLE_LATENT), tmp_path)
    assert min(figures) >= 48
    assert np.ptp(figures) <= 0.5


def test_the_published_taef2_decodes(tmp_path):
    model = shared("models/taef2_decoder.onnx")
    latent = np.load(shared("models/astronaut_latent.npy"))
    shape = "x".join(map(str, latent.shape))
    bundle = compile_model(model, tmp_path / "bundle", "--input-shape", shape)
    figures = psnr_on_each_back_end(model, bundle, latent, tmp_path, black=0)
    assert min(figures) >= 47.5
    assert np.ptp(figures) <= 0.5


@pytest.mark.parametrize("black", [-1, 0])
def test_check_prints_the_figures_that_onnx_runtime_gives(sample_bundle, tmp_path, black):
    latent = np.load(SAMPLE_LATENT)
    expected = onnx_runtime(SAMPLE_MODEL, latent)
    actual = decode(sample_bundle, latent, tmp_path)
    report = npuvae(
        "check", SAMPLE_MODEL, sample_bundle, "--input", SAMPLE_LATENT, "--range", f"{black}..1"
    ).stdout
    figures = {name: float(value) for name, value in re.findall(r"(.+): (\S+)", report)}
    assert figures == {
        "PSNR": pytest.approx(psnr(expected, actual, black), abs=0.02),
        "SNR": pytest.approx(snr(expected, actual), abs=0.02),
        "Largest error": pytest.approx(np.abs(actual - expected).max(), rel=0.01),
    }


def test_check_falls_short_with_other_weights(tiny_model, tiny_bundle, tmp_path):
    first = npuvae("check", tiny_model, tiny_bundle, "--min-psnr", 35)
    assert first.stdout == npuvae("check", tiny_model, tiny_bundle).stdout
    other = write_tiny_model(tmp_path / "other.onnx", seed=1)
    assert "below 35 dB" in npuvae("check", other, tiny_bundle, "--min-psnr", 35, status=1).stderr


def test_check_refuses_a_model_of_another_shape(tiny_bundle, tmp_path):
    other = write_tiny_model(tmp_path / "other.onnx", channels=1)
    assert "another model" in error_of("check", other, tiny_bundle)
