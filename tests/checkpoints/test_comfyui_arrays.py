"""ComfyUI's forms of pictures and latents, against what diffusers made."""

import numpy as np
import pytest

import npuvae
from harness import SAMPLE_MODEL, noise, snr
from npuvae._comfyui_arrays import ArrayVae
from small_vaes import MADE, results_of, tensors_of, with_32_groups, write_file

pytestmark = pytest.mark.filterwarnings("error")


def as_pixels(picture):
    return np.moveaxis(picture, 1, -1) / 2 + 0.5


def as_flux2_patches(latent):
    batch, channels, height, width = latent.shape
    squares = latent.reshape(batch, channels, height // 2, 2, width // 2, 2)
    patches = squares.transpose(0, 1, 3, 5, 2, 4).reshape(batch, -1, height // 2, width // 2)
    mean, variance = (
        tensors_of("flux2")[f"bn.running_{name}"].astype(np.float32)[:, None, None]
        for name in ("mean", "var")
    )
    return (patches - mean) / np.sqrt(variance + 1e-4)


@pytest.mark.parametrize("name", ["sd", "flux1", "flux2"])
def test_agrees_with_diffusers(name):
    made, vae = results_of(name), ArrayVae(MADE / name)
    latent, mean = made["latent"], np.split(made["encoded"], 2, axis=1)[0]
    if name == "flux2":
        latent, mean = made["scaled"], as_flux2_patches(mean)
    pixels = vae.decode(latent)
    assert snr(np.clip(as_pixels(made["decoded"]), 0, 1) - 0.5, pixels - 0.5) > 25
    assert snr(mean, vae.encode(as_pixels(made["picture"]))) > 25
    assert vae.latent_channels == latent.shape[1]
    assert vae.enlargement == pixels.shape[1] / latent.shape[2]


def test_encodes_the_middle_of_a_picture_without_its_alpha():
    made, vae = results_of("flux2"), ArrayVae(MADE / "flux2")
    pixels = as_pixels(made["picture"])
    framed = np.pad(pixels, [(0, 0), (1, 2), (0, 1), (0, 1)], constant_values=1)
    np.testing.assert_array_equal(vae.encode(framed), vae.encode(pixels))


def test_decodes_a_single_frame_with_no_family_and_no_warning():
    vae = ArrayVae(write_file("vae.safetensors", with_32_groups("sd")[0]))
    latent = noise(2, 4, 2, 2)
    np.testing.assert_array_equal(vae.decode(latent[:, :, np.newaxis]), vae.decode(latent))


def test_says_what_it_cannot_take():
    vae = ArrayVae(MADE / "sd")
    for call, cause in [
        (lambda: vae.decode(noise(1, 4, 3, 2, 2)), "a video of 3 frames"),
        (lambda: vae.decode(noise(1, 16, 2, 2)), "batch x 4 x height x width, not 1x16x2x2"),
        (lambda: vae.encode(noise(1, 1, 8, 3)), "RGB pictures of at least"),
        (lambda: vae.encode(noise(1, 8, 8, 1)), "RGB pictures of at least"),
        (lambda: ArrayVae(MADE / "taesd"), "use ComfyUI's own loader"),
        (lambda: ArrayVae(SAMPLE_MODEL), "not a checkpoint"),
        (lambda: ArrayVae(write_file("lora.safetensors", {"up": noise(2)})), "holds no VAE"),
    ]:
        with pytest.raises(npuvae.Error, match=cause):
            call()
