"""`npuvae decode` and `encode`, and what a bundle remembers of its VAE."""

from pathlib import Path

import numpy as np
import pytest
import trained_models
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from PIL import ExifTags, Image, ImageOps
from safetensors.numpy import load_file

from harness import (
    BACKENDS,
    ROOT,
    compile_model,
    error_of,
    noise,
    npuvae,
    onnx_runtime,
    psnr,
    read_json,
    snr,
    write_tiny_model,
)
from harness import decode as run_bundle
from small_vaes import MADE, decode, results_of, with_32_groups, write_file

NAMES = ["sd", "flux1", "flux2", "playground", "taesd"]
# A wrong layer or scaling gives less than 15 dB.
LEAST_SNR = 25


def encode(model, picture, *options):
    if isinstance(picture, np.ndarray):
        np.save("picture.npy", picture)
        picture = "picture.npy"
    npuvae("encode", model, "--input", picture, "-o", "z.npy", *options)
    return np.load("z.npy")


def log_of_decoding(model, latent, *options, call=npuvae):
    np.save("z.npy", latent)
    result = call("decode", model, "--input", "z.npy", "-o", "out.png", *options)
    return result if call is error_of else result.stderr


def pixels_of(path):
    return np.asarray(Image.open(path)).transpose(2, 0, 1)[None] / 255


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_diffusers(name):
    made = results_of(name)
    mean = made["encoded"][:, : made["latent"].shape[1]]
    for backend in BACKENDS:
        picture = decode(MADE / name, made["scaled"], "--scaled", "--backend", backend)
        assert snr(made["decoded"], picture) > LEAST_SNR
        assert snr(mean, encode(MADE / name, made["picture"], "--backend", backend)) > LEAST_SNR
    assert snr(made["decoded"], decode(MADE / name, made["latent"])) > LEAST_SNR


def test_encode_scales_and_packs_as_flux2_does():
    picture = results_of("flux2")["picture"]
    own, scaled = encode(MADE / "flux2", picture), encode(MADE / "flux2", picture, "--scaled")
    assert scaled.shape == (1, 32, 4, 6)
    expected = decode(MADE / "flux2", own)
    np.testing.assert_allclose(decode(MADE / "flux2", scaled, "--scaled"), expected, atol=0.02)
    assert "give --scaled" in log_of_decoding(MADE / "flux2", scaled, call=error_of)


def test_a_batch_and_a_latent_without_one():
    latents = noise(2, 4, 2, 3) * 5
    pictures = decode(MADE / "sd", latents)
    np.testing.assert_array_equal(decode(MADE / "sd", latents[1]), pictures[1:])
    log_of_decoding(MADE / "sd", latents)
    expected = np.clip(pictures[1:] / 2 + 0.5, 0, 1)
    np.testing.assert_allclose(pixels_of("out_1.png"), expected, atol=0.51 / 255)


def test_encode_reads_every_kind_of_png():
    grey = np.random.default_rng(0).integers(0, 256, (16, 24), np.uint8)
    colours = np.stack([grey, grey[::-1], 255 - grey], -1)
    palette = Image.fromarray(colours).quantize()
    for image, meaning in [
        (Image.fromarray(colours), colours),
        (Image.fromarray(np.dstack([colours, grey])), colours),
        (palette, np.asarray(palette.convert("RGB"))),
        (Image.fromarray(grey), np.dstack([grey] * 3)),
        (Image.fromarray(grey.astype(np.uint16) * 257), np.dstack([grey] * 3)),
    ]:
        image.save("in.png")
        expected = encode(MADE / "sd", meaning.transpose(2, 0, 1) / 127.5 - 1)
        np.testing.assert_allclose(encode(MADE / "sd", "in.png"), expected, atol=0.01)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(colours)).save("turned.png", exif=exif)
    Image.fromarray(colours).save("upright.png")
    turned, upright = (encode(MADE / "sd", name) for name in ("turned.png", "upright.png"))
    np.testing.assert_array_equal(turned, upright)
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:200])
    Image.fromarray(colours).save("in.bmp")
    for file, cause in [("cut.png", "cut short"), ("in.bmp", "save the picture as one")]:
        assert cause in error_of("encode", MADE / "sd", "--input", file, "-o", "z.npy")


def test_encode_reads_a_jpeg_as_a_viewer_shows_it():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8))
    cases = [(image.convert("L"), {}), (image, {"progressive": True})]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[ExifTags.Base.Orientation] = orientation
        cases.append((image, {"exif": exif}))
    for stored, options in cases:
        stored.save("in.jpg", **options)
        ImageOps.exif_transpose(Image.open("in.jpg")).save("shown.png")
        expected = encode(MADE / "sd", "shown.png")
        np.testing.assert_allclose(encode(MADE / "sd", "in.jpg"), expected, atol=0.01)
    Path("cut.jpg").write_bytes(Path("in.jpg").read_bytes()[:-100])
    image.convert("CMYK").save("ink.jpg")
    for file, cause in [("cut.jpg", "cut short"), ("ink.jpg", "CMYK")]:
        assert cause in error_of("encode", MADE / "sd", "--input", file, "-o", "z.npy")


