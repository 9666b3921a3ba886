"""What users have stored goes on working. Never write a file of tests/stored again: add to them."""

import json
import shlex
import shutil
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import BACKENDS, NPUVAE, ROOT, compile_model, decode, files_in, npuvae, read_json, snr
from pretend_npu import BUILD, DOUBLE_PLUGIN, write_overlays

STORED = ROOT / "tests/stored"
LATENT = np.load(STORED / "latent.npy")
# Each bundle with the version of its picture. The first four differ only in the overlay. The last
# has split tensors and two kernel sets.
BUNDLES = {
    "bundle_v1": "1",
    "bundle_v1_core4": "1",
    "bundle_v1_core5": "1",
    "bundle_v1_core6": "1",
    "bundle_v1_split": "1_split",
}
# Another instruction set may tip a few values to the next BF16, and the array's kernels more.
LEAST_SNR = {"cpu": 50, "sim": 35, "xrt": 35}
BACKEND_UNAVAILABLE = 3


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/npuvae/renewed"


@pytest.fixture
def npu(tmp_path, monkeypatch):
    """An NPU whose XRT is the test double."""
    device = tmp_path / "sys/bus/pci/devices/0000:c5:00.1"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x1022")
    (device / "device").write_text("0x17f0")
    monkeypatch.setenv("NPUVAE_SYSTEM_ROOT", str(tmp_path))
    monkeypatch.setenv("NPUVAE_OVERLAY", str(write_overlays(tmp_path / "overlay.xclbin")))
    monkeypatch.setenv("NPUVAE_XRT_PLUGIN", str(DOUBLE_PLUGIN))


@pytest.fixture
def old_bundle(tmp_path):
    """For an overlay that is gone, in a folder whose name a shell would take apart."""
    return shutil.copytree(STORED / "bundle_v1", tmp_path / "Zoë's $bundle")


@pytest.fixture
def released_program(tmp_path):
    """Built against the first release's header. It loads a library with no compiler beside it."""
    source, libraries = STORED / "header_v1", tmp_path / "prefix/lib"
    libraries.mkdir(parents=True)
    library = shutil.copy(BUILD / "lib/libnpuvae.so.1", libraries)
    flags = ("-std=c99", f"-I{source}", f"-Wl,-rpath,{libraries}", "-o", tmp_path / "decode")
    subprocess.run(["gcc", source / "decode.c", library, *flags], check=True)

    def run(bundle, backend, status=0):
        result = subprocess.run(
            [tmp_path / "decode", bundle, backend], input=LATENT.tobytes(), capture_output=True
        )
        assert result.returncode == status, result.stderr
        return np.frombuffer(result.stdout, np.float32), result.stderr.decode()

    return run


def install_compiler(folder, script=None):
    program = folder / "prefix/bin/npuvae"
    program.parent.mkdir()
    if script is None:
        program.symlink_to(NPUVAE)
    else:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)


def assert_is_the_picture(actual, version, backend):
    expected = np.load(STORED / f"picture_v{version}.npy").ravel()
    assert np.array_equal(actual, expected) or snr(expected, actual) > LEAST_SNR[backend]


def assert_decodes(bundle, version, backend, folder):
    actual = decode(bundle, LATENT, folder, "--backend", backend)
    assert_is_the_picture(actual.ravel(), version, backend)


def log_of_a_run(bundle, folder, *options, name="p.npy", backend="sim"):
    run = ("run", bundle, "--input", STORED / "latent.npy", "-o", folder / name)
    return npuvae(*run, "--backend", backend, *options).stderr


def format_and_overlay(bundle):
    manifest = read_json(bundle / "manifest.json")
    return manifest["format_version"], manifest["device"]["overlay"]


def test_stored_streams_run_on_the_overlay_that_they_name(tiny_bundle, cache, tmp_path):
    today = format_and_overlay(tiny_bundle)
    names = [name for name in BUNDLES if format_and_overlay(STORED / name) == today]
    assert names, f"store a bundle for {today}"
    for name in names:
        assert_decodes(STORED / name, BUNDLES[name], "sim", tmp_path)
    assert not cache.exists()


@pytest.mark.parametrize(("name", "version"), BUNDLES.items())
def test_a_bundle_decodes_to_its_picture_and_migrates(name, version, tmp_path):
    bundle = STORED / name
    assert_decodes(bundle, version, "cpu", tmp_path)
    renewed = compile_model(bundle / "meta.json", tmp_path / "renewed")
    for backend in BACKENDS:
        assert_decodes(renewed, version, backend, tmp_path)


