"""DC-AE from its diffusers folder. checkpoint_test.cpp holds it to diffusers in fp32."""

import pytest

from harness import BACKENDS, compile_model, decode, error_of, snr
from small_vaes import MADE, config_of, results_of, tensors_of, write_file, write_folder

PARTS = {"decoder": ("latent", "decoded"), "encoder": ("picture", "encoded")}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("name", ["dc_ae_sana", "dc_ae_in"])
def test_loses_no_more_than_the_number_formats_do(name, part, tmp_path):
    made, (given, result) = results_of(name), PARTS[part]
    shape = "x".join(map(str, made[given].shape))
    options = ("--part", part, "--input-shape", shape, "--precision", "plain", "--require-npu")
    bundle = compile_model(MADE / name, tmp_path / "bundle", *options)
    for backend in BACKENDS:
        actual = decode(bundle, made[given], tmp_path, "--backend", backend)
        assert snr(made[result], actual) > made[f"{result}_emulated_snr"] - 3, backend


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ({"attention_head_dim": 5}, (), "do not divide into heads of 5"),
        ({"decoder_act_fns": "mish"}, (), '"decoder_act_fns" has "mish"'),
        ({"upsample_block_type": "pixel_shuffle"}, (), "where 16x4 is needed"),
        ({}, ("--part", "distribution"), "gives a latent, and no distribution"),
        ({}, ("--part", "encoder", "--input-shape", "1x3x20x32"), "must be multiples of 8"),
    ],
)
def test_refusals(settings, options, cause):
    folder = write_folder("vae", tensors_of("dc_ae_sana"), config_of("dc_ae_sana") | settings)
    size = () if "--input-shape" in options else ("--size", "32x32")
    assert cause in error_of("compile-model", folder, "-o", "bundle", *size, *options)


def test_batch_norms_need_their_config():
    lone = write_file("vae.safetensors", tensors_of("dc_ae_in"))
    assert "needs its config.json" in error_of("describe", lone)
