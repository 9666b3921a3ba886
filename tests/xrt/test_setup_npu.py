"""`setup-npu` with stand-ins for the wheels, on a made-up machine. Nothing is downloaded."""

import fcntl
import os
import re
import shutil
import subprocess
import sys

import pytest

from build_overlay import CAREFUL_FLAGS, RELEASES
from harness import ROOT, compile_model, error_of, files_in, npuvae
from install_toolchain import RELEASE_PAGES, pip_requirements
from pretend_npu import DEVICE, OVERLAY_TEXT, kernel_names
from self_test_report import faults_of
from setup_npu import MODELS_OF_SET
from stand_in_wheels import CODE_BYTES, write_wheels


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    return write_wheels(tmp_path_factory.mktemp("wheels") / "-my $(wheels) é")


@pytest.fixture
def cache(machine, wheels, monkeypatch):
    monkeypatch.delenv("NPUVAE_OVERLAY")
    monkeypatch.setenv("XDG_CACHE_HOME", str(machine / "my cache"))
    monkeypatch.setenv("NPUVAE_PYTHON", sys.executable)
    monkeypatch.setenv("PATH", f"{wheels}:{os.environ['PATH']}")
    return machine / "my cache/npuvae"


@pytest.fixture
def toolchain(cache, wheels):
    """As an earlier call has left it, without the time that pip takes."""
    for wheel in wheels.glob("*.whl"):
        shutil.unpack_archive(wheel, cache / "toolchain", "zip")
    for program in cache.glob("toolchain/*/bin/*"):
        program.chmod(0o755)
    return cache / "toolchain"


def setup(*options, status=0):
    # With no terminal and no --yes, it never downloads.
    return npuvae("setup-npu", *options, status=status, stdin=subprocess.DEVNULL)


def builds_in(cache):
    """By kernel set, from the flags that the stand-ins keep in an overlay."""
    texts = [file.read_text() for file in cache.glob("overlays/*/*.xclbin")]
    return {
        re.search(r"kernel: \w+_(\w+)", text)[1]: (
            "careful" if " ".join(CAREFUL_FLAGS) in text else "ordinary"
        )
        for text in texts
    }


def all_sets(build):
    return dict.fromkeys(kernel_names(), build)


def test_one_command_readies_the_npu(cache, wheels):
    assert "setup-npu" in npuvae("doctor", status=1).stdout
    text = setup("--wheels", wheels).stdout
    assert builds_in(cache) == all_sets("ordinary")
    estimate = OVERLAY_TEXT.with_name("size_estimate.txt").read_text()
    for name in kernel_names():
        low, high = re.search(rf"^code +{name} +(\d+) +(\d+)", estimate, re.MULTILINE).groups()
        assert re.search(rf"{name} +ordinary +12000 +16384 +{low} to {high}\n", text)
    assert re.search(r"firmware +ok.*matmul +identical.*the NPU is ready", text, re.DOTALL)

    found = subprocess.run([OVERLAY_TEXT.parents[3] / "bin/npuvae", "doctor"], capture_output=True)
    assert re.search(rf"overlay +ok .* in {cache}/overlays/", found.stdout.decode())


@pytest.mark.usefixtures("toolchain")
def test_a_missing_plugin_is_built_into_the_cache(cache, machine, monkeypatch):
    if (ROOT / "build/lib/npuvae/libnpuvae_xrt.so").exists():
        pytest.skip("this build has a plug-in of its own")
    monkeypatch.delenv("NPUVAE_XRT_PLUGIN")
    cmake = machine / "tools/cmake"
    cmake.parent.mkdir()
    monkeypatch.setenv("PATH", f"{cmake.parent}:{os.environ['PATH']}")
    cmake.write_text("#!/bin/sh\necho no XRT here >&2; exit 1\n")
    cmake.chmod(0o755)
    result = setup(status=1)
    assert re.search("plug-in was not built.*libxrt-dev.*no XRT here", result.stderr, re.DOTALL)
    assert builds_in(cache) == all_sets("ordinary")

    # The real CMake and XRT have their turn in test_real_xrt.py.
    cmake.write_text(
        '#!/bin/sh\n[ "$1" = --build ] || exec test -e "$2/plugin.cpp"\n'
        f'install -D "{machine}/plugin" "$2/lib/npuvae/libnpuvae_xrt.so"\n'
    )
    setup("--build-only")
    assert len(list(cache.glob("overlays/*/libnpuvae_xrt.so"))) == 1
    npuvae("doctor")


def test_it_says_what_it_would_download_and_waits_for_consent(cache):
    result = setup(status=2)
    for package, page in RELEASE_PAGES.items():
        assert f"{package} {RELEASES[package]}, from {page}\n" in result.stdout
        assert {f"--find-links={page}", f"{package}=={RELEASES[package]}"} <= {
            *pip_requirements(None)
        }
    assert "nothing was downloaded; agree with --yes" in result.stderr
    assert not (cache / "toolchain").exists()


@pytest.mark.usefixtures("toolchain")
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("too-large", f"its code takes {CODE_BYTES['too-large']} bytes"), ("crash", "clang++ failed")],
)
def test_a_set_that_does_not_build_gets_a_careful_build(cache, monkeypatch, fault, cause):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    text = setup("--build-only").stdout
    assert f"The set curves was not built: {cause}" in text
    assert re.search(
        rf"Trying a careful build.*curves +careful +{CODE_BYTES['careful']} ", text, re.S
    )
    assert builds_in(cache) == all_sets("ordinary") | {"curves": "careful"}


