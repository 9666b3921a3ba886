"""Video VAEs, compiled. checkpoint_test.cpp holds their fp32 results to diffusers."""

import json
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import npuvae
from harness import NPUVAE, compile_model, error_of, noise, read_json, snr
from harness import npuvae as run
from npuvae._comfyui_arrays import ArrayVae
from small_vaes import MADE, config_of, decode, results_of, tensors_of, write_file, write_folder
from spellings import original_ltx_names, original_wan_names

pytestmark = pytest.mark.filterwarnings("error")

CLIP_VAES = ["wan21", "wan22", "ltx", "ltx095"]


@pytest.fixture(autouse=True)
def with_one_cache_for_all(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "video cache"))


def open_vae(name, **options):
    timestep = 0.05 if name == "ltx095" else 0
    return npuvae.Vae(MADE / name, **{"precision": "plain", "timestep": timestep} | options)


def mean_of(made):
    return np.split(made["encoded"], 2, axis=1)[0]


@pytest.mark.parametrize("name", ["qwen", *CLIP_VAES])
@pytest.mark.parametrize("backend", ["cpu", "sim"])
def test_loses_no_more_than_the_number_formats_do(name, backend):
    made, vae = results_of(name), open_vae(name, backend=backend)
    assert snr(made["decoded"], vae.decode(made["latent"])) > made["decoded_emulated_snr"] - 3
    assert snr(mean_of(made), vae.encode(made["picture"])) > made["encoded_emulated_snr"] - 3


@pytest.mark.parametrize(
    ("name", "part"),
    [("wan21", "decoder"), ("wan22", "decoder"), *((n, "encoder") for n in CLIP_VAES)],
)
def test_a_stream_equals_the_clip_in_one_piece(name, part):
    made = results_of(name)
    clip, call = (made["latent"], "decode") if part == "decoder" else (made["picture"], "encode")
    whole = npuvae.compile(
        MADE / name, "whole", input_shape=clip.shape, part=part, precision="plain"
    )
    expected = getattr(npuvae.Vae(whole), call)(clip)
    np.testing.assert_array_equal(getattr(open_vae(name), call)(clip), expected)


