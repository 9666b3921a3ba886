"""`check --against sim`, with faults planted in the test double of XRT."""

import re

import pytest

from harness import ROOT, compile_model, error_of, npuvae, read_json, write_tiny_model

pytestmark = pytest.mark.usefixtures("machine")
EXPORTS = ROOT / "tests/frontend/exports"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A small Stable Diffusion decoder, whose tiles are ragged."""
    folder = tmp_path_factory.mktemp("sd") / "bundle"
    return compile_model(EXPORTS / "sd_torchscript_14.onnx", folder, "--input-shape", "1x4x5x9")


@pytest.fixture
def check(monkeypatch):
    def with_fault(bundle, fault, status):
        monkeypatch.setenv("XRT_DOUBLE_FAULT", fault)
        return npuvae("check", bundle, "--backend", "xrt", "--against", "sim", status=status).stdout

    return with_fault


def verdicts_in(text):
    return re.findall(r"^ +\d+  .*  (identical|close|differs|failed|no values)", text, re.MULTILINE)


def jobs_of(bundle):
    return read_json(bundle / "layers.json")["layers"]


def jobs_with(bundle, step):
    """Their numbers, from 1."""
    return [n for n, job in enumerate(jobs_of(bundle), 1) if step in job["type"].split("+")]


def test_a_sound_npu_holds_in_every_job_and_in_the_whole(bundle, check):
    text = check(bundle, "", 0)
    assert verdicts_in(text) == len(jobs_of(bundle)) * ["identical"]
    assert text.endswith("The whole decode: identical\n")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("sd_torchscript_14", ["--input-shape", "2x4x3x4", "--precision", "full"]),
        ("sd_torchscript_14", ["--input-shape", "1x4x3x4", "--fusion", "none"]),
        ("taesd", ["--input-shape", "1x4x3x4"]),
    ],
)
def test_rounding_otherwise_is_no_fault(machine, check, model, options):
    bundle = compile_model(EXPORTS / f"{model}.onnx", machine / "bundle", *options)
    assert "close" in verdicts_in(check(bundle, "other-rounding:narrow", 0))


def assert_blames(text, bundle, number):
    job = jobs_of(bundle)[number - 1]
    tensor = read_json(bundle / "layers.json")["tensors"][job["outputs"][0]]
    assert f"The first to differ is job {number}, {job['name']} (" in text
    assert f"Tensor: {tensor['name']} (" in text


def test_a_wrong_kernel_is_traced_to_its_job_tensor_and_tile(bundle, check):
    text = check(bundle, "wrong-kernel:exponentiate", 1)
    (number,) = jobs_with(bundle, "attend")
    assert_blames(text, bundle, number)
    assert "core (0,3) computes that. All wrong pieces come from: core (0,3)\n" in text
    # Later jobs get the simulator's inputs.
    assert verdicts_in(text).count("differs") == 1


def test_the_first_wrong_value_is_named_by_its_place(machine, check):
    model = write_tiny_model(machine / "wide.onnx", (1, 4, 8, 16), channels=128)
    text = check(compile_model(model, machine / "bundle"), "wrong-kernel:multiply", 1)
    assert re.search(r"First: +row \d+, pixel \d+, channel \d+, is \S+ on the NPU and \S+ on", text)
    wrong, pieces = map(int, re.search(r"in (\d+) of (\d+) pieces", text).groups())
    assert pieces == 16 * 4
    assert 0 < wrong < pieces / 4


def test_wrong_moments_show_in_the_table_that_is_made_of_them(bundle, check):
    text = check(bundle, "wrong-kernel:gatherMoments", 1)
    assert f"The first to differ is job {jobs_with(bundle, 'norm_table')[0]}, " in text
    assert re.search(r"First: +the (scale|shift) of channel", text)
    assert "differ too, so the fault may lie in gathering them" in text


def test_a_lost_token_is_traced_to_the_job_that_hung(bundle, check):
    text = check(bundle, "lost-token:exponentiate", 1)
    (number,) = jobs_with(bundle, "attend")
    assert verdicts_in(text) == (number - 1) * ["identical"] + ["failed"]
    assert re.search(rf"The NPU does not finish job {number}, .*\n.*timed out", text)


def test_so_is_a_hang_that_needs_the_earlier_jobs(bundle, check):
    text = check(bundle, "lost-token:exponentiate+normTable", 1)
    assert set(verdicts_in(text)) == {"identical"}
    (number,) = jobs_with(bundle, "attend")
    assert f"after the earlier ones the NPU does not finish job {number}, " in text


@pytest.mark.parametrize(("kernel", "step"), [("multiply", "convolve"), ("exponentiate", "attend")])
def test_so_is_a_wrong_result_that_needs_the_earlier_jobs(bundle, check, kernel, step):
    text = check(bundle, f"wrong-kernel:{kernel}+normTable", 1)
    assert set(verdicts_in(text)) == {"identical"}
    assert "but the whole decode is not within" in text
    number = next(n for n in jobs_with(bundle, step) if n > jobs_with(bundle, "norm_table")[0])
    assert_blames(text, bundle, number)
    assert "All wrong pieces come from: core (0,3)\n" in text


def test_the_command_line(machine):
    model = write_tiny_model(machine / "tiny.onnx")
    bundle = compile_model(model, machine / "bundle")
    npuvae("check", model, bundle, "--against", "sim")
    assert "bundle is required" in error_of("check", bundle)
    assert "--backend cpu" in error_of("check", bundle, "--against=sim", "--backend=cpu")
    assert "--per-layer" in error_of("check", bundle, "--against=sim", "--per-layer")
    (machine / "overlay").unlink()
    npuvae("check", bundle, "--against=sim")
    (machine / "overlay-gates").unlink()
    assert "setup-npu" in error_of("check", bundle, "--against=sim")
