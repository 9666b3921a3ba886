from pathlib import Path

import pytest

import npuvae
from harness import compile_model, files_in, write_tiny_model


@pytest.fixture
def model(tmp_path):
    return write_tiny_model(tmp_path / "dynamic.onnx", shape=("batch", 4, "height", "width"))


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"size": (14, 10)}, ["--size", "14x10"]),
        ({"input_shape": [2, 4, 3, 6]}, ["--input-shape", "2x4x3x6"]),
        ({"size": (14, 10), "fusion": "none"}, ["--size", "14x10", "--fusion", "none"]),
    ],
)
def test_writes_what_the_command_writes(model, tmp_path, options, flags):
    bundle = npuvae.compile(str(model), str(tmp_path / "ours"), **options)
    assert files_in(bundle) == files_in(compile_model(model, tmp_path / "theirs", *flags))


def test_takes_a_meta_json_and_dumps_ir(model, tmp_path):
    first = npuvae.compile(model, tmp_path / "first", size=(14, 10))
    second = npuvae.compile(
        first / "meta.json", tmp_path / "second", random_weights=True, dump_ir=tmp_path / "ir"
    )
    assert (second / "meta.bin").read_bytes() != (first / "meta.bin").read_bytes()
    assert files_in(tmp_path / "ir")


def test_names_that_look_like_options_or_shell_stay_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_model(Path("--help.onnx"))
    npuvae.compile("--help.onnx", "--size $(x) é")
    assert npuvae.Decoder("--size $(x) é").output.shape == (1, 3, 10, 14)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "--size"), ({"size": (0, 10)}, "positive"), ({"size": (8, 8), "fusion": "x"}, "fusion")],
)
def test_a_failure_has_the_compilers_message(model, tmp_path, options, cause):
    with pytest.raises(npuvae.CompileError, match=cause):
        npuvae.compile(model, tmp_path / "bundle", **options)
    assert not (tmp_path / "bundle").exists()


def test_the_compilers_warning_is_a_python_warning(model, tmp_path):
    bundle = npuvae.compile(model, tmp_path / "bundle", size=(14, 10))
    weights = bytearray((bundle / "meta.bin").read_bytes())
    weights[3] ^= 1
    (bundle / "meta.bin").write_bytes(weights)
    with pytest.warns(npuvae.CompileWarning, match="edited or damaged"):
        npuvae.compile(bundle / "meta.json", tmp_path / "again")


def test_require_npu_makes_a_missing_plan_an_error_and_writes_nothing(model, tmp_path):
    bundle = npuvae.compile(model, tmp_path / "bundle", size=(14, 10), require_npu=True)
    before = files_in(bundle)
    huge = {"size": (400000, 400000)}
    with pytest.warns(npuvae.CompileWarning, match="cpu back end only"):
        for_cpu = npuvae.compile(model, tmp_path / "for cpu", **huge)
    for source, options in [(model, huge), (for_cpu / "meta.json", {})]:
        for folder in (bundle, tmp_path / "new"):
            with pytest.raises(npuvae.CompileError, match=r"NPU cannot run this model.*: \w"):
                npuvae.compile(source, folder, require_npu=True, **options)
    assert files_in(bundle) == before
    assert not (tmp_path / "new").exists()
