"""The published Stable Diffusion decoders against ONNX Runtime, at 128x128.

Random weights hide most of what rounding costs. tests/benchmarks/make_latents.py wrote the latents.
"""

import re
from pathlib import Path

import numpy as np
import pytest
import trained_models
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from harness import compile_model, decode, npuvae, onnx_runtime, psnr

LATENTS = Path(__file__).parent / "latents"
PICTURES = ["astronaut", "coffee", "poster"]
# A picture this small is all detail, so every decoder loses some dB on it. These floors lie 1 to
# 2 dB below what was measured, and each is far above what `plain` gives.
LEAST_PSNR = {
    "sd": {"standard": [49.5, 51, 47.5], "full": [57, 58, 55]},
    "sdxl": {"standard": [43, 48, 43], "full": [49.5, 54, 49]},
}


@pytest.fixture(scope="module", params=LEAST_PSNR)
def model(request, tmp_path_factory):
    try:
        weights = trained_models.download(request.param)
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"the hub does not serve {trained_models.REPOSITORIES[request.param]}: {error}")
    path = tmp_path_factory.mktemp("trained") / f"{request.param}.onnx"
    yield trained_models.write_decoder(weights, path)
    path.unlink()


@pytest.fixture(scope="module")
def cases(model):
    latents = {picture: np.load(LATENTS / f"{model.stem}_{picture}.npy") for picture in PICTURES}
    return {picture: (latent, onnx_runtime(model, latent)) for picture, latent in latents.items()}


def compile_at(precision, model):
    bundle = model.with_name("bundle")
    return compile_model(model, bundle, "--size", "128x128", "--precision", precision)


@pytest.mark.parametrize("precision", ["standard", "full"])
def test_pictures_are_as_good_as_promised(model, cases, precision, tmp_path):
    bundle = compile_at(precision, model)
    floors = dict(zip(PICTURES, LEAST_PSNR[model.stem][precision], strict=True))
    for picture, backend in [("astronaut", "sim"), *((picture, "cpu") for picture in PICTURES)]:
        latent, expected = cases[picture]
        actual = decode(bundle, latent, tmp_path, "--backend", backend)
        assert psnr(expected, actual) >= floors[picture], (picture, backend)


def test_check_blames_the_first_layers_for_what_plain_loses(model):
    latent = LATENTS / f"{model.stem}_astronaut.npy"
    report = npuvae("check", model, compile_at("plain", model), "--input", latent, "--per-layer")
    advice = report.stdout.splitlines()[-1]
    assert set(re.findall(r"--precise='(.+?)'", advice)) == {
        "/post_quant_conv/Conv",
        "/decoder/conv_in/Conv",
    }