@pytest.mark.usefixtures("npu")
@pytest.mark.parametrize(("name", "version"), BUNDLES.items())
@pytest.mark.parametrize("backend", ["sim", "xrt"])
def test_a_bundle_keeps_its_back_ends_and_its_folder(name, version, backend, tmp_path):
    bundle = shutil.copytree(STORED / name, tmp_path / "bundle")
    assert_decodes(bundle, version, backend, tmp_path)
    assert files_in(bundle) == files_in(STORED / name)


@pytest.mark.usefixtures("npu")
@pytest.mark.parametrize(("name", "version"), BUNDLES.items())
def test_a_released_program_keeps_its_back_ends(name, version, released_program, tmp_path):
    install_compiler(tmp_path)
    for asked, expected in {"auto": "xrt", "xrt": "xrt", "sim": "sim", "cpu": "cpu"}.items():
        picture, backend = released_program(STORED / name, asked)
        assert backend == expected
        assert_is_the_picture(picture, version, backend)


@pytest.mark.usefixtures("npu")
@pytest.mark.parametrize("backend", ["cpu", "sim", "xrt"])
def test_a_bundle_with_named_ports_and_state_decodes_and_migrates(backend, tmp_path):
    """It sums up `x`, which is batchless, and gives the sum as it is and rounded to bytes."""
    stored = STORED / "bundle_v2"
    x = np.arange(24, dtype=np.float32).reshape(4, 2, 3) / 4
    np.save(tmp_path / "x.npy", x)
    files = ["--input", "x=x.npy", "-o", "sum=sum.npy", "-o", "bytes=bytes.npy"]
    for bundle in (stored, compile_model(stored / "meta.json", tmp_path / "renewed")):
        npuvae("run", bundle, *files, "--backend", backend, "--repeat", 3, cwd=tmp_path)
        np.testing.assert_array_equal(np.load(tmp_path / "sum.npy"), 3 * x, strict=True)
        rounded = np.rint(3 * x).astype(np.uint8).transpose(1, 2, 0)
        np.testing.assert_array_equal(np.load(tmp_path / "bytes.npy"), rounded, strict=True)


def test_a_bundle_is_renewed_once_wherever_it_lies(old_bundle, tiny_bundle, cache, tmp_path):
    assert f"renewing it into {cache}" in log_of_a_run(old_bundle, tmp_path)
    assert "using its renewed copy" in log_of_a_run(STORED / "bundle_v1", tmp_path)
    (copy,) = cache.glob("*/*")
    assert copy.parent.name == format_and_overlay(tiny_bundle)[1]


def test_bundles_with_other_contents_have_copies_of_their_own(old_bundle, cache, tmp_path):
    log_of_a_run(old_bundle, tmp_path)
    manifest = read_json(old_bundle / "manifest.json")
    text = (old_bundle / "meta.json").read_bytes() + b"\n"
    (old_bundle / "meta.json").write_bytes(text)
    manifest["files"]["meta.json"] = f"{zlib.crc32(text):08x}"
    del manifest["crc32"]
    compact = json.dumps(manifest, separators=(",", ":"), sort_keys=True)
    manifest["crc32"] = f"{zlib.crc32(compact.encode()):08x}"
    (old_bundle / "manifest.json").write_text(json.dumps(manifest))
    assert "renewing it into" in log_of_a_run(old_bundle, tmp_path)
    assert len(list(cache.glob("*/*"))) == 2


def test_processes_that_start_together_compile_once(old_bundle, tmp_path):
    with ThreadPoolExecutor() as pool:
        logs = list(pool.map(lambda n: log_of_a_run(old_bundle, tmp_path, name=f"{n}.npy"), "abcd"))
    assert sum("renewing it" in log for log in logs) == 1
    for name in "abcd":
        assert_is_the_picture(np.load(tmp_path / f"{name}.npy").ravel(), 1, "sim")


@pytest.mark.parametrize("file", ["manifest.json", "insts/0000.bin"])
def test_a_damaged_copy_is_made_again(file, old_bundle, cache, tmp_path):
    log_of_a_run(old_bundle, tmp_path)
    (copy,) = cache.glob("*/*")
    whole = files_in(copy)
    (copy / file).write_text("damage")
    assert "renewing it into" in log_of_a_run(old_bundle, tmp_path)
    assert files_in(copy) == whole


