"""The forms in which a checkpoint comes. checkpoint_test.cpp holds the folders to diffusers."""

import json
import shutil
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from harness import compile_model, error_of, noise, npuvae, onnx_runtime, read_json, snr
from small_vaes import (
    MADE,
    WEIGHTS,
    config_of,
    decode,
    tensors_of,
    with_32_groups,
    write_file,
    write_folder,
)
from spellings import early_diffusers_names, original_names, renamed, taesd_names
from taef2 import make_taef2

SIZE = ("--size", "16x16")
OTHER = np.zeros(3, np.float16)


def weights_of(model, *options):
    """The same layers in the same order give the same bytes."""
    return (compile_model(model, Path("bundle"), *SIZE, *options) / "meta.bin").read_bytes()


def refusal(model, *options):
    message = error_of("compile-model", model, "-o", "refused", *(options or SIZE))
    assert not list(Path().glob("refused*"))
    return message


def families_of(model, *options):
    described = json.loads(npuvae("describe", model, *options).stdout)["vae"]
    return [scaling["family"] for scaling in described.get("scalings", [])]


def prefixed(prefix, tensors):
    return {prefix + name: value for name, value in tensors.items()}


@pytest.mark.parametrize("part", ["decoder", "encoder"])
def test_every_spelling_of_one_vae(part):
    tensors, config = with_32_groups("sd")
    expected = weights_of(write_folder("pipeline/vae", tensors, config), "--part", part)
    original = original_names(tensors)
    forms = {
        "new.safetensors": tensors,
        "early.safetensors": early_diffusers_names(tensors),
        "my väe.sft": original | {"loss.logvar": OTHER, "model_ema.decay": OTHER},
        "sd.safetensors": prefixed("first_stage_model.", original) | {"model.x": OTHER},
        "flux.safetensors": prefixed("vae.", original) | {"text_encoders.x": OTHER},
    }
    for model in ["pipeline", f"pipeline/vae/{WEIGHTS}", *map(write_file, forms, forms.values())]:
        assert weights_of(model, "--part", part) == expected, model


def test_flux2_as_its_own_code_has_it():
    tensors, config = with_32_groups("flux2")
    inside = {"^post_quant": "decoder.post_quant", "^quant": "encoder.quant"}
    single = write_file("ae.safetensors", renamed(original_names(tensors), inside))
    folder = write_folder("vae", tensors, config)
    for part in ("decoder", "encoder"):
        assert weights_of(single, "--part", part) == weights_of(folder, "--part", part)
    assert families_of(single) == ["flux2"]


def test_taesd_with_a_file_for_each_part():
    for part, other in [("decoder", "encoder"), ("encoder", "decoder")]:
        file = write_file("taesd.safetensors", taesd_names(tensors_of("taesd"), part))
        assert weights_of(file, "--part", part) == weights_of(MADE / "taesd", "--part", part)
        assert f"TAESD's {part} alone" in refusal(file, "--part", other, *SIZE)


def test_taef2_agrees_with_its_onnx_form():
    tensors, model = make_taef2()
    latent = noise(1, 32, 3, 4)
    expected = onnx_runtime(model, latent) * 2 - 1
    assert snr(expected, decode(write_file("taef2.safetensors", tensors), latent)) > 30


@pytest.mark.parametrize("dtype", [np.float32, np.float64, ml_dtypes.bfloat16])
def test_number_formats(dtype):
    tensors = {name: value.astype(dtype) for name, value in tensors_of("sd").items()}
    assert weights_of(write_folder("vae", tensors, config_of("sd"))) == weights_of(MADE / "sd")


