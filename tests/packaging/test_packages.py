"""Each way of installing npuvae decodes the sample, away from the checkout."""

import os
import re
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT, run

import numpy as np
import pytest
from PIL import Image

from harness import ROOT, SAMPLE_LATENT, SAMPLE_MODEL, onnx_runtime, psnr
from pretend_npu import kernel_names
from stand_in_wheels import write_wheels

BUILD = ROOT / "build"
OLD_BUNDLE = ROOT / "tests/stored/bundle_v1"
PYTHON_USER = """
import sys
import numpy as np
import npuvae

assert npuvae.__file__.startswith(sys.prefix)
with npuvae.Decoder(npuvae.compile(sys.argv[1], "bundle")) as decoder:
    np.save("picture.npy", decoder.decode(np.load(sys.argv[2])))
# The library finds the wheel's compiler to renew this.
npuvae.Decoder(sys.argv[3], backend="sim").close()
"""
PROVIDER = "libnpuvae_onnxruntime.so"
PROVIDER_USER = """
import sys
import numpy as np
import onnxruntime as ort

ort.register_execution_provider_library("npuvae", sys.argv[1])
options = ort.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_vendor == "npuvae"], {})
session = ort.InferenceSession(sys.argv[2], options, enable_fallback=False)
np.save("provided.npy", session.run(None, {session.get_inputs()[0].name: np.load(sys.argv[3])})[0])
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)


def call(*command, **environment):
    result = run(command, stdout=PIPE, stderr=STDOUT, text=True, env=os.environ | environment)
    assert result.returncode == 0, result.stdout
    return result.stdout


def assert_is_the_sample(path):
    if path.endswith(".ppm"):
        picture = np.asarray(Image.open(path)).transpose(2, 0, 1)[np.newaxis] / 127.5 - 1
    else:
        picture = np.load(path)
    assert psnr(onnx_runtime(SAMPLE_MODEL, np.load(SAMPLE_LATENT)), picture) > 40


def assert_command_works(program):
    call(program, "compile-model", SAMPLE_MODEL, "-o", "bundle")
    call(program, "run", "bundle", "--input", SAMPLE_LATENT, "-o", "run.npy")
    assert_is_the_sample("run.npy")
    assert "is for another overlay" in call(program, "inspect", OLD_BUNDLE)

    wheels = write_wheels(Path("wheels").absolute())
    path = f"{wheels}:{os.environ['PATH']}"
    sizes = call(program, "setup-npu", "--wheels", wheels, "--build-only", PATH=path)
    for name in kernel_names():
        assert re.search(rf"{name} +ordinary +\d+ +\d+ +\d+ to \d+", sizes)
    assert len(list(Path("cache/npuvae/overlays").glob("*/*.xclbin"))) == len(kernel_names())


def assert_provider_works_if_built(prefix):
    if (BUILD / "lib" / PROVIDER).exists():
        (library,) = prefix.rglob(PROVIDER)
        call(sys.executable, "-c", PROVIDER_USER, library, SAMPLE_MODEL, SAMPLE_LATENT)
        assert_is_the_sample("provided.npy")


def assert_free_of_the_checkout(prefix):
    for file in [*prefix.glob("bin/*"), *prefix.glob("lib/**/*.so*")]:
        assert str(ROOT) not in call("readelf", "--dynamic", file)
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in file.read_text()


@pytest.mark.packaging
def test_an_installed_tree_serves_cmake_and_pkg_config_after_a_move():
    call("cmake", "--install", BUILD, "--prefix", "first place")
    prefix = Path("first place").rename("moved").absolute()
    assert_free_of_the_checkout(prefix)
    assert_command_works(prefix / "bin/npuvae")
    assert_provider_works_if_built(prefix)

    # GCC builds the users of a library that Clang built.
    samples = ROOT / "samples/find_package"
    strict = "-Wall -Wextra -Wpedantic -Wshadow -Werror"
    call(
        *("cmake", "-S", samples, "-B", "user", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"),
        CC="gcc",
        CXX="g++",
        CFLAGS=strict,
        CXXFLAGS=strict,
    )
    call("cmake", "--build", "user")
    flags = call("pkg-config", "--cflags", "--libs", next(prefix.rglob("npuvae.pc"))).split()
    library_folder = next(prefix.rglob("libnpuvae.so")).parent
    call(
        "gcc",
        "-std=c99",
        samples / "decode.c",
        *flags,
        f"-Wl,-rpath,{library_folder}",
        "-o",
        "user/plain",
    )
    for program in ("decode_cpp", "decode_c", "plain"):
        call(f"user/{program}", "bundle", SAMPLE_LATENT, f"{program}.ppm")
        assert_is_the_sample(f"{program}.ppm")


@pytest.mark.packaging
def test_the_deb_works_and_depends_on_all_that_it_links():
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    (deb,) = Path().glob("npuvae_*.deb")
    call("dpkg-deb", "--extract", deb, "root")
    prefix = Path("root/usr").absolute()
    assert_free_of_the_checkout(prefix)
    assert_command_works(prefix / "bin/npuvae")
    assert_provider_works_if_built(prefix)

    depends = {entry.split()[0] for entry in call("dpkg-deb", "--field", deb, "Depends").split(",")}
    dynamic = call("readelf", "--dynamic", prefix / "bin/npuvae", *prefix.glob("lib/**/*.so*"))
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic))
    needed -= {file.name for file in prefix.glob("lib/**/*.so*")}
    assert any("MLIR" in library for library in needed)
    for line in call("dpkg-query", "--search", *(f"*/{name}" for name in needed)).splitlines():
        package = line.split(":")[0]
        provides = call("dpkg-query", "--show", "--showformat=${Provides}", package)
        if depends & {package, *re.split(r"[ ,]+", provides)}:
            needed.discard(Path(line).name)
    assert not needed
    assert not any(package.endswith("-dev") for package in depends)


def assert_pip_installs(requirement):
    call(sys.executable, "-m", "venv", "--without-pip", "clean")
    pip = (sys.executable, "-m", "pip", "--python", "clean/bin/python")
    call(*pip, "install", "--no-compile", requirement)
    Path("user.py").write_text(PYTHON_USER)
    call("clean/bin/python", "user.py", SAMPLE_MODEL, SAMPLE_LATENT, OLD_BUNDLE)
    assert_is_the_sample("picture.npy")
    assert_command_works("clean/bin/npuvae")
    (package,) = Path("clean").absolute().glob("lib/*/site-packages/npuvae")
    assert (package / "py.typed").exists()
    assert_free_of_the_checkout(package / "_prefix")


@pytest.fixture
def borrowed_build():
    """Lets pip reuse the compiled objects in build/, and puts its settings back afterwards."""
    cache = BUILD / "CMakeCache.txt"
    settings = cache.read_bytes()
    yield [f"-Cbuild-dir={BUILD}", "-Ccmake.define.NPUVAE_BUILD_TESTS=ON"]
    cache.write_bytes(settings)
    (BUILD / ".skbuild-info.json").unlink(missing_ok=True)
    call("cmake", BUILD)


@pytest.mark.packaging
def test_pip_installs_a_wheel(borrowed_build):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", *borrowed_build, ROOT)
    (wheel,) = Path().glob("npuvae-*-py3-none-*.whl")
    assert_pip_installs(wheel)
    assert_provider_works_if_built(Path("clean").absolute() / "lib")


@pytest.mark.from_scratch
def test_pip_installs_from_a_git_url():
    """Installs the checkout's last commit."""
    assert_pip_installs(f"git+{ROOT.as_uri()}")
