"""Our VAE against the stock one, in a ComfyUI that is running. docs/comfyui.md has the command."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import ROOT, noise, snr
from small_vaes import WEIGHTS, write_file
from spellings import original_ltx_names, original_names, original_wan_names, renamed

URL, MODELS = (os.environ.get(f"NPUVAE_COMFYUI_{name}") for name in ("URL", "MODELS"))
if not (URL and MODELS):
    pytest.skip("set NPUVAE_COMFYUI_URL and NPUVAE_COMFYUI_MODELS", allow_module_level=True)

import diffusers  # noqa: E402
import skimage.data  # noqa: E402
import torch  # noqa: E402
from huggingface_hub import hf_hub_download  # noqa: E402

from comfyui_client import ComfyUi, node  # noqa: E402

COMFY = ComfyUi(URL)
TILES = {"tile_size": 64, "overlap": 0, "temporal_size": 8, "temporal_overlap": 4}


@pytest.fixture(scope="module")
def install():
    """Writes a model for ComfyUI to find, and gives its name there."""
    folders = []

    def write(kind, tensors, metadata=None):
        folders.append(Path(tempfile.mkdtemp(prefix="npuvae-test-", dir=Path(MODELS, kind))))
        write_file(folders[-1] / "model.safetensors", tensors, metadata)
        return f"{folders[-1].name}/model.safetensors"

    yield write
    for folder in folders:
        shutil.rmtree(folder)


def trained_sd():
    """With the names of the single file that ComfyUI's users have."""
    tensors = load_file(hf_hub_download("stabilityai/sd-vae-ft-mse", WEIGHTS))
    early = {"query": "to_q", "key": "to_k", "value": "to_v", "proj_attn": "to_out.0"}
    return original_names(renamed(tensors, early))


@pytest.fixture(scope="module")
def sd(install):
    return install("vae", trained_sd())


def random_weights(build):
    """For a whole VAE, since ComfyUI knows only the released widths."""
    torch.manual_seed(0)
    return {key: value.half().numpy() for key, value in build().state_dict().items()}


def stock(file):
    return node("VAELoader", vae_name=file)


def ours(file, kind="NpuvaeLoader", backend="cpu", precision="auto"):
    return node(kind, file=file, backend=backend, precision=precision)


def saved(source):
    if "Decode" in source.kind:
        return node("SaveImage", images=source, filename_prefix="npuvae-test/picture")
    return node("SaveLatent", samples=source, filename_prefix="npuvae-test/latent")


def results(*sources):
    run = COMFY.run(*map(saved, sources))
    assert run.events[-1]["type"] == "execution_success", run.events[-1]
    return run.results


def require_close(what, expected, actual, least):
    """By PSNR for pictures, and by SNR for latents."""
    assert actual.shape == expected.shape
    if expected.dtype == np.uint8:
        decibels = 10 * np.log10(255**2 / np.mean((actual.astype(float) - expected) ** 2))
    else:
        decibels = snr(expected, actual)
    print(f"\n{what}: {decibels:.1f} dB, {'x'.join(map(str, actual.shape))}", end="")
    assert decibels > least


def test_the_trained_sd_vae_at_512(sd):
    picture = COMFY.load_picture(skimage.data.astronaut())
    latents = [node("VAEEncode", pixels=picture, vae=vae) for vae in (stock(sd), ours(sd))]
    vaes = stock(sd), ours(sd), ours(sd, precision="standard")
    pictures = [node("VAEDecode", samples=latents[0], vae=vae) for vae in vaes]
    stock_latent, latent, stock_picture, full, standard = results(*latents, *pictures)
    require_close("SD encode", stock_latent, latent, 40)
    require_close("SD decode", stock_picture, full, 50)
    require_close("SD decode, standard", stock_picture, standard, 45)


def test_sim_decodes_too(sd):
    latent = COMFY.load_latent(np.load(ROOT / "tests/tools/latents/sd_coffee.npy")[..., :8, :8])
    vaes = stock(sd), ours(sd, backend="sim")
    decoded = results(*(node("VAEDecode", samples=latent, vae=vae) for vae in vaes))
    require_close("SD decode on sim", *decoded, 40)


def test_tiles_masks_and_ragged_sizes(sd):
    pixels = np.dstack([skimage.data.astronaut()[60:161, 150:292], np.full((101, 142), 255)])
    pixels[30:60, 40:90, 3] = 0
    picture, theirs, vae = COMFY.load_picture(pixels.astype(np.uint8)), stock(sd), ours(sd)
    latent = node("VAEEncode", pixels=picture, vae=theirs)
    tiled = node("VAEEncodeTiled", pixels=picture, vae=vae, **TILES)
    require_close("SD tiled encode", *results(latent, tiled), 40)
    whole = node("VAEDecode", samples=latent, vae=theirs)
    tiled = node("VAEDecodeTiled", samples=latent, vae=vae, **TILES)
    require_close("SD tiled decode", *results(whole, tiled), 50)
    masked = {"pixels": picture, "mask": (picture, 1), "grow_mask_by": 6}
    holed = results(*(node("VAEEncodeForInpaint", vae=each, **masked) for each in (theirs, vae)))
    require_close("SD encode for inpainting", *holed, 40)


