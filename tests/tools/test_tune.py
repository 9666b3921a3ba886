import re
import shutil
import subprocess

import numpy as np
import pytest

from harness import (
    NPUVAE,
    SAMPLE_MODEL,
    compile_model,
    error_of,
    files_in,
    noise,
    npuvae,
    onnx_runtime,
    read_json,
    snr,
    write_tiny_model,
)

HEADER = "npuvae-tuning 1\n"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A model, and a database with one record for each device."""
    folder = tmp_path_factory.mktemp("tuned")
    model = write_tiny_model(folder / "model.onnx", channels=40)
    report = npuvae("tune", model, "--tuning-db", folder / "db", "--threads", 1).stdout
    return model, folder / "db", report


@pytest.fixture
def model(tuned):
    return tuned[0]


@pytest.fixture
def database(tuned, tmp_path, monkeypatch):
    monkeypatch.setenv("NPUVAE_TUNING_DB", str(tmp_path / "db"))
    shutil.copy(tuned[1], tmp_path / "db")
    return tmp_path / "db"


def rewrite(database, device, change):
    """Changes the fields of the device's record."""
    lines = [line.split() for line in database.read_text().splitlines()]
    lines = [change(fields) if fields[1].startswith(device) else fields for fields in lines]
    database.write_text("".join(" ".join(fields) + "\n" for fields in lines))


def compile_and_run(model, folder):
    """Gives the logs, and checks both back ends against ONNX Runtime."""
    latent = noise(1, 4, 5, 7)
    np.save(folder / "z.npy", latent)
    logs = npuvae("compile-model", model, "-o", folder / "bundle").stderr
    for backend in ("sim", "cpu"):
        options = ("--backend", backend, "--threads", 1, "-o", folder / f"{backend}.npy")
        logs += npuvae("run", folder / "bundle", "--input", folder / "z.npy", *options).stderr
        assert snr(onnx_runtime(model, latent), np.load(folder / f"{backend}.npy")) > 35
    return logs


def test_it_ranks_the_algorithms_of_each_device(tuned):
    _, database, report = tuned
    header, on_cpu, on_npu = (line.split() for line in database.read_text().splitlines())
    assert header == HEADER.split()
    assert on_cpu[0] == "4-10-14-3x3-40-10-14-1-1x1-1x1-1x1-1-NHWC-NHWC-NHWC-BF16-F"
    algorithms = {algorithm.split(",")[0] for algorithm in on_cpu[3:]}
    assert algorithms - {"amx"} == {"winograd", "gather"}
    assert "+doubling" in on_npu[0]
    for record in (on_cpu, on_npu):
        times = [float(re.search(r",ms=([^,]+),workspace=\d+$", text)[1]) for text in record[3:]]
        assert len(times) > 1
        assert times == sorted(times)
    assert "measured" in report
    assert "modelled" in report


def test_compiling_and_running_follow_the_records(model, database, tmp_path):
    assert compile_and_run(model, tmp_path).count("the choices for 1 layer") == 2
    tiling = "resident,blocks=1,planes=1,rows=2,width=16,ms=1,workspace=0"
    rewrite(database, "xdna2", lambda fields: [*fields[:3], tiling])
    assert "warning" not in compile_and_run(model, tmp_path)
    assert "8x16x32 tiles" in npuvae("inspect", tmp_path / "bundle").stdout


@pytest.mark.usefixtures("database")
def test_a_record_for_other_threads_is_not_used(model, tmp_path):
    bundle = compile_model(model, tmp_path / "bundle")
    for threads, is_used in [(1, True), (2, False)]:
        logs = npuvae("check", model, bundle, "--threads", threads).stderr
        assert ("the choices for" in logs) == is_used


@pytest.mark.parametrize("device", ["cpu", "xdna2"])
@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda f: [*f[:2], "older", *f[3:]], "a stale record"),
        (lambda f: [*f[:3], "rows,task=0,ms=1,workspace=0"], "an illegal record"),
        (lambda f: [*f[:3], re.sub(r"(task|rows)=\d+", r"\1=999999", f[3])], "an illegal record"),
        (lambda f: [*f[:3], f[3][:12]], "a damaged record"),
        (lambda _: ["\0" * 20], "a damaged record"),
    ],
)
def test_a_bad_record_is_passed_over(device, change, warning, model, database, tmp_path):
    rewrite(database, device, change)
    logs = compile_and_run(model, tmp_path)
    assert re.search(rf"warning: .*db:\d: passing over {warning}", logs)
    assert logs.count("the choices for") == 1


def test_a_database_saved_on_windows_works(model, database, tmp_path):
    database.write_bytes(database.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert compile_and_run(model, tmp_path).count("the choices for") == 2


@pytest.mark.parametrize("text", ["npuvae-tuning 2\nof a later release\n", "my notes\n"])
def test_a_file_that_is_not_understood_is_left_alone(text, model, database, tmp_path):
    database.write_text(text)
    assert "going on without tuning" in compile_and_run(model, tmp_path)
    assert "tuning database" in error_of("tune", model)
    assert database.read_text() == text


def test_storing_keeps_the_files_permissions(database, tmp_path):
    database.chmod(0o660)
    npuvae("tune", write_keys(tmp_path / "keys", [8]), "--device", "cpu")
    assert database.stat().st_mode & 0o777 == 0o660


def write_keys(path, channels):
    path.write_text("".join(f"8-6-6-1x1-{n}-6-6-1-0x0-1x1-1x1-0-NCHW-FP32-F\n" for n in channels))
    return path


def test_two_writers_lose_nothing(database, tmp_path):
    before = database.read_text()
    writers = [
        subprocess.Popen([NPUVAE, "tune", keys, "--device", "cpu"], stdout=subprocess.DEVNULL)
        for keys in (write_keys(tmp_path / f"{n}", range(n, n + 12)) for n in (1, 21))
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert database.read_text().startswith(before)
    assert len(database.read_text().splitlines()) == 3 + 24


def test_a_killed_search_keeps_what_it_found(model, database, tmp_path):
    keys = write_keys(tmp_path / "keys", range(1, 500))
    with subprocess.Popen([NPUVAE, "tune", keys], stdout=subprocess.PIPE, text=True) as writer:
        first = writer.stdout.readline().split()[0]
        writer.kill()
    assert first in database.read_text()
    assert "warning" not in compile_and_run(model, tmp_path)
    npuvae("tune", write_keys(keys, [1]), "--device", "cpu")
    assert database.read_text().count(f"{first} cpu") == 1


def test_tuning_makes_the_sample_faster_and_leaves_its_op_list(sample_bundle, tmp_path):
    def modelled_ms(bundle):
        (tmp_path / "report").write_text(npuvae("inspect", bundle, "--format", "json").stdout)
        return read_json(tmp_path / "report")["Summary"]["modelled_ms"]

    npuvae("tune", sample_bundle, "--device", "npu", "--tuning-db", tmp_path / "db")
    bundle = compile_model(SAMPLE_MODEL, tmp_path / "bundle", "--tuning-db", tmp_path / "db")
    assert modelled_ms(bundle) < modelled_ms(sample_bundle)
    assert files_in(bundle)["meta.json"] == files_in(sample_bundle)["meta.json"]
    npuvae("check", SAMPLE_MODEL, bundle, "--backend", "sim", "--min-psnr", 35)
