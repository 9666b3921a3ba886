"""Needs PyTorch and diffusers, so scripts/check-pytorch runs this."""

import importlib
import string
import sys

import numpy as np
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


def random_pipeline(vae):
    transformers = pytest.importorskip("transformers")
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    words = ["<|startoftext|>", "<|endoftext|>", *letters]
    text = transformers.CLIPTextConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    return diffusers.StableDiffusionPipeline(
        vae=vae,
        text_encoder=transformers.CLIPTextModel(text),
        tokenizer=transformers.CLIPTokenizer(
            {word: index for index, word in enumerate(words)}, [], model_max_length=77
        ),
        unet=diffusers.UNet2DConditionModel(
            block_out_channels=(32,),
            down_block_types=("CrossAttnDownBlock2D",),
            up_block_types=("CrossAttnUpBlock2D",),
            cross_attention_dim=32,
        ),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def test_the_script_draws_what_the_whole_pipeline_draws(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "samples")
    models = importlib.import_module("vae_models")
    pipeline = random_pipeline(models.build_random_vae(models.Architecture((32, 64), groups=8), 0))
    pipeline.save_pretrained(tmp_path / "pipeline")
    seeded = torch.Generator().manual_seed(7)
    drawn = pipeline("a boat", width=48, height=32, num_inference_steps=2, generator=seeded)

    options = ["--size=48x32", "--steps=2", "--seed=7", "--backend=cpu", f"--cache={tmp_path}"]
    paths = [str(tmp_path / "pipeline"), "a boat", str(tmp_path / "out.png")]
    monkeypatch.setattr(sys, "argv", ["diffusers_pipeline.py", *paths, *options])
    importlib.import_module("diffusers_pipeline").main()

    assert "decoded by" in capsys.readouterr().out
    assert list(tmp_path.glob("*/1x4x16x24/manifest.json"))
    picture = importlib.import_module("PIL.Image").open(tmp_path / "out.png")
    expected, actual = (np.asarray(image) - 127.5 for image in (drawn.images[0], picture))
    assert snr(expected, actual) > 25


def test_replace_vae_draws_what_the_whole_pipeline_draws(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.syspath_prepend(ROOT / "samples")
    models = importlib.import_module("vae_models")
    pipeline = random_pipeline(models.build_random_vae(models.Architecture((32, 64), groups=8), 0))

    def draw():
        options = {"width": 48, "height": 32, "num_inference_steps": 2, "output_type": "np"}
        seeded = torch.Generator().manual_seed(7)
        return pipeline("a boat", generator=seeded, **options).images - 0.5

    expected = draw()
    vae = importlib.import_module("npuvae.diffusers").replace_vae(pipeline)
    assert snr(expected, draw()) > 25
    assert vae.backend == "cpu"
