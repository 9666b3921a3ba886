"""`doctor` and `auto` on made-up machines, whose XRT is the test double."""

import statistics
import warnings
from pathlib import Path

import pytest

import npuvae as package
from harness import compile_model, npuvae, read_json, write_tiny_model
from pretend_npu import DEVICE, kernel_names

RUNGS = ["dma", "copy", "convert", "matmul", "convolution", "groupnorm", "attention"]
RUNGS += ["ragged", "queues", "runs", "gates", "curves", "pixels", "switch"]
BY_HAND = ["dma", "copy", "convert", "queues"]

pytestmark = pytest.mark.usefixtures("machine")


def checkup():
    lines = npuvae("doctor", status=1).stdout.splitlines()
    return {subject: rest for subject, *rest in (line.split(maxsplit=2) for line in lines)}


def self_test(*options, status=0):
    result = npuvae("doctor", "--self-test", "--report", "r.json", *options, status=status)
    report = read_json(Path("r.json"))
    rungs = report["rungs"][: len(RUNGS)]
    assert [rung["name"] for rung in rungs] == RUNGS
    return rungs, result.stdout


def kernel_rungs():
    """Of the last self-test, as are the timings."""
    return read_json(Path("r.json"))["rungs"][len(RUNGS) :]


def timings():
    return {each["name"]: each for each in read_json(Path("r.json")).get("timings", [])}


def compiled(rungs):
    return [rung for rung in rungs if rung["name"] not in BY_HAND]


def by_hand(rungs):
    return [rung for rung in rungs if rung["name"] in BY_HAND]


def verdicts(rungs):
    return [rung["verdict"] for rung in rungs]


@pytest.mark.usefixtures("low_memlock")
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
        ("overlay", "overlay", "npuvae setup-npu"),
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
    assert set(verdicts(kernel_rungs())) == {"identical"}

    # The double takes the modelled time, and the machine's load can only add to single figures.
    kernels = {rung["name"].partition("/")[2] for rung in kernel_rungs()} - {"script"}
    ratios = [timings()[name]["measured"] / timings()[name]["modelled"] for name in kernels]
    assert 0.5 < statistics.median(ratios) < 2
    assert timings()["dma, all reading"]["modelled"] == pytest.approx(57)
    assert timings()["dispatch"]["constant"] == "kDispatchCycles"


def test_a_slow_dma_shows_beside_the_models_rate(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "slow-dma")
    _, text = self_test()
    for name in ("dma, one channel", "dma, all reading", "dma, both ways"):
        assert timings()[name]["slow"]
        assert 1 < timings()[name]["measured"] < 5
        assert name in text.partition("Far slower than")[2]


def test_a_wrong_kernel_is_named(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "wrong-kernel:silu")
    _, text = self_test(status=1)
    assert "The first rung to go wrong is groupnorm" in text
    assert f"even alone: {', '.join(f'{name}/silu' for name in kernel_names())}.\n" in text
    wrong = next(rung for rung in kernel_rungs() if rung["verdict"] == "differs")
    # The second core of the first column.
    assert wrong["simulator"]["first_difference"]["pixel"] == 1
    assert not timings()


def test_the_ladder_holds_on_the_cpu():
    rungs, _ = self_test("--backend", "cpu")
    assert set(verdicts(by_hand(rungs) + kernel_rungs())) == {"skipped"}
    assert set(verdicts(compiled(rungs))) <= {"identical", "close"}


def test_the_report_shows_where_an_npu_diverges(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "wrong-product")
    rungs, text = self_test(status=1)
    assert set(verdicts(by_hand(rungs))) == {"identical"}
    assert set(verdicts(compiled(rungs))) == {"differs"}
    assert "The first rung to go wrong is matmul" in text
    first = rungs[3]["simulator"]["first_difference"]
    assert (first["pixel"], first["channel"], first["actual_bits"]) == (0, 0, "0x0000")


def test_a_few_lost_values_fail_a_rung(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "lost-bytes")
    rungs, _ = self_test(status=1)
    assert set(verdicts(compiled(rungs))) == {"differs"}
    assert max(rung["simulator"]["snr_db"] for rung in compiled(rungs)) > 35


def test_an_array_that_runs_only_once_fails(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "stale")
    rungs, _ = self_test(status=1)
    assert all("a second run" in rung["reason"] for rung in rungs)


def test_no_rung_is_blamed_for_a_missing_overlay(machine):
    for overlay in machine.glob("overlay*"):
        overlay.unlink()
    result = npuvae("doctor", "--self-test", status=1)
    assert "No rung can run: the overlay" in result.stdout
    assert "first rung" not in result.stdout
    assert "wrote " in result.stderr


def test_the_sets_that_are_there_are_tested_without_the_first(machine):
    (machine / "overlay").unlink()
    text = npuvae("doctor", "--self-test", "--report", "r.json", status=1).stdout
    assert "bundles that need only gates or curves or pixels are not affected" in text
    assert "The kernel set attention has no overlay" in text
    rungs = {rung["name"]: rung for rung in read_json(Path("r.json"))["rungs"]}
    assert set(RUNGS) - set(rungs) == {"attention", "gates"}
    assert set(verdicts(rungs.values())) == {"identical"}
    assert rungs["switch"]["kernel_sets"] == ["gates", "pixels"]
    assert {"overlay switch", "gelu", "saturate"} <= set(timings())


@pytest.mark.usefixtures("low_memlock")
def test_a_failed_check_fails_the_self_test_on_the_npu_only():
    rungs, text = self_test(status=1)
    assert set(verdicts(rungs)) == {"identical"}
    assert "a check of the machine has failed" in text
    self_test("--backend", "cpu")


def test_who_may_lock_memory_needs_no_limit(machine):
    (machine / "overlay").unlink()
    assert checkup()["memlock"] == ["ok", "unlimited"]


def test_a_run_that_hangs_is_in_the_report(monkeypatch):
    monkeypatch.setenv("XRT_DOUBLE_FAULT", "timeout")
    rungs, _ = self_test(status=1)
    assert verdicts(rungs) == len(RUNGS) * ["failed"]
    assert "timed out" in rungs[0]["reason"]
    assert set(verdicts(kernel_rungs())) == {"skipped"}


def test_auto_says_why_it_passes_over_an_npu(machine):
    model = write_tiny_model(machine / "tiny.onnx")
    bundle = compile_model(model, machine / "bundle")
    with warnings.catch_warnings(action="error"):
        assert package.Decoder(bundle).backend == "xrt"
    assert "using the xrt back end" in npuvae("check", model, bundle).stderr

    (machine / "overlay-gates").unlink()
    with pytest.warns(package.FallbackWarning, match="the NPU is not used: the overlay .* missing"):
        assert package.Decoder(bundle).backend == "cpu"
    assert "the NPU is not used: the overlay" in npuvae("check", model, bundle).stderr
