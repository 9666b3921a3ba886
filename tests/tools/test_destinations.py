"""What a command may write to, and what it may read from."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from harness import (
    NPUVAE,
    ROOT,
    compile_model,
    decode,
    error_of,
    files_in,
    noise,
    npuvae,
    write_tiny_model,
)

pytestmark = pytest.mark.usefixtures("own_folder")


def piping(contents: bytes, *arguments: str | Path) -> bytes:
    command = [NPUVAE, *arguments]
    return subprocess.run(command, input=contents, stdout=subprocess.PIPE, check=True).stdout


def test_two_outputs_cannot_share_a_file(tiny_bundle: Path, tiny_latent: Path) -> None:
    Path("x.npy").write_text("previous")
    Path("link.json").symlink_to("x.npy")
    run = ("run", tiny_bundle, "--input", tiny_latent, "-o", "x.npy")
    for options in [("--stats", "x.npy"), ("--trace", "link.json"), ("--stats=s", "--trace=./s")]:
        assert "two outputs cannot both go to" in error_of(*run, *options)
    assert Path("x.npy").read_text() == "previous"
    npuvae(*run, "--stats", os.devnull, "--trace", os.devnull)


def test_a_report_cannot_replace_a_picture_of_a_batch() -> None:
    bundle = compile_model(write_tiny_model("model.onnx", (2, 4, 5, 7)), "bundle")
    np.save("z.npy", noise(2, 4, 5, 7))
    assert "x_1.png" in error_of("run", bundle, "--input=z.npy", "-o", "x.png", "--stats=x_1.png")


def test_an_output_cannot_replace_what_is_read(
    tiny_model: Path, tiny_bundle: Path, tiny_latent: Path
) -> None:
    vae = shutil.copytree(ROOT / "tests/checkpoints/made/taesd", Path("vae"))
    weights = vae / "diffusion_pytorch_model.safetensors"
    Path("link.npy").symlink_to(weights)
    run = ("run", tiny_bundle, "--input", tiny_latent, "-o", "x.npy")
    for *command, victim in [
        (*run, "--stats", tiny_latent),
        (*run, "--trace", tiny_bundle / "meta.json"),
        ("describe", tiny_model, "-o", tiny_model),
        ("describe", vae, "-o", vae / "config.json"),
        ("decode", vae, "--input", tiny_latent, "-o", "link.npy"),
        ("encode", vae, "--input", tiny_latent, "-o", weights),
        ("encode", weights, "--input", tiny_latent, "-o", weights),
    ]:
        before = Path(str(victim)).read_bytes()
        assert "cannot replace the input" in error_of(*command, victim)
        assert Path(str(victim)).read_bytes() == before


@pytest.mark.parametrize("name", [".", "manifest.json", "weights.bin", "insts"])
def test_a_write_protected_bundle_stays(tiny_bundle: Path, name: str) -> None:
    before = files_in(tiny_bundle)
    (tiny_bundle / name).chmod(0o555)
    other = write_tiny_model("other.onnx", seed=1)
    assert "is write-protected" in error_of("compile-model", other, "-o", tiny_bundle)
    assert files_in(tiny_bundle) == before


def test_a_protected_file_and_a_dangling_link_stay(
    tiny_model: Path, tiny_bundle: Path, tiny_latent: Path
) -> None:
    Path("kept.npy").write_text("previous")
    Path("kept.npy").chmod(0o444)
    Path("link.npy").symlink_to("unmounted/x.npy")
    for command in [
        ("run", tiny_bundle, "--input", tiny_latent, "-o"),
        ("decode", tiny_bundle, "--input", tiny_latent, "-o"),
        ("encode", tiny_bundle, "--input", tiny_latent, "-o"),
        ("describe", tiny_model, "-o"),
    ]:
        assert "is write-protected" in error_of(*command, "kept.npy")
        assert "is a link to unmounted/x.npy" in error_of(*command, "link.npy")
    assert "is a link to" in error_of("compile-model", tiny_model, "-o", "link.npy/")
    assert Path("kept.npy").read_text() == "previous"
    assert Path("link.npy").is_symlink()


@pytest.mark.parametrize("dump", ["new/ir", "new"])
def test_ir_may_go_into_the_new_bundle(tiny_model: Path, dump: str) -> None:
    unsupported = write_tiny_model("sine.onnx", activation="Sin")
    assert "Sin" in error_of("compile-model", unsupported, "-o", "new", "--dump-ir", dump)
    files = files_in(compile_model(tiny_model, Path("new"), "--dump-ir", dump))
    assert "manifest.json" in files
    assert any(b"dd.conv" in text for text in files.values())


def test_inputs_may_come_through_a_pipe(tiny_bundle: Path, tiny_latent: Path) -> None:
    latent = np.load(tiny_latent)
    expected = decode(tiny_bundle, latent, Path())
    for number, (command, contents) in enumerate(
        [
            ("run", tiny_latent.read_bytes()),
            ("decode", save({"z": latent})),
            ("encode", tiny_latent.read_bytes()),
        ]
    ):
        piping(contents, command, tiny_bundle, "--input", "/dev/stdin", "-o", f"{number}.npy")
        np.testing.assert_array_equal(np.load(f"{number}.npy"), expected)

    meta, stream = tiny_bundle / "meta.json", tiny_bundle / "insts/0000.bin"
    assert b"No differences" in piping(meta.read_bytes(), "diff", meta, "/dev/stdin")
    listing = piping(stream.read_bytes(), "disassemble", "/dev/stdin")
    assert listing.decode() == npuvae("disassemble", stream).stdout


def test_logs_keep_their_place_among_results(tiny_model: Path, tiny_bundle: Path) -> None:
    command = [NPUVAE, "check", tiny_model, tiny_bundle, "--html", "page.html"]
    merged = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert merged.stdout.endswith(npuvae(*command[1:]).stdout + "info: wrote page.html\n")