def test_renewal_needs_no_cache(old_bundle, tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file is in the way")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    assert "the user's cache cannot be written" in log_of_a_run(old_bundle, tmp_path)
    assert_is_the_picture(np.load(tmp_path / "p.npy").ravel(), 1, "sim")
    assert not list((tmp_path / "tmp").iterdir())


def test_the_tools_show_the_streams_that_would_run(old_bundle, tmp_path):
    renewed = compile_model(old_bundle / "meta.json", tmp_path / "renewed")
    for command in ("inspect", "disassemble"):
        result = npuvae(command, old_bundle)
        assert "is for another overlay" in result.stderr
        assert result.stdout == npuvae(command, renewed).stdout
    for bundle, trace in ((old_bundle, "old.json"), (renewed, "new.json")):
        log_of_a_run(bundle, tmp_path, "--trace", tmp_path / trace, backend="cpu")
    assert read_json(tmp_path / "old.json") == read_json(tmp_path / "new.json")


def test_without_a_compiler_the_error_gives_the_command(old_bundle, released_program, cache):
    assert released_program(old_bundle, "cpu")[1] == "cpu"
    _, error = released_program(old_bundle, "sim", BACKEND_UNAVAILABLE)
    assert "there is no compiler at" in error
    program, *arguments = shlex.split(error.split("`")[1])
    assert program == "npuvae"
    npuvae(*arguments)
    assert_is_the_picture(released_program(old_bundle, "sim")[0], 1, "sim")
    assert not cache.exists()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'the disk is full' >&2; exit 2", "failed: the disk is full"),
        ("kill -9 $$", "killed by signal 9"),
        ('cp -r "${3%/*}" "$5"', "the installed compiler is of another release"),
    ],
)
def test_a_failed_renewal_says_why(script, reason, old_bundle, released_program, tmp_path):
    install_compiler(tmp_path, script)
    assert reason in released_program(old_bundle, "sim", BACKEND_UNAVAILABLE)[1]


def test_meta_json_as_windows_tools_save_it(tmp_path):
    bundle = shutil.copytree(STORED / "bundle_v1", tmp_path / "dossier été")
    text = json.dumps(read_json(bundle / "meta.json"), indent="\t", sort_keys=True)
    text = text.replace('"meta.bin"', r'"C:\\cache\\meta.bin"').replace("\n", "\r\n")
    assert "cache" in text
    (bundle / "META.JSON").write_bytes(text.encode("utf-8-sig"))
    npuvae("diff", STORED / "bundle_v1", bundle / "META.JSON")
    assert_decodes(compile_model(bundle / "META.JSON", tmp_path / "new"), 1, "cpu", tmp_path)


def test_a_tuning_database_is_understood_and_kept(tmp_path):
    database = shutil.copy(STORED / "tuning_v1.txt", tmp_path)
    stored = (STORED / "tuning_v1.txt").read_text()
    run = ("run", STORED / "bundle_v1", "--input", STORED / "latent.npy", "-o", tmp_path / "p.npy")
    assert "warning" not in npuvae(*run, "--tuning-db", database).stderr
    npuvae("tune", STORED / "bundle_v1", "--device", "cpu", "--tuning-db", database)
    assert (tmp_path / "tuning_v1.txt").read_text().startswith(stored)


def test_tilings_that_were_tuned_for_an_earlier_overlay_are_used(tmp_path):
    compiling = ("compile-model", STORED / "bundle_v1/meta.json", "-o", tmp_path / "bundle")
    log = npuvae(*compiling, "--tuning-db", STORED / "tuning_v1.txt").stderr
    assert "the tuning database has the choices for 2 layer(s)" in log
    assert "warning" not in log


def test_the_command_line_renews_under_any_name_and_keeps_the_nodes(old_bundle, tmp_path):
    program = shutil.copy(NPUVAE, tmp_path / "npuvae-next")
    report = subprocess.check_output(
        [program, "inspect", old_bundle, "--format", "json"], text=True
    )
    stored = read_json(old_bundle / "layers.json")["layers"]
    nodes = {node for layer in stored for node in layer["nodes"]}
    shown = " ".join(layer["Metadata"] for layer in json.loads(report)["Layers"])
    assert {node for node in nodes if node in shown} == nodes


def test_check_follows_the_first_releases_sigmoid():
    stored = STORED / "sigmoid_v1"
    report = npuvae("check", stored / "model.onnx", stored / "bundle", "--per-layer").stdout
    assert "No layer stands out" in report