@pytest.mark.usefixtures("toolchain")
def test_a_failed_rung_gets_a_careful_build(cache, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "wrong")
    text = setup().stdout
    assert re.search(r"curves +differs.*Trying a careful build.*NPU is ready", text, re.DOTALL)
    assert builds_in(cache) == all_sets("ordinary") | {"curves": "careful"}


@pytest.mark.usefixtures("toolchain")
def test_a_set_that_never_builds_does_not_block_the_others(cache, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "crash-always")
    text = setup(status=1).stdout
    assert re.search(r"The set curves is left out: clang\+\+ failed.*\n  It is for TAESD", text)
    assert "The self-test holds for attention and gates" in text
    assert "NPU is ready" not in text
    assert builds_in(cache) == dict.fromkeys(["attention", "gates", "pixels"], "ordinary")
    assert "overlay-curves.xclbin is missing" in npuvae("doctor", status=1).stdout


@pytest.mark.usefixtures("toolchain")
def test_nor_does_a_set_with_a_wrong_kernel(machine, cache, monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "wrong-kernel:exponentiate")
    text = setup(status=1).stdout
    assert "no pipelining, for attention, pixels.\n" in text
    assert "The set attention is left out: the rung attention goes wrong, even with a" in text
    assert "It is for Stable Diffusion" in text
    assert builds_in(cache) == {"gates": "ordinary", "curves": "ordinary"}
    taesd = ROOT / "tests/frontend/exports/taesd.onnx"
    bundle = compile_model(taesd, machine / "bundle", "--input-shape", "1x4x2x2")
    npuvae("check", taesd, bundle, "--backend", "xrt")


def test_every_set_names_its_models():
    assert list(MODELS_OF_SET) == list(kernel_names())


def test_if_only_switching_fails_one_set_is_kept():
    switch = {"name": "switch", "kernel_sets": ["attention", "curves"]}
    assert list(faults_of([switch], list(kernel_names()))) == ["gates", "curves", "pixels"]
    gelu = {"name": "gates/gelu", "kernel_sets": ["gates"]}
    assert list(faults_of([switch, gelu], list(kernel_names()))) == ["gates"]


@pytest.mark.usefixtures("toolchain", "low_memlock")
@pytest.mark.parametrize(("fault", "builds"), [("", all_sets("ordinary")), ("buffer", {})])
def test_a_failed_check_of_the_machine_needs_its_remedy(cache, monkeypatch, fault, builds):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", fault)
    text = setup(status=1).stdout
    assert re.search(r"checks of the machine fail: memlock\..* Follow the remedies", text)
    assert "NPU is ready" not in text
    assert "Trying" not in text
    assert builds_in(cache) == builds


@pytest.mark.usefixtures("toolchain")
@pytest.mark.parametrize(("fault", "finding"), [("timeout", "adds"), ("buffer", "could not start")])
def test_overlays_that_fail_are_kept_from_the_back_end(cache, monkeypatch, fault, finding):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", fault)
    text = setup(status=1).stdout
    assert f"The first rung to go wrong is dma, which {finding}" in text
    assert "No core code had run" in text
    assert "Trying" not in text
    assert not builds_in(cache)


@pytest.mark.usefixtures("toolchain")
def test_without_an_npu_it_builds_and_says_what_is_left(machine, cache, monkeypatch):
    (machine / DEVICE / "vendor").unlink()
    monkeypatch.setenv("NPUVAE_OVERLAY", "/elsewhere.xclbin")
    result = setup(status=1)
    assert "BIOS" in result.stdout
    assert "They are untested" in result.stdout
    assert "unset NPUVAE_OVERLAY" in result.stderr
    assert builds_in(cache) == all_sets("ordinary")


def test_a_failure_keeps_the_toolchain_and_the_overlays(machine, cache, toolchain, monkeypatch):
    setup("--build-only", "--careful")
    before = files_in(toolchain)
    assert "pip cannot install" in setup("--wheels", machine / "dev", status=2).stderr
    assert files_in(toolchain) == before

    monkeypatch.setenv("STAND_IN_FAULT", "crash-always")
    text = setup("--build-only", status=1).stdout
    assert "clang++ failed; its files are in" in text
    assert "They still get the earlier" in text
    assert builds_in(cache) == all_sets("ordinary") | {"curves": "careful"}

    (toolchain / "llvm-aie/bin/clang++").write_text("#!/bin/sh\nexit 1\n")
    assert "no kernel set was built" in setup(status=2).stderr
    assert builds_in(cache) == all_sets("ordinary") | {"curves": "careful"}


def test_a_folder_may_hold_another_release(machine, toolchain):
    others = write_wheels(machine / "others", peano_release="23.0.0")
    assert "warning: llvm-aie is 23.0.0" in setup("--wheels", others, "--build-only").stderr
    assert [info.name for info in toolchain.glob("llvm*-info")] == ["llvm_aie-23.0.0.dist-info"]


def test_what_is_missing_is_named_before_any_work(cache, monkeypatch):
    assert "does not exist" in error_of("setup-npu", "--wheels", "nowhere")
    cache.mkdir(parents=True)
    with (cache / "toolchain.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another `npuvae setup-npu`" in setup(status=2).stderr
    monkeypatch.setenv("PATH", "/nonexistent")
    assert "libxrt-utils" in setup(status=2).stderr
    monkeypatch.delenv("NPUVAE_PYTHON")
    assert "install Python 3.11" in setup(status=2).stderr
