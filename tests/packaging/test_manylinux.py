"""The manylinux wheel, in the chroot with only Python that scripts/check-wheel makes."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import trained_models
from PIL import Image

from harness import ROOT, SAMPLE_LATENT, SAMPLE_MODEL, onnx_runtime, psnr

pytestmark = pytest.mark.manylinux

CHROOT = ROOT / "build-wheel/trixie"
HOME = CHROOT / "tmp/home"
LATENT = ROOT / "tests/tools/latents/sd_astronaut.npy"
PROVIDER_USER = """
import numpy as np
import npuvae.onnxruntime
import onnxruntime as ort

options = ort.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
npuvae.onnxruntime.add_provider(options)
session = ort.InferenceSession("sample_decoder.onnx", options, enable_fallback=False)
latent = np.load("sample_latent.npy")
np.save("provided.npy", session.run(None, {session.get_inputs()[0].name: latent})[0])
"""


def call(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def inside(*command):
    """As this user, and with a /proc."""
    return call(
        *([] if os.geteuid() == 0 else ["sudo"]),
        *("unshare", "--pid", "--fork", "--mount-proc", f"--root={CHROOT}", "--wd=/tmp/home"),
        *(f"--setuid={os.getuid()}", f"--setgid={os.getgid()}"),
        *("env", "-i", "HOME=/tmp/home", "PATH=/tmp/home/venv/bin:/usr/bin", *command),
    )


@pytest.fixture(scope="module", autouse=True)
def installed():
    """The chroot has none of this machine's network settings, so pip downloads outside it."""
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    (wheel,) = ROOT.glob("build-wheel/dist/*.whl")
    for file in (wheel, LATENT, SAMPLE_LATENT, SAMPLE_MODEL):
        shutil.copy(file, HOME)
    call(
        *(sys.executable, "-m", "pip", "download", "--dest", HOME / "wheels"),
        *("--python-version=3.13", "--only-binary=:all:", "numpy", "onnxruntime"),
    )
    inside("python3", "-m", "venv", "venv")
    inside("pip", "install", "--no-index", "--find-links=wheels", "--no-compile", wheel.name)


def test_one_command_decodes_with_the_hubs_vae(tmp_path):
    weights = trained_models.download("sd")
    shutil.copy(weights, HOME / "vae.safetensors")
    inside("npuvae", "decode", "vae.safetensors", "--input", LATENT.name, "-o", "picture.png")
    picture = np.asarray(Image.open(HOME / "picture.png")).transpose(2, 0, 1)[np.newaxis]
    model = trained_models.write_decoder(weights, tmp_path / "sd.onnx")
    expected = onnx_runtime(model, np.load(LATENT).astype(np.float32))
    assert psnr(expected.clip(-1, 1), picture / 127.5 - 1) > 50


def test_the_simulator_runs_what_is_compiled_for_the_npu():
    inside("npuvae", "compile-model", SAMPLE_MODEL.name, "-o", "bundle", "--require-npu")
    inside("npuvae", "run", "bundle", "--input", SAMPLE_LATENT.name, "--backend=sim", "-o", "s.npy")
    assert psnr(onnx_runtime(SAMPLE_MODEL, np.load(SAMPLE_LATENT)), np.load(HOME / "s.npy")) > 40


def test_the_stock_onnx_runtime_loads_the_provider():
    inside("pip", "install", "--no-index", "--find-links=wheels", "--no-compile", "onnxruntime")
    inside("python", "-c", PROVIDER_USER)
    expected = onnx_runtime(SAMPLE_MODEL, np.load(SAMPLE_LATENT))
    assert psnr(expected, np.load(HOME / "provided.npy")) > 40


def test_what_is_linked_statically_is_hidden():
    (prefix,) = HOME.glob("venv/lib/*/site-packages/npuvae/_prefix")
    for file, exported in {
        "bin/npuvae": r"[^_].*|_[^Z].*",
        "lib/libnpuvae.so.1": r"npuvae_.*|NPUVAE_.*",
        "lib/libnpuvae_onnxruntime.so": r"CreateEpFactories|ReleaseEpFactory",
    }.items():
        names = call("nm", "--dynamic", "--defined-only", "--just-symbols", prefix / file).split()
        assert [name for name in names if not re.fullmatch(exported, name)] == []
