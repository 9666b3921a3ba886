"""Needs the packages of samples/requirements.txt, which are too large for CI."""

import importlib

import pytest

import npuvae
from harness import ROOT, snr

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")


def test_stands_in_for_a_vae_and_compiles_each_size_once(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "samples")
    sample = importlib.import_module("diffusers_pipeline")
    models = importlib.import_module("vae_models")
    compiled = []

    def noting_compile(model, bundle, original=npuvae.compile, **options):
        compiled.append(bundle.name)
        original(model, bundle, **options)

    monkeypatch.setattr(npuvae, "compile", noting_compile)

    # The second VAE finds the first one's bundles. The third has other weights, and must not.
    for seed, expected_compiles in (
        (0, ["1x4x8x8", "1x4x6x10"]),
        (0, []),
        (1, ["1x4x8x8", "1x4x6x10"]),
    ):
        vae = models.build_random_vae(models.Architecture((32, 64), groups=8), seed)
        reference = vae.decode
        vae.decode = sample.NpuvaeDecode(vae, tmp_path)
        compiled.clear()
        for shape in ((1, 4, 8, 8), (1, 4, 6, 10), (3, 4, 8, 8)):
            latents = torch.randn(shape)
            expected = reference(latents).sample.detach().numpy()
            assert snr(expected, vae.decode(latents).sample.numpy()) > 25
        assert compiled == expected_compiles
    vae.decode = sample.NpuvaeDecode(vae, tmp_path / "in-place-of-the-first")
    (picture,) = vae.decode(latents.bfloat16(), return_dict=False, generator=None)
    assert picture.dtype == torch.bfloat16
