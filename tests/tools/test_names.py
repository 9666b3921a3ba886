"""A node's name may hold any bytes."""

import json
import os
from pathlib import Path

import pytest

from harness import compile_model, error_of, npuvae, write_tiny_model

pytestmark = pytest.mark.usefixtures("own_folder")


def model_with(names: dict[bytes, bytes], activation: str = "Relu") -> Path:
    """Protobuf would refuse such names, so they replace others of the same length."""
    path = Path("model.onnx")
    contents = write_tiny_model(path, activation=activation).read_bytes()
    for old, new in names.items():
        contents = contents.replace(old, new.ljust(len(old), b"_"))
    path.write_bytes(contents)
    return path


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (b"a\x9b2J", r"a\x9b2J"),
        (b"a\0b", r"a\x00b"),
        (b"\xc0\x9b\xed\xa0\x80\xe2\x80", r"\xc0\x9b\xed\xa0\x80\xe2\x80"),
        ("Û日🙂".encode(), "Û日🙂"),
    ],
)
def test_an_error_shows_the_whole_name_as_text(name: bytes, shown: str) -> None:
    message = error_of("compile-model", model_with({b"the activation": name}, "Sin"), "-o", "b")
    assert f"'{shown}_" in message
    assert "this op is not supported" in message


def test_a_files_name_is_text_too(tiny_model: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    name = os.fsdecode(b"a\x9b\x1b")
    monkeypatch.setenv("XDG_CACHE_HOME", name)
    assert r"a\x9b\x1b" in npuvae("compile-model", tiny_model, "-o", name).stdout
    assert r"a\x9b\x1b" in npuvae("cache").stdout
    assert r"a\x9b\x1b" in error_of("describe", tiny_model, name)


def test_json_escapes_control_characters(tiny_latent: Path) -> None:
    name = "a\u009b\u202e\x7f"
    model = model_with({b"the convolution": name.encode()}).rename(name + ".onnx")
    bundle = compile_model(model, Path("bundle"))
    other = compile_model(write_tiny_model("other.onnx", seed=1), "other")
    npuvae("run", bundle, "--input", tiny_latent, "-o", "x.npy", "--trace", "trace.json")
    for text in [
        (bundle / "meta.json").read_text(),
        (bundle / "layers.json").read_text(),
        Path("trace.json").read_text(),
        npuvae("inspect", bundle, "--format=json").stdout,
        npuvae("diff", other, bundle, "--format=json", status=1).stdout,
        npuvae("describe", model).stdout,
    ]:
        assert text.replace("\n", "").isprintable()
        assert name in json.dumps(json.loads(text), ensure_ascii=False)


def test_latin_1_names_stay_apart_and_can_be_found() -> None:
    first, second = b"caf\xe8" + b"_" * 10, b"caf\xe9" + b"_" * 10
    model = model_with({b"the activation": first, b"the upsampling": second, b"the c": b"th\xe9"})
    report = npuvae("check", model, compile_model(model, "bundle"), "--per-layer").stdout
    assert r"caf\xe8" in report
    assert r"caf\xe9" in report
    for spelling in (os.fsdecode(b"th\xe9__onvolution"), r"th\xe9__onvolution"):
        compile_model(model, "bundle", "--precision=plain", "--precise", spelling)
        assert "bfp16x2" in npuvae("inspect", "bundle").stdout


def test_a_diff_in_json_takes_a_latin_1_port() -> None:
    narrow = model_with({b"latent": b"caf\xe9"}).rename("narrow.onnx")
    wide = write_tiny_model("wide.onnx", shape=(1, 4, 5, 9))
    report = json.loads(npuvae("diff", wide, narrow, "--format=json", status=1).stdout)
    assert "caf\ufffd__" in [difference["name"] for difference in report["differences"]]


def test_a_zero_byte_cuts_no_error_short(tiny_bundle: Path, tiny_latent: Path) -> None:
    Path("bad.npy").write_bytes(tiny_latent.read_bytes().replace(b"<f4", b"<\x004"))
    assert r"dtype is <\x004" in error_of("run", tiny_bundle, "--input=bad.npy", "-o", "x.npy")
