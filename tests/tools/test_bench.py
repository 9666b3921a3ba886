import gzip
import json

import pytest

from harness import error_of, npuvae, shared

KEY = "16-9-9-3x3-8-5-5-32-1x1-2x2-1x1-0-NCHW-FP32-F"


def case(name, preset="smoke", output=(2, 12, 5, 9), **attributes):
    def tensor(*shape):
        return {"shape": shape, "dtype": "float32", "seed": len(shape), "scale": 0.3}

    return {
        "name": name,
        "preset": preset,
        "attrs": {"strides": [2, 1], "pads": [1, 2, 1, 2], "group": 2} | attributes,
        "inputs": {"x": tensor(2, 6, 9, 9), "w": tensor(12, 3, 3, 5), "bias": tensor(12)},
        "outputs": {"y": {"shape": output}},
    }


@pytest.fixture
def manifest(tmp_path):
    def write(*cases):
        (tmp_path / "cases.json").write_text(json.dumps({"cases": cases}))
        return tmp_path / "cases.json"

    return write


def bench(*arguments, status=0):
    result = npuvae("bench", *arguments, "--format", "json", status=status)
    return json.loads(result.stdout)["cases"]


def test_a_case_has_its_errors_and_its_times(manifest):
    (result,) = bench(manifest(case("elu", activation="Elu", activation_params=[0.5])))
    assert result["operations"] == 2 * (2 * 12 * 5 * 9) * (3 * 3 * 5)
    # BFP16 keeps about 7 bits, so a much higher figure would mean that nothing was compared.
    assert 35 < result["cpu"]["snr_db"] < 50
    assert result["sim"]["snr_db"] == pytest.approx(result["cpu"]["snr_db"], abs=0.5)
    assert result["cpu"]["measured_gflops"] > 0
    assert result["npu_modelled_ms"] > 0


def test_filters(manifest):
    path = manifest(case("a one"), case("a two", "edge"), case("b two", "edge"))
    chosen = bench(path, "--preset", "edge", "--name", "a ", "--backend", "sim")
    assert [(result["name"], "cpu" in result) for result in chosen] == [("a two", False)]
    assert "leave none of the 3 cases" in error_of("bench", path, "--preset", "model")


def test_a_manifest_that_was_written_for_another_tool(tmp_path):
    halves = case("halves") | {"vars": {"batch": 2}, "bench": {"metrics": [{"value": "2 * n"}]}}
    for tensor in halves["inputs"].values():
        tensor |= {"dtype": "float16", "dist": "normal"}
    path = tmp_path / "cases.json"
    path.write_text(json.dumps({"tunableSpace": {"THREADS": [32]}, "cases": [halves]}))
    (result,) = bench(path)
    assert 35 < result["sim"]["snr_db"] < 50


def test_plan_only_runs_nothing(manifest):
    planned, wrong = bench(
        manifest(case("fine"), case("wrong", output=[1])), "--plan-only", status=1
    )
    assert planned["passed"]
    assert not {"cpu", "sim"} & set(planned)
    assert not wrong["passed"]


def test_a_case_that_fails_does_not_stop_the_others(manifest):
    path = manifest(case("\x1b[2J", output=[1]), case("odd", activation="Gelu"), case("fine"))
    rows = npuvae("bench", path, status=1).stdout.splitlines()[2:]
    assert [row.split()[0] for row in rows] == ["FAILED", "FAILED", "ok", "1"]
    assert "\\x1b[2J: its output has the shape" in rows[0]
    assert "Gelu" in rows[1]
    assert not bench(path, "--name", "fine", "--min-snr", 60, status=1)[0]["passed"]


def test_a_malformed_manifest_names_the_case(manifest):
    broken = case("broken")
    del broken["inputs"]["w"]["seed"]
    assert 'case 2: input "w"' in error_of("bench", manifest(case("fine"), broken))


def test_miopen_keys_are_cases_at_batch_1(tmp_path):
    lines = [f"{KEY}=Solver:1,2", KEY.replace("-32-", "-64-"), KEY[:-1] + "B"]
    (tmp_path / "db.txt.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    (result,) = bench(tmp_path / "db.txt.gz")
    assert result["operations"] == 2 * 8 * 5 * 5 * 16 * 9
    for newline in ("\n", "\r\n", "\r"):
        text = f"# a comment\n{KEY.replace('-5-5-', '-9-9-')}\n"
        (tmp_path / "keys").write_text(text, newline=newline)
        assert "keys:2: its kernel, padding and stride" in error_of("bench", tmp_path / "keys")


def test_every_published_fused_convolution_has_a_plan():
    assert len(bench(shared("reference/fusedconv_cases.json"), "--plan-only")) == 293