def test_any_length_and_batch_take_the_same_two_bundles(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    vae, latents = open_vae("wan21"), noise(2, 16, 5, 2, 3)
    clips = vae.decode(latents, scaled=True)
    assert clips.shape == (2, 3, 17, 16, 24)
    np.testing.assert_array_equal(vae.decode(latents[1:, :, :2], scaled=True), clips[1:, :, :5])
    assert len(list(Path("cache").glob("npuvae/sizes/*/*/manifest.json"))) == 2


def test_one_frame_is_a_picture():
    made, vae = results_of("qwen"), open_vae("qwen")
    picture = vae.decode(made["latent"][:, :, 0])
    np.testing.assert_array_equal(picture, vae.decode(made["latent"])[:, :, 0])
    assert vae.encode(picture).shape == (1, 4, 9, 11)
    # Each module has one product. The further ones are post_quant_conv's and two of to_qkv's.
    convs = [key for key, value in tensors_of("qwen").items() if key.startswith("decoder.")]
    modules = sum(key.endswith(".weight") and "time_conv" not in key for key in convs)
    bundle = compile_model(MADE / "qwen", Path("b"), "--size", "8x8")
    ops = [op for graph in read_json(bundle / "meta.json").values() for op in graph["op_list"]]
    products = [op for op in ops if any(".weight" in name for name in op["const_args"])]
    assert len(products) == modules + 3


def test_frames_come_as_they_finish():
    vae, latent, events = open_vae("wan21"), results_of("wan21")["latent"], []
    vae.decode_frames(latent, events.append, progress=events.append)
    steps = [event for event in events if isinstance(event, np.ndarray)]
    assert [step.shape[2] for step in steps] == [1, 4, 4]
    expected = vae.decode(latent)
    np.testing.assert_array_equal(np.concatenate(steps, axis=2), expected)
    fractions = [event for event in events if isinstance(event, float)]
    assert fractions == sorted(set(fractions))
    assert (events[0], events[-1]) == (0, 1)

    cancel, taken = threading.Event(), []
    with pytest.raises(npuvae.CancelledError):
        vae.decode_frames(latent, lambda step: (taken.append(step), cancel.set()), cancel=cancel)
    assert len(taken) == 1
    with pytest.raises(ZeroDivisionError):
        vae.decode_frames(latent, lambda step: 1 / (step.shape[2] - 4))
    np.testing.assert_array_equal(vae.decode(latent), expected)


def test_a_decoder_that_looks_ahead_gives_all_frames_at_once():
    steps = []
    open_vae("ltx").decode_frames(results_of("ltx")["latent"], steps.append)
    assert [step.shape for step in steps] == [results_of("ltx")["decoded"].shape]


def test_the_cpp_api_hands_over_the_same_frames():
    command = [NPUVAE.with_name("round_trip"), MADE / "wan21", "16", "24", "5"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    vae, ramp = npuvae.Vae(MADE / "wan21"), np.arange(3 * 5 * 16 * 24) % 17 / 16
    clip = vae.decode(vae.encode(ramp.reshape(1, 3, 5, 16, 24), scaled=True), scaled=True)
    expected = np.concatenate([clip[:, :, :1].ravel(), clip[:, :, 1:].ravel()])
    np.testing.assert_array_equal(np.array(printed.split(), np.float32), expected)


def test_clips_on_the_command_line():
    made, vae, plain = results_of("wan21"), open_vae("wan21"), ("--precision", "plain")
    clip = decode(MADE / "wan21", made["scaled"], "--scaled", *plain)
    np.testing.assert_array_equal(clip, vae.decode(made["scaled"], scaled=True))
    for output in ("clip.y4m", "frame_%02d.png"):
        run("decode", MADE / "wan21", "--input", "z.npy", "--scaled", "-o", output, *plain)
    assert Path("clip.y4m").read_bytes().count(b"FRAME\n") == len(list(Path().glob("*.png"))) == 9

    expected = vae.encode(clip)
    for source, least_snr in [("out.npy", 100), ("frame_%02d.png", 20)]:
        run("encode", MADE / "wan21", "--input", source, "-o", "again.npy", *plain)
        with np.errstate(divide="ignore"):
            assert snr(expected, np.load("again.npy")) > least_snr


@pytest.mark.parametrize(("step", "frames"), [("first", 1), ("later", 4)])
def test_a_step_is_a_bundle_like_any_other(step, frames):
    bundle = compile_model(MADE / "wan22", Path("b"), "--size", "32x16", "--step", step)
    with npuvae.Decoder(bundle) as decoder:
        assert decoder.output.shape == (1, 3, frames, 16, 32)
        assert list(decoder.inputs) == ["latent"]
    assert "decoder.up_blocks.0.resnets.1.conv2" in run("inspect", bundle).stdout
    run("check", MADE / "wan22", bundle, "--min-psnr", 10)
    with pytest.raises(npuvae.InvalidArgumentError, match="one step of a stream"):
        npuvae.Vae(bundle).decode(noise(1, 4, 1, 1, 2), scaled=True)


def test_a_later_step_cannot_start_a_clip():
    bundle = compile_model(MADE / "wan21", Path("b"), "--size", "16x16", "--step", "later")
    np.save("z.npy", noise(1, 16, 3, 2, 2))
    assert "cannot start a clip" in error_of("run", bundle, "--input", "z.npy", "-o", "out.npy")


def single_file(name):
    rename = original_ltx_names if name.startswith("ltx") else original_wan_names
    return write_file(f"{name}.safetensors", rename(tensors_of(name)))


@pytest.mark.parametrize("name", CLIP_VAES)
def test_single_files_hold_the_same(name):
    for part in ("decoder", "encoder"):
        options = ("--size", "32x32", "--part", part)
        if (name, part) in [("wan21", "decoder"), ("wan22", "decoder")]:
            options += ("--step", "later")
        folder, single = (
            (compile_model(model, Path("b"), *options) / "meta.bin").read_bytes()
            for model in (MADE / name, single_file(name))
        )
        assert single == folder
    if name != "wan22":
        folder, single = (
            json.loads(run("describe", model).stdout)["vae"]
            for model in (MADE / name, single_file(name))
        )
        assert single == folder


def ltx_with_header(**config):
    header = {"config": json.dumps({"vae": config})}
    return write_file("ltx.safetensors", original_ltx_names(tensors_of("ltx")), header)


@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate"])
def test_the_header_says_what_lies_beyond_the_border(mode):
    vae = npuvae.Vae(ltx_with_header(spatial_padding_mode=mode))
    latent = vae.encode(np.full((1, 3, 1, 32, 32), 0.5, np.float32))
    # Only zeros set the border of a plain picture apart.
    is_plain = np.ptp(latent, axis=(3, 4)).max() < np.abs(latent).max() / 100
    assert is_plain == (mode != "zeros")


def test_the_header_says_whether_the_decoder_is_causal():
    folder = write_folder("causal", tensors_of("ltx"), config_of("ltx") | {"decoder_causal": True})
    latent = results_of("ltx")["latent"]
    clip = decode(ltx_with_header(causal_decoder=True), latent)
    np.testing.assert_array_equal(clip, decode(folder, latent))
    assert not np.array_equal(clip, decode(MADE / "ltx", latent))


def test_comfyui_has_frames_as_a_batch():
    for name, form in [("wan21", "latent"), ("ltx095", "scaled")]:
        made, vae = results_of(name), ArrayVae(MADE / name, precision="plain")
        pixels = np.clip(np.moveaxis(made["decoded"], 1, -1) / 2 + 0.5, 0, 1)
        assert snr(pixels - 0.5, vae.decode(made[form]) - 0.5) > 20
        frames = np.moveaxis(made["picture"][0], 0, -1).astype(np.float32) / 2 + 0.5
        expected = open_vae(name).encode(made["picture"], scaled=form == "scaled")
        np.testing.assert_array_equal(vae.encode(np.concatenate([frames, frames[:2]])), expected)


def without(name, module):
    kept = {key: value for key, value in tensors_of(name).items() if module not in key}
    return write_folder(module, kept, config_of(name))


def test_refusals():
    noisy = {"decoder.mid_block.resnets.0.per_channel_scale1": noise(10, 1, 1)}
    untimed = {key: value for key, value in tensors_of("ltx095").items() if "scale_s" not in key}
    original = original_ltx_names(tensors_of("ltx"))

    def with_config(name, text):
        return write_file(f"{name}.safetensors", original, {"config": text})

    padded = '{"vae": {"spatial_padding_mode": "%s"}}'
    size, encoder = ("--size", "16x16"), ("--part", "encoder", "--input-shape")
    for model, options, cause in [
        (MADE / "wan21", (*encoder, "1x3x7x16x16"), "give 5 or 9"),
        (MADE / "wan21", (*encoder, "1x3x5x16x16", "--step", "later"), "takes 4 frame(s), not 5"),
        (MADE / "wan22", (*encoder, "1x3x1x16x15"), "patches of 2x2"),
        (MADE / "wan21", ("--input-shape", "1x4x2x2x2"), "batch x 16 x frames x height"),
        (MADE / "ltx", ("--input-shape", "1x8x100x1x1"), "at most 256 frames"),
        (MADE / "ltx", (*size, "--step", "first"), "looks at later frames"),
        (MADE / "sd", (*size, "--step", "first"), "a VAE of pictures"),
        (MADE / "ltx", (*size, "--timestep", "0.05"), "takes no timestep"),
        (MADE / "ltx095", (*size, "--timestep", "50"), "from 0 to 1"),
        (without("wan21", "up_blocks.1.resnets.0"), size, "resnets.0' is missing"),
        (
            without("wan21", "up_blocks.3.resnets.1"),
            size,
            "7 resnets in this part, and its config 8",
        ),
        (without("wan21", "time_conv"), size, "0 time_conv modules"),
        (without("ltx095", "up_blocks.0.resnets.1"), size, "3 resnets"),
        (write_file("a.safetensors", tensors_of("ltx") | noisy), size, "LTX-Video 0.9.1"),
        (write_file("b.safetensors", original_ltx_names(untimed)), size, "LTX-2"),
        (with_config("c", padded % "circular"), size, '"spatial_padding_mode" has "circular"'),
        (with_config("d", padded % "reflect"), ("--size", "8x8"), "a side of 1 is too short"),
        (with_config("e", "{"), size, "the config in its header"),
    ]:
        assert cause in error_of("compile-model", model, "-o", "refused", *options)
    with pytest.raises(npuvae.InvalidArgumentError, match="give 1 or 5"):
        open_vae("wan21").encode(noise(1, 3, 2, 16, 24))
    with pytest.raises(npuvae.InvalidArgumentError, match="x frames x"):
        open_vae("wan21").decode_frames(noise(1, 16, 2, 3), print)