def test_the_vae_of_a_whole_checkpoint(sd, install):
    tensors = {f"first_stage_model.{key}": value for key, value in trained_sd().items()}
    whole = install("checkpoints", tensors | {"model.diffusion_model.out.0.bias": noise(320)})
    latent = COMFY.load_latent(noise(2, 4, 6, 9) * 5)
    vaes = ours(sd), ours(whole, "NpuvaeCheckpointLoader")
    alone, inside = results(*(node("VAEDecode", samples=latent, vae=vae) for vae in vaes))
    assert alone.shape == (2, 48, 72, 3)
    np.testing.assert_array_equal(inside, alone)


def test_progress_arrives_and_an_interrupt_leaves_the_vae_usable(sd):
    vae, latent = ours(sd), noise(1, 4, 32, 32) * 5
    decode = node("VAEDecode", samples=COMFY.load_latent(latent), vae=vae)
    before = COMFY.run(saved(decode))
    fractions = before.progress_of(decode)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(fractions) > 10

    decode = node("VAEDecode", samples=COMFY.load_latent(np.repeat(latent, 8, 0)), vae=vae)
    stopped = COMFY.run(saved(decode), interrupt=decode)
    assert stopped.events[-1]["type"] == "execution_interrupted"
    assert stopped.progress_of(decode)[-1] < 0.5
    (after,) = results(node("VAEDecode", samples=COMFY.load_latent(latent), vae=vae))
    np.testing.assert_array_equal(after, before.results[0])


def test_an_error_reaches_the_user(sd):
    decode = node("VAEDecode", samples=COMFY.load_latent(noise(1, 16, 4, 4)), vae=ours(sd))
    last = COMFY.run(saved(decode)).events[-1]
    assert last["type"] == "execution_error"
    assert "not 1x16x4x4" in last["data"]["exception_message"]
    last = COMFY.run(node("VAESave", vae=ours(sd), filename_prefix="npuvae-test/vae")).events[-1]
    assert "no PyTorch weights to save" in last["data"]["exception_message"]


def frames(count, height, width):
    picture = COMFY.load_picture(skimage.data.astronaut()[:height, :width])
    for index in range(1, count):
        moved = skimage.data.astronaut()[9 * index :, 20 * index :][:height, :width]
        picture = node("ImageBatch", image1=picture, image2=COMFY.load_picture(moved))
    return picture


def compare_both_ways(name, encoding_file, decoding_file, latent, clip):
    for kind, file, given in [
        ("Encode", encoding_file, {"pixels": clip}),
        ("Decode", decoding_file, {"samples": COMFY.load_latent(latent)}),
    ]:
        expected, whole, tiled = results(
            node(f"VAE{kind}", vae=stock(file), **given),
            node(f"VAE{kind}", vae=(vae := ours(file)), **given),
            node(f"VAE{kind}Tiled", vae=vae, **given, **TILES),
        )
        require_close(f"{name} {kind.lower()}", expected, whole, 35)
        np.testing.assert_array_equal(tiled, whole)


def test_flux1(install):
    tensors = random_weights(
        lambda: diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            block_out_channels=(128, 256, 512, 512),
            layers_per_block=2,
            latent_channels=16,
            use_quant_conv=False,
            use_post_quant_conv=False,
        )
    )
    file = install("vae", original_names(tensors))
    compare_both_ways("FLUX.1", file, file, noise(1, 16, 4, 6) * 3, frames(2, 35, 50))


def test_wan(install):
    file = install("vae", original_wan_names(random_weights(diffusers.AutoencoderKLWan)))
    compare_both_ways("Wan 2.1", file, file, noise(1, 16, 3, 4, 6), frames(10, 35, 50))


def test_ltx_video(install):
    """Where a file says nothing, ComfyUI pads its encoder with zeros and reflects its decoder."""
    tensors = random_weights(diffusers.AutoencoderKLLTXVideo)
    tensors |= {"latents_mean": noise(128), "latents_std": np.exp(noise(128, seed=1) / 3)}
    tensors = original_ltx_names(tensors)
    config = {
        "dims": 3,
        "latent_channels": 128,
        "patch_size": 4,
        "norm_layer": "pixel_norm",
        "latent_log_var": "uniform",
        "spatial_padding_mode": "reflect",
        "blocks": [
            ["res_x", 4],
            *[["compress_all", 1], ["res_x_y", 1], ["res_x", 3]] * 2,
            *[["compress_all", 1], ["res_x", 3], ["res_x", 4]],
        ],
    }
    reflecting = install("vae", tensors, {"config": json.dumps({"vae": config})})
    latent = noise(1, 128, 2, 2, 3)
    compare_both_ways("LTX-Video", install("vae", tensors), reflecting, latent, frames(9, 64, 96))


def test_the_example_workflow_is_served():
    assert COMFY.get("/workflow_templates")["comfyui_npuvae"] == ["round_trip"]
    shipped = ROOT / "integrations/comfyui_npuvae/example_workflows/round_trip.json"
    served = COMFY.get("/api/workflow_templates/comfyui_npuvae/round_trip.json")
    assert served == json.loads(shipped.read_text())
