"""Needs PyTorch and diffusers, so scripts/check-pytorch runs this."""

import gc
import importlib
import json
import tempfile

import numpy as np
import pytest

import npuvae
from harness import snr
from small_vaes import MADE, config_of, results_of, tensors_of, write_file
from spellings import original_dc_ae_names, original_ltx_names

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")


def replace_vae(pipeline):
    return importlib.import_module("npuvae.diffusers").replace_vae(pipeline)


def load(name):
    return getattr(diffusers, config_of(name)["_class_name"]).from_pretrained(MADE / name)


@pytest.mark.parametrize("name", ["sd", "flux1", "flux2", "playground", "taesd", "dc_ae_in"])
def test_a_replaced_vae_gives_what_it_gave(name):
    made, vae = results_of(name), load(name).to(torch.bfloat16)
    stand_in = replace_vae(vae)
    (picture,) = vae.decode(torch.from_numpy(made["latent"]), return_dict=False, generator=None)
    assert stand_in.backend == "cpu"
    assert snr(made["decoded"], picture.numpy()) > 25
    encoded = vae.encode(torch.from_numpy(made["picture"]))
    field = {"taesd": "latents", "dc_ae_in": "latent"}.get(name)
    latent = encoded[field] if field else encoded.latent_dist.parameters
    assert snr(made["encoded"], latent.numpy()) > 25
    assert vae.decode(torch.from_numpy(made["latent"]).half()).sample.dtype == torch.half


@pytest.mark.parametrize("name", ["qwen", "wan22", "ltx095"])
def test_a_replaced_video_vae_gives_what_it_gave(name):
    made, vae = results_of(name), load(name)
    replace_vae(vae)
    timesteps = [torch.tensor([0.05])] if name == "ltx095" else []
    (clip,) = vae.decode(torch.from_numpy(made["latent"]), *timesteps, return_dict=False)
    assert snr(made["decoded"], clip.numpy()) > 25
    pictures = torch.from_numpy(made["picture"]).float()
    with_a_spare_frame = torch.cat([pictures, pictures[:, :, :1]], dim=2)
    assert snr(made["encoded"], vae.encode(with_a_spare_frame).latent_dist.parameters.numpy()) > 25


@pytest.mark.parametrize("name", ["dc_ae_sana", "dc_ae_in"])
def test_diffusers_reads_the_original_names_that_the_tests_give_dc_ae(name):
    utilities = importlib.import_module("diffusers.loaders.single_file_utils")
    tensors = tensors_of(name)
    original = {key: torch.tensor(value) for key, value in original_dc_ae_names(tensors).items()}
    again = utilities.convert_autoencoder_dc_checkpoint_to_diffusers(original)
    np.testing.assert_equal({key: value.numpy() for key, value in again.items()}, tensors)


@pytest.mark.parametrize(
    ("name", "padding", "is_causal", "backend"),
    [("ltx", "reflect", True, "sim"), ("ltx095", "replicate", False, "cpu")],
)
def test_a_single_ltx_file_follows_the_config_in_its_header(name, padding, is_causal, backend):
    made, vae = results_of(name), load(name).requires_grad_(False)
    for part, causal in (vae.encoder, True), (vae.decoder, is_causal):
        for module in part.modules():
            if isinstance(module, torch.nn.Conv3d):
                module.padding_mode = padding
            elif hasattr(module, "is_causal"):
                module.is_causal = causal
    own = {"spatial_padding_mode": padding, "causal_decoder": is_causal}
    tensors = original_ltx_names(tensors_of(name))
    file = write_file("vae.safetensors", tensors, {"config": json.dumps({"vae": own})})
    ours = npuvae.Vae(file, backend=backend, precision="full")
    timesteps = [torch.zeros(1)] if name == "ltx095" else []
    clip = vae.decode(torch.from_numpy(made["latent"]), *timesteps).sample.numpy()
    assert snr(clip, ours.decode(made["latent"])) > 30 > snr(clip, made["decoded"]) + 15
    latent = vae.encode(torch.from_numpy(made["picture"]).float()).latent_dist.mean.numpy()
    assert snr(latent, ours.encode(made["picture"])) > 30


def test_the_cache_goes_by_the_weights(monkeypatch, tmp_path):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    latent, counts = torch.from_numpy(results_of("sd")["latent"]), []
    for offset in (0, 0, 1):
        vae = load("sd")
        vae.fuse_qkv_projections()
        vae.requires_grad_(False)
        vae.decoder.conv_out.bias += offset
        expected = vae.decode(latent).sample.numpy()
        replace_vae(vae)
        assert snr(expected, vae.decode(latent).sample.numpy()) > 25
        counts.append(len(list(tmp_path.glob("my cache/npuvae/sizes/*/*/manifest.json"))))
    assert counts == [1, 1, 2]
    del vae
    gc.collect()
    assert not list((tmp_path / "temporary").glob("npuvae*"))


def test_other_classes_are_refused():
    with pytest.raises(npuvae.InvalidArgumentError, match="class VQModel"):
        replace_vae(diffusers.VQModel())