def test_encode_writes_a_latent_for_comfyui():
    expected = encode(MADE / "sd", results_of("sd")["picture"])
    npuvae("encode", MADE / "sd", "--input", "picture.npy", "-o", "z.latent")
    written = load_file("z.latent")
    np.testing.assert_array_equal(written["latent_tensor"], expected)
    assert written["latent_format_version_0"].size == 0


def test_a_file_that_cannot_tell_its_family_asks():
    model, scaled = write_file("vae.safetensors", with_32_groups("sd")[0]), noise(1, 4, 2, 2)
    assert "give --family sd or sdxl" in log_of_decoding(model, scaled, "--scaled", call=error_of)
    for family, scale in [("sd", 0.18215), ("sdxl", 0.13025)]:
        expected = decode(model, scaled / np.float32(scale))
        for options in (["--scaled", "--family", family], ["--latent-scale", scale]):
            np.testing.assert_array_equal(decode(model, scaled, *options), expected)
    bundle = compile_model(model, Path("bundle"), "--size", "16x16", "--precision", "full")
    np.testing.assert_array_equal(decode(bundle, scaled, "--scaled", "--family", "sdxl"), expected)
    from_run = run_bundle(bundle, scaled, Path(), "--scaled", "--family", "sdxl")
    np.testing.assert_array_equal(from_run, expected)


def test_a_latent_that_looks_scaled_gets_a_warning():
    latent = np.load(ROOT / "tests/tools/latents/sd_astronaut.npy")[..., :4, :4]
    assert "warning" not in log_of_decoding(MADE / "sd", latent)
    assert "warning" not in log_of_decoding(MADE / "sd", latent * 0.18215, "--scaled")
    assert "warning" not in log_of_decoding(MADE / "taesd", latent * 0.18215)
    assert "give --scaled" in log_of_decoding(MADE / "sd", latent * 0.18215)
    bundle = compile_model(MADE / "sd", Path("bundle"), "--size", "32x32")
    assert "give --scaled" in npuvae("run", bundle, "--input", "z.npy", "-o", "out.png").stderr


def test_a_bundle_remembers_what_it_was_told():
    model, scaled = write_tiny_model(Path("tiny.onnx")), noise(1, 4, 5, 7)
    assert "does not say" in log_of_decoding(model, scaled, "--scaled", call=error_of)
    assert "vae" not in read_json(compile_model(model, Path("bundle")) / "manifest.json")
    options = ["--range", "0..1", "--latent-scale", 2, "--latent-shift", 0.25]
    bundle = compile_model(model, Path("bundle"), *options)
    expected = np.clip(onnx_runtime(model, scaled / 2 + 0.25), 0, 1)
    for remembering in (bundle, compile_model(bundle / "meta.json", Path("renewed"))):
        for command in ("decode", "run"):
            npuvae(command, remembering, "--input", "z.npy", "-o", f"{command}.png", "--scaled")
            np.testing.assert_allclose(pixels_of(f"{command}.png"), expected, atol=0.03)


def test_onnx_models_take_their_size_from_the_input():
    exports = ROOT / "tests/frontend/exports"
    latent, picture = noise(2, 4, 3, 4), noise(1, 3, 12, 16)
    decoder, encoder = exports / "sd_dynamo_18.onnx", exports / "sd_encoder.onnx"
    assert snr(onnx_runtime(decoder, latent), decode(decoder, latent)) > LEAST_SNR
    expected = onnx_runtime(encoder, picture) * 0.13025
    assert snr(expected, encode(encoder, picture, "--scaled", "--family", "sdxl")) > LEAST_SNR


def test_what_does_not_fit():
    bundle = compile_model(MADE / "sd", Path("bundle"), "--size", "16x16")
    for model, latent, cause in [
        (bundle, noise(1, 4, 3, 3), "the bundle takes (1x4x2x2), not (1x4x3x3)"),
        (MADE / "sd", noise(1, 16, 3, 3), "batch x 4 x height x width, not 1x16x3x3"),
        (MADE / "sd", noise(4, 3), "has the shape (4x3)"),
        (MADE / "sd", noise(1, 4, 2, 2) * np.inf, "finite"),
        ("absent.safetensors", noise(1, 4, 2, 2), "cannot read absent.safetensors"),
    ]:
        assert cause in log_of_decoding(model, latent, call=error_of)
    assert "not of its encoder" in error_of("encode", bundle, "--input", "z.npy", "-o", "z.npy")
    assert not list(Path().glob("out*"))


def test_the_trained_sd_vae_makes_the_picture_of_its_onnx_form():
    try:
        weights = Path(trained_models.download("sd"))
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"the hub does not serve the model: {error}")
    latent = np.load(ROOT / "tests/tools/latents/sd_astronaut.npy")
    exported = trained_models.write_decoder(str(weights), Path("sd.onnx"))
    expected = onnx_runtime(exported, latent)
    exported.unlink()
    picture = decode(weights, latent * 0.18215, "--scaled", "--family", "sd")
    # The floor of test_trained.py.
    assert psnr(expected, picture) >= 49.5
    npuvae("cache", "clear")
