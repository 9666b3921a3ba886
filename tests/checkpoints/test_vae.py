"""npuvae.Vae, and the C API below it."""

import subprocess
import threading

import numpy as np
import pytest

import npuvae
from harness import NPUVAE, noise, snr
from small_vaes import MADE, results_of, with_32_groups, write_file

pytestmark = pytest.mark.filterwarnings("error")


def test_agrees_with_diffusers_at_one_size_after_another():
    made = results_of("flux1")
    with npuvae.Vae(MADE / "flux1") as vae:
        assert vae.backend == "auto"
        picture = vae.decode(made["scaled"], scaled=True)
        assert vae.decode(noise(2, 16, 2, 2), scaled=True).shape == (2, 3, 4, 4)
        assert snr(made["decoded"], picture) > 25
        assert snr(made["encoded"], vae.encode_distribution(made["picture"])) > 25
        scaled_mean = (made["encoded"][:, :16] - 0.1159) * 0.3611
        assert snr(scaled_mean, vae.encode(made["picture"], scaled=True)) > 25
        respelled = np.asfortranarray(made["scaled"][0], np.float64)
        np.testing.assert_array_equal(vae.decode(respelled, scaled=True), picture)
        assert vae.backend == "cpu"
    with pytest.raises(npuvae.InvalidArgumentError, match="closed"):
        vae.decode(made["latent"])


def test_scaling_options():
    model, scaled = write_file("vae.safetensors", with_32_groups("sd")[0]), noise(1, 4, 2, 2)
    vae = npuvae.Vae(model)
    with pytest.raises(npuvae.InvalidArgumentError, match="sd or sdxl"):
        vae.decode(scaled, scaled=True)
    with pytest.warns(npuvae.VaeWarning, match="--scaled") as caught:
        vae.decode(scaled)
    assert caught[0].filename == __file__
    for options, own in [
        ({"family": "sdxl"}, scaled / np.float32(0.13025)),
        ({"latent_scale": 0.25, "latent_shift": 1}, scaled * 4 + 1),
    ]:
        picture = npuvae.Vae(model, **options).decode(scaled, scaled=True)
        np.testing.assert_array_equal(picture, vae.decode(own))


def test_progress_covers_the_batch_and_can_cancel():
    vae, latents = npuvae.Vae(MADE / "sd"), noise(3, 4, 2, 2) * 5
    fractions, cancel = [], threading.Event()
    expected = vae.decode(latents, progress=fractions.append)
    assert fractions == sorted(set(fractions))
    assert (fractions[0], fractions[-1]) == (0, 1)
    with pytest.raises(npuvae.CancelledError):
        vae.decode(latents, progress=lambda _: cancel.set(), cancel=cancel)
    np.testing.assert_array_equal(vae.decode(latents), expected)


def test_failures_leave_it_usable():
    with pytest.raises(npuvae.InvalidArgumentError, match="cannot read absent"):
        npuvae.Vae("absent")
    vae = npuvae.Vae(MADE / "taesd")
    for call, error, cause in [
        (lambda: vae.decode(noise(1, 5, 2, 2)), npuvae.CompileError, "^cannot use .* not 1x5x2x2"),
        (lambda: vae.decode(noise(1, 4, 0, 2)), npuvae.InvalidArgumentError, "1x4x0x2"),
        (lambda: vae.decode(1.0), npuvae.InvalidArgumentError, "shape"),
        (lambda: vae.encode(np.zeros((3, 8, 8), np.uint8)), npuvae.InvalidArgumentError, "uint8"),
        (lambda: vae.encode_distribution(noise(3, 8, 8)), npuvae.CompileError, "no distribution"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert vae.decode(noise(1, 4, 2, 2)).shape == (1, 3, 16, 16)


def test_a_result_that_is_not_finite_gives_a_warning():
    vae = npuvae.Vae(MADE / "sd")
    for call, shape in (vae.decode, (2, 4, 2, 2)), (vae.encode, (1, 3, 8, 8)):
        given = noise(*shape) * 5
        given[-1] = 3e38
        with pytest.warns(npuvae.VaeWarning, match="NaN or infinite") as caught:
            result = call(given)
        assert str(caught[0].message).startswith(f"{np.sum(~np.isfinite(result))} values ")
        assert np.isfinite(call(noise(*shape) * 5)).all()

    steps, latent = [], np.full((1, 8, 2, 2, 3), 3e38)
    with pytest.warns(npuvae.VaeWarning, match="NaN or infinite") as caught:
        npuvae.Vae(MADE / "ltx").decode_frames(latent, steps.append)
    assert str(caught[0].message).startswith(f"{np.sum(~np.isfinite(steps))} values ")


def test_an_identity_stands_for_the_files():
    tensors, latent = with_32_groups("sd")[0], noise(1, 4, 2, 2) * 7
    first = npuvae.Vae(write_file("a.safetensors", tensors), identity="one").decode(latent)
    tensors["decoder.conv_out.bias"] += 1
    other = write_file("b.safetensors", tensors)
    np.testing.assert_array_equal(npuvae.Vae(other, identity="one").decode(latent), first)
    assert np.mean(npuvae.Vae(other, identity="two").decode(latent) - first) > 0.9


def test_compile_takes_a_checkpoint():
    made = results_of("sd")
    bundle = npuvae.compile(MADE / "sd", "bundle", size=(24, 16), part="encoder", family="sdxl")
    latent = npuvae.Vae(bundle).encode(made["picture"], scaled=True)
    assert snr(made["encoded"][:, :4] * 0.13025, latent) > 25


def test_the_cpp_api_gives_the_same():
    def round_trip(model):
        command = [NPUVAE.with_name("round_trip"), model, "8", "12"]
        return subprocess.run(command, capture_output=True, text=True).stdout

    vae, ramp = npuvae.Vae(MADE / "flux2"), np.arange(3 * 8 * 12).reshape(3, 8, 12) % 17 / 16
    expected = vae.decode(vae.encode(ramp, scaled=True), scaled=True)
    printed = np.array(round_trip(MADE / "flux2").split(), np.float32)
    np.testing.assert_array_equal(printed, expected.ravel())
    assert round_trip(MADE).startswith("status 9: ")