def test_variants_shards_and_links():
    expected = weights_of(MADE / "sd")
    folder = Path("vae")
    folder.mkdir()
    text = (MADE / "sd/config.json").read_text().replace("\n", "\r\n")
    (folder / "config.json").write_text(text, encoding="utf-8-sig", newline="")
    variant = folder / "diffusion_pytorch_model.fp16.safetensors"
    variant.symlink_to(shutil.copy(MADE / "sd" / WEIGHTS, Path("blob").absolute()))
    assert weights_of(folder) == weights_of(variant) == expected

    tensors = tensors_of("sd")
    places = {name: f"shard-{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for shard in set(places.values()):
        write_file(
            folder / shard, {name: tensors[name] for name in places if places[name] == shard}
        )
    (folder / f"{WEIGHTS}.index.json").write_text(json.dumps({"weight_map": places}))
    variant.unlink()
    assert weights_of(folder) == expected


@pytest.mark.parametrize("part", ["decoder", "encoder"])
def test_check_knows_the_part_and_names_the_modules(part):
    bundle = compile_model(MADE / "sd", Path("bundle"), "--size", "24x16", "--part", part)
    report = npuvae("check", MADE / "sd", bundle, "--per-layer", "--min-psnr", 30).stdout
    assert f"{part}.mid_block.resnets.1.conv2" in report
    raised = weights_of(
        MADE / "sd", "--part", part, "--precise", f"{part}.mid_block.resnets.1.conv2"
    )
    assert len(raised) > len(weights_of(MADE / "sd", "--part", part))


@pytest.mark.parametrize(
    ("channels", "beside", "families"),
    [
        (4, "model.x", ["sd", "sdxl"]),
        (4, "cond_stage_model.transformer.x", ["sd"]),
        (4, "conditioner.embedders.0.x", ["sdxl"]),
        (4, "edm_mean", []),
        (16, "model.x", ["sd3", "flux1"]),
        (16, "model.diffusion_model.joint_blocks.0.x", ["sd3"]),
        (16, "model.diffusion_model.double_blocks.0.x", ["flux1"]),
        (12, "model.x", []),
    ],
)
def test_what_a_whole_checkpoint_tells_of_its_family(channels, beside, families):
    tensors = prefixed("first_stage_model.", original_names(with_32_groups("sd", channels)[0]))
    assert families_of(write_file("whole.safetensors", tensors | {beside: OTHER})) == families


def test_a_family_must_fit():
    assert families_of(MADE / "sd", "--family", "sdxl") == ["sdxl"]
    assert "have 16 channels" in refusal(MADE / "sd", "--family", "sd3", *SIZE)
    assert "choose from sd, sdxl" in refusal(MADE / "sd", "--family", "sd4", *SIZE)
    assert "a scaling of its own" in refusal(MADE / "taesd", "--family", "sd", *SIZE)


CONV = "decoder.up_blocks.1.resnets.1.conv1.weight"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({CONV: None}, f"'{CONV}' is missing"),
        ({"post_quant_conv.bias": None}, "'post_quant_conv.bias' is missing"),
        ({"decoder.extra.weight": OTHER}, "'decoder.extra.weight' is left over"),
        ({"quantize.embedding.weight": OTHER}, "'quantize.embedding.weight' is left over"),
        ({CONV: noise(6, 5, 3, 3)}, f"'{CONV}' has the shape 6x5x3x3, where 6x6x3x3 is needed"),
        ({CONV: noise(6, 6, 3)}, f"'{CONV}' has 3 axes"),
        ({CONV: noise(0, 6, 3, 3)}, "1 to 2^27 elements"),
        ({CONV: noise(6, 6, 3, 3) * np.inf}, f"'{CONV}': it holds a NaN or an infinity"),
        ({CONV: np.zeros((6, 6, 3, 3), np.int8)}, f"'{CONV}': its dtype is I8"),
        ({CONV: noise(6, 6, 3, 3, 3)}, "over time in a VAE of another kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tensors(changes, cause):
    tensors = {
        key: value for key, value in (tensors_of("sd") | changes).items() if value is not None
    }
    assert cause in refusal(write_folder("vae", tensors, config_of("sd")))


@pytest.mark.parametrize(
    "module", ["decoder.up.2.block.1.", "post_quant_conv.", "decoder.mid.attn"]
)
def test_a_whole_module_that_a_single_file_lacks(module):
    tensors = original_names(with_32_groups("sd")[0])
    kept = {name: value for name, value in tensors.items() if not name.startswith(module)}
    message = refusal(write_file("whole.safetensors", prefixed("first_stage_model.", kept)))
    assert f"'first_stage_model.{module}" in message
    assert "is missing" in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"_class_name": "AutoencoderKLTemporalDecoder"}, "class AutoencoderKLTemporalDecoder"),
        ({"act_fn": "gelu"}, '"act_fn" has "gelu"'),
        ({"up_block_types": ["AttnUpDecoderBlock2D"]}, "AttnUpDecoderBlock2D"),
        ({"norm_num_groups": 0}, "do not divide into 0 groups"),
        ({"norm_num_groups": "3"}, 'config.json: "norm_num_groups" must be a whole number'),
        ({"layers_per_block": 1 << 62}, "resnets.2.norm1.weight' is missing"),
        ({"layers_per_block": 0}, "is left over"),
        ({"block_out_channels": [6] * 70}, "70 levels"),
        ({"scaling_factor": 0}, "the scale not 0"),
        ({"latents_mean": [0], "latents_std": [1]}, "4 numbers each"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_configs(changes, cause):
    assert cause in refusal(write_folder("vae", tensors_of("sd"), config_of("sd") | changes))


def test_files_that_are_no_checkpoint():
    whole = (MADE / "sd" / WEIGHTS).read_bytes()
    entry = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}
    header = json.dumps({"a": entry, "b": entry}).encode()
    for contents, cause in [
        (whole[:-1], "cut short"),
        (whole[:99], "cut short"),
        (b"<!doctype html>", "not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\3\4" + bytes(40), "safetensors.torch.save_file"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF", "such a pickle can run code"),
        (b"GGUF" + bytes(40), "GGUF file"),
        (struct.pack("<Q", len(header)) + header + bytes(4), "'b' overlaps another"),
    ]:
        Path("vae.safetensors").write_bytes(contents)
        assert cause in refusal("vae.safetensors")
    assert "such as 'lora_up'" in refusal(write_file("lora.safetensors", {"lora_up": OTHER}))
    assert "norm_num_groups" in refusal(write_file("narrow.safetensors", tensors_of("sd")))
    assert "name its folder" in refusal(MADE / "sd/config.json")
    Path("vae").mkdir()
    assert f"no {WEIGHTS}" in refusal("vae")
    Path("vae/diffusion_pytorch_model.bin").write_bytes(b"PK\3\4" + bytes(40))
    assert "PyTorch checkpoint" in refusal("vae")


def test_sizes():
    assert "give --size or --input-shape" in refusal(MADE / "sd", "--fusion", "full")
    assert "try 24x16" in refusal(MADE / "sd", "--size", "20x16")
    assert "batch x 4 x height x width" in refusal(MADE / "sd", "--input-shape", "1x3x4x4")
    assert "encoder.down_blocks" in refusal(MADE / "sd", "--size", "2x2", "--part", "encoder")
    bundle = compile_model(MADE / "sd", Path("bundle"), "--input-shape", "latent=2x4x3x5")
    assert read_json(bundle / "manifest.json")["output"]["shape"] == [2, 3, 24, 40]
