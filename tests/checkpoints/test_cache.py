"""The cache of sizes."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import NPUVAE, ROOT, compile_model, error_of, noise, npuvae
from harness import decode as run_bundle
from small_vaes import MADE, config_of, decode, tensors_of, with_32_groups, write_folder

SIZES = Path("my cache/npuvae/sizes")


def compiles(model, height, width, *options):
    np.save("z.npy", noise(1, 4, height, width) * 5)
    result = npuvae("decode", model, "--input", "z.npy", "-o", "out.npy", *options)
    return "compiling" in result.stderr


def cached():
    return sorted(path.parent.name for path in SIZES.glob("*/*/manifest.json"))


@pytest.fixture
def wide_model():
    return write_folder("wide", *with_32_groups("sd"))


def test_the_default_precision_is_stored_once():
    assert compiles(MADE / "taesd", 1, 1, "--backend", "sim")
    assert not compiles(MADE / "taesd", 1, 1, "--backend", "sim", "--precision", "standard")


def test_each_size_is_compiled_once_and_can_be_listed_and_cleared():
    model = MADE / "sd"
    assert [compiles(model, 2, width) for width in (2, 3, 2, 3)] == [True, True, False, False]
    assert not compiles(model / "../sd", 2, 2, "--family", "sdxl", "--scaled")
    assert compiles(model, 2, 2, "--precision", "plain")
    *lines, total = npuvae("cache").stdout.splitlines()
    assert [line.split()[2] for line in lines] == ["1x4x2x2", "1x4x2x2", "1x4x2x3"]
    assert lines[0].endswith(f"{model} (decoder, plain) for cpu")
    assert total.startswith("3 size(s)")

    (SIZES / "notes").mkdir()
    assert "removed 3 size(s)" in npuvae("cache", "clear").stdout
    assert [path.name for path in SIZES.iterdir()] == ["notes"]


def test_sizes_share_their_weights_and_decode_as_bundles_do(wide_model):
    latent = noise(1, 4, 5, 3)
    for backend, default in {"cpu": "full", "sim": "standard"}.items():
        compiles(wide_model, 2, 2, "--backend", backend)
        options = ("--size", "24x40", "--precision", default)
        bundle = compile_model(wide_model, Path("bundle"), *options)
        expected = run_bundle(bundle, latent, Path(), "--backend", backend)
        np.testing.assert_array_equal(decode(wide_model, latent, "--backend", backend), expected)
    with_each_precision = list(SIZES.glob("*/1x4x5x3"))
    assert len(with_each_precision) == 2
    for second in with_each_precision:
        unshared = sum(
            file.stat().st_size
            for file in (*second.glob("weights.*"), second / "meta.bin")
            if file.stat().st_nlink == 1
        )
        assert unshared < (bundle / "weights.bin").stat().st_size / 2


def test_what_is_compiled_for_cpu_alone_is_not_offered_to_the_array():
    model, options = MADE / "sd", ("--precision", "standard", "--backend")
    assert compiles(model, 2, 2, *options, "cpu")
    (bundle,) = SIZES.glob("*/1x4x2x2")
    refusal = error_of("run", bundle, "--input", "z.npy", "-o", "out.npy", "--backend", "sim")
    assert "compiled with --cpu-only" in refusal
    assert compiles(model, 2, 2, *options, "sim")
    assert not compiles(model, 2, 2, *options, "cpu")


def test_a_model_that_has_changed_is_compiled_again():
    tensors, config = tensors_of("sd"), config_of("sd")
    latent, model = noise(1, 4, 2, 2), write_folder("vae", tensors, config)
    before = decode(model, latent)
    tensors["decoder.conv_out.bias"] += 1
    write_folder(model, tensors, config)
    np.testing.assert_allclose(decode(model, latent), before + 1, atol=0.03)
    (model / "config.json").write_text('{"norm_num_groups": 3, "scaling_factor": 0.25}')
    np.testing.assert_array_equal(decode(model, latent, "--scaled"), decode(model, latent * 4))
    assert cached() == ["1x4x2x2"]


def test_so_is_one_whose_external_data_has():
    for file in (ROOT / "tests/frontend/exports").glob("sd_dynamo_21_external.*"):
        shutil.copy(file, file.name)
    model, data = Path("sd_dynamo_21_external.onnx"), Path("sd_dynamo_21_external.onnx.data")
    assert [compiles(model, 5, 7), compiles(model, 5, 7)] == [True, False]
    data.write_bytes(data.read_bytes())
    assert compiles(model, 5, 7)


@pytest.mark.parametrize("file", ["*/meta.bin", "*/weights.delta", "*/manifest.json", "model.json"])
def test_damage_is_mended(file):
    backend = ("--backend", "sim" if "weights" in file else "cpu")
    compiles(MADE / "sd", 2, 2, *backend)
    latent = noise(1, 4, 2, 3)
    expected = decode(MADE / "sd", latent, *backend)
    for path in SIZES.glob(f"*/{file}"):
        path.write_bytes(path.read_bytes()[:-5])
    np.testing.assert_array_equal(decode(MADE / "sd", latent, *backend), expected)
    assert cached() == ["1x4x2x3"]


def test_the_sizes_used_longest_ago_make_room(wide_model, monkeypatch):
    # Without their streams, these sizes would be too small for a limit in megabytes.
    for width in (2, 3, 4, 2):
        compiles(MADE / "sd", 2, width, "--backend", "sim")
    megabytes = [float(line.split()[0]) for line in npuvae("cache").stdout.splitlines()[:-1]]
    assert sum(megabytes) > 1
    monkeypatch.setenv("NPUVAE_CACHE_MB", str(int(sum(megabytes))))
    compiles(MADE / "sd", 2, 5, "--backend", "sim")
    assert "1x4x2x3" not in cached()
    assert {"1x4x2x2", "1x4x2x5"} <= set(cached())

    monkeypatch.setenv("NPUVAE_CACHE_MB", "0")
    assert [compiles(wide_model, 2, 2), compiles(wide_model, 2, 2)] == [True, False]
    assert len(list(SIZES.iterdir())) == len(cached()) == 1
    monkeypatch.setenv("NPUVAE_CACHE_MB", "2GB")
    assert "whole number of megabytes" in error_of("cache")


def test_processes_that_start_together_compile_once():
    np.save("z.npy", noise(1, 4, 2, 2) * 5)
    command = [NPUVAE, "decode", MADE / "sd", "--input", "z.npy", "-o"]
    processes = [
        subprocess.Popen([*command, f"{index}.npy"], stderr=subprocess.PIPE, text=True)
        for index in range(4)
    ]
    logs = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, logs
    assert sum("compiling" in log for log in logs) == 1
    assert len({Path(f"{index}.npy").read_bytes() for index in range(4)}) == 1


def test_without_a_cache_nothing_is_left_behind(monkeypatch):
    Path("my cache").write_text("a file")
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", "temporary")
    np.save("z.npy", noise(1, 4, 2, 2) * 5)
    result = npuvae("decode", MADE / "sd", "--input", "z.npy", "-o", "out.npy")
    assert "will not be kept" in result.stderr
    assert not list(Path("temporary").iterdir())
