"""`doctor` and `auto` on made-up machines, whose XRT is the test double."""

import resource
import warnings
from pathlib import Path

import pytest

import npuvae as package
from harness import compile_model, npuvae, read_json, write_tiny_model
from pretend_npu import DOUBLE_PLUGIN, kernel_names, write_overlays

RUNGS = ["dma", "copy", "convert", "matmul", "convolution", "groupnorm", "attention"]
RUNGS += ["gates", "curves", "switch"]
COMPILED_RUNGS = len(RUNGS) - 3
DEVICE = "sys/bus/pci/devices/0000:c5:00.1"


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """All is well on it, until a test takes something away."""
    for name, value in {
        f"{DEVICE}/vendor": "0x1022",
        f"{DEVICE}/device": "0x17f0",
        f"{DEVICE}/revision": "0x10",
        f"{DEVICE}/fw_version": "1.1.2.65",
        f"{DEVICE}/accel/accel0": "",
        "dev/accel/accel0": "",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(value + "\n")
    (tmp_path / DEVICE / "driver").symlink_to("../../drivers/amdxdna")
    write_overlays(tmp_path / "overlay")
    (tmp_path / "plugin").symlink_to(DOUBLE_PLUGIN)
    monkeypatch.setenv("NPUVAE_SYSTEM_ROOT", str(tmp_path))
    monkeypatch.setenv("NPUVAE_OVERLAY", str(tmp_path / "overlay"))
    monkeypatch.setenv("NPUVAE_XRT_PLUGIN", str(tmp_path / "plugin"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def checkup():
    def limit_locked_memory():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))

    lines = npuvae("doctor", status=1, preexec_fn=limit_locked_memory).stdout.splitlines()
    return {subject: rest for subject, *rest in (line.split(maxsplit=2) for line in lines)}


def self_test(*options, status=0):
    result = npuvae("doctor", "--self-test", "--report", "r.json", *options, status=status)
    report = read_json(Path("r.json"))
    assert [rung["name"] for rung in report["rungs"]] == RUNGS
    return report["rungs"], result.stdout


def verdicts(rungs):
    return [rung["verdict"] for rung in rungs]


def test_only_what_is_wrong_fails():
    found = checkup()
    verdict, finding = found.pop("memlock")
    assert verdict == "failed"
    assert finding.startswith("64 KiB")
    assert "memlock unlimited" in finding
    assert list(found) == ["NPU", "driver", "firmware", "XRT", "overlay"]
    assert {verdict for verdict, _ in found.values()} == {"ok"}
    assert found["firmware"][1] == "version 1.1.2.65"
    assert ", ".join(kernel_names()) in found["overlay"][1]


@pytest.mark.parametrize(
    ("removed", "subject", "remedy"),
    [
        (f"{DEVICE}/vendor", "NPU", "BIOS"),
        (f"{DEVICE}/driver", "driver", "modprobe amdxdna"),
        ("dev/accel/accel0", "driver", "pass that device in"),
        (f"{DEVICE}/fw_version", "firmware", "amdnpu/17f0_10; install"),
        ("plugin", "XRT", "install XRT 2.19"),
        ("overlay", "overlay", "build_overlay.py"),
        ("overlay-curves", "overlay", "overlay-curves is missing"),
    ],
)
def test_each_fault_has_its_remedy(machine, removed, subject, remedy):
    (machine / removed).unlink()
    verdict, finding = checkup()[subject]
    assert verdict == "failed"
    assert remedy in finding


def test_the_ladder_holds_through_xrt():
    rungs, _ = self_test()
    assert verdicts(rungs) == len(RUNGS) * ["identical"]
    assert {name for rung in rungs for name in rung["kernel_sets"]} == set(kernel_names())
    assert len(set(rungs[-1]["kernel_sets"])) > 1


def test_the_ladder_holds_on_the_cpu():
    rungs, _ = self_test("--backend", "cpu")
    assert verdicts(rungs[:3]) == 3 * ["skipped"]
    assert set(verdicts(rungs[3:])) <= {"identical", "close"}


def test_the_report_shows_where_an_npu_diverges(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "wrong-product")
    rungs, text = self_test(status=1)
    assert verdicts(rungs) == 3 * ["identical"] + COMPILED_RUNGS * ["differs"]
    assert "The first rung to go wrong is matmul" in text
    first = rungs[3]["simulator"]["first_difference"]
    assert (first["pixel"], first["channel"], first["actual_bits"]) == (0, 0, "0x0000")


def test_a_few_lost_values_fail_a_rung(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "lost-bytes")
    rungs, _ = self_test(status=1)
    assert verdicts(rungs[3:]) == COMPILED_RUNGS * ["differs"]
    assert max(rung["simulator"]["snr_db"] for rung in rungs[3:]) > 35


def test_an_array_that_runs_only_once_fails(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "stale")
    rungs, _ = self_test(status=1)
    assert all("a second run" in rung["reason"] for rung in rungs)


def test_no_rung_is_blamed_for_a_missing_overlay(machine):
    (machine / "overlay").unlink()
    result = npuvae("doctor", "--self-test", status=1)
    assert "No rung can run: the overlay" in result.stdout
    assert "first rung" not in result.stdout
    assert "wrote " in result.stderr


def test_who_may_lock_memory_needs_no_limit(machine):
    (machine / "proc/self").mkdir(parents=True)
    (machine / "proc/self/status").write_text("Name:\tnpuvae\nCapEff:\t0000000000004000\n")
    (machine / "overlay").unlink()
    assert checkup()["memlock"] == ["ok", "unlimited"]


def test_a_run_that_hangs_is_in_the_report(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "timeout")
    rungs, _ = self_test(status=1)
    assert verdicts(rungs) == len(RUNGS) * ["failed"]
    assert "timed out" in rungs[0]["reason"]


def test_auto_says_why_it_passes_over_an_npu(machine):
    model = write_tiny_model(machine / "tiny.onnx")
    bundle = compile_model(model, machine / "bundle")
    with warnings.catch_warnings(action="error"):
        assert package.Decoder(bundle).backend == "xrt"
    assert "using the xrt back end" in npuvae("check", model, bundle).stderr

    (machine / "overlay").unlink()
    with pytest.warns(package.FallbackWarning, match="the NPU is not used: the overlay .* missing"):
        assert package.Decoder(bundle).backend == "cpu"
    assert "the NPU is not used: the overlay" in npuvae("check", model, bundle).stderr
