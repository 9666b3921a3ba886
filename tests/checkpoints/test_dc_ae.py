"""DC-AE in both its spellings. checkpoint_test.cpp holds it to diffusers in fp32."""

import numpy as np
import pytest

from harness import BACKENDS, compile_model, decode, error_of, noise, snr
from npuvae import Vae
from small_vaes import MADE, config_of, results_of, tensors_of, write_file, write_folder
from spellings import original_dc_ae_names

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


def with_heads_of_32(name):
    """Seeded weights at four times the width, since a file without a config has such heads."""
    random, tensors = np.random.default_rng(0), {}
    for key, value in sorted(tensors_of(name).items()):
        shape = [
            4 * extent if axis < 2 and extent not in (1, 3, 12) else extent
            for axis, extent in enumerate(value.shape)
        ]
        if key.startswith("encoder.conv_in.conv."):
            shape[0] = 4 * value.shape[0]
        values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        tensors[key] = np.asarray(
            np.abs(values) + 1 if "running_var" in key else values, np.float16
        )
    return tensors, config_of(name) | {"attention_head_dim": 32, "latent_channels": 32}


@pytest.mark.parametrize("name", ["dc_ae_sana", "dc_ae_in"])
def test_a_single_file_in_either_spelling_gives_what_the_folder_gives(name):
    tensors, config = with_heads_of_32(name)
    folder, *files = (
        Vae(model, precision="plain")
        for model in (
            write_folder("vae", tensors, config),
            write_file("lone.safetensors", tensors),
            write_file("original.safetensors", original_dc_ae_names(tensors)),
        )
    )
    latent, picture = noise(1, 32, 2, 3) * 5, noise(1, 3, 16, 24)
    expected = folder.decode(latent), folder.encode(picture)
    assert all(np.isfinite(values).all() for values in expected)
    for vae in files:
        np.testing.assert_array_equal(vae.decode(latent), expected[0])
        np.testing.assert_array_equal(vae.encode(picture), expected[1])


def test_a_missing_tensor_has_its_original_name():
    tensors = original_dc_ae_names(with_heads_of_32("dc_ae_sana")[0])
    name = "decoder.stages.3.op_list.0.context_module.main.aggreg.0.1.weight"
    del tensors[name]
    model = write_file("vae.safetensors", tensors)
    assert f"'{name}' is missing" in error_of("compile-model", model, "-o", "b", "--size", "16x16")
