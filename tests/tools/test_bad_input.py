"""Bad input ends in a message with its cause, and does not get much memory or time to do so."""

import json
import resource
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import (
    SAMPLE_MODEL,
    compile_model,
    error_of,
    noise,
    npuvae,
    read_json,
    write_nodes,
    write_tiny_model,
)

pytestmark = pytest.mark.usefixtures("own_folder")

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 197989287\n"
SAFETENSORS = struct.pack("<Q", 2) + b"{}"


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def refusal(model, *options):
    message = error_of("compile-model", model, "-o", "refused", *options, preexec_fn=cap)
    assert not list(Path().glob("refused*"))
    return message


def test_a_picture_that_is_an_lfs_pointer(tiny_bundle):
    for name in ("p.png", "p_0.png"):
        Path(name).write_bytes(LFS_POINTER)
    for name in ("p.png", "p_%d.png"):
        assert "run `git lfs pull`" in error_of(
            "encode", tiny_bundle, "--input", name, "-o", "x.npy"
        )


def save(nodes, shape=(1, 4, 5, 7), **constants):
    made = [helper.make_node(op, inputs.split(), [output]) for op, inputs, output in nodes]
    return write_nodes("model.onnx", made, shape, **constants)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("m.onnx", SAMPLE_MODEL.read_bytes()[:1_000_000], "is cut short"),
        ("m.onnx", b"", "is cut short"),
        ("m.onnx", LFS_POINTER, "run `git lfs pull`"),
        ("m.json", LFS_POINTER, "run `git lfs pull`"),
        ("m.safetensors", SAFETENSORS, "holds no VAE"),
        ("m.onnx", SAFETENSORS, "holds no VAE"),
        ("m.ort", b"\x14\0\0\0ORTM" + bytes(40), "give the .onnx file that it was made from"),
        ("m.json", b"\x08\x07" + b"[" * 99, "is not valid UTF-8 JSON"),
        ("m.json", b"\xef\xbb\xbf\n" + b"[" * 99, "nests deeper than 64"),
        ("m.ckpt", b"PK\3\4" + bytes(40), "PyTorch checkpoint"),
        ("m.json", b'{"a":' * 1_000_000, "nests deeper than 64"),
        ("m.json", json.dumps({n: {"op_list": []} for n in range(999)}).encode(), "999 subgraphs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model(name, contents, cause, tmp_path):
    (tmp_path / name).write_bytes(contents)
    assert cause in refusal(name)
    if not name.endswith(".json"):
        assert cause in error_of("describe", name)


def test_a_command_that_is_mistyped_or_missing():
    assert "not expected: decod" in error_of("decod")
    assert "compile-model" in error_of()


def test_external_data_that_is_not_there(tiny_model, tmp_path):
    model = onnx.load(tiny_model)
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=99)
    (tmp_path / "m.data").write_bytes(LFS_POINTER)
    assert "m.data is a Git LFS pointer" in refusal("m.onnx")
    (tmp_path / "m.data").unlink()
    assert "must be copied along with the model" in refusal("m.onnx")
    (tmp_path / "m.data").symlink_to(SAMPLE_MODEL)
    assert "lies outside the model's folder" in refusal("m.onnx")


def test_a_cycle():
    assert "has a cycle" in refusal(save([("Add", "x y", "a"), ("Relu", "a", "y")]))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite(value):
    weights = noise(3, 4, 1, 1)
    weights[2, 1] = value
    message = refusal(save([("Conv", "x w", "y")], w=weights))
    assert "'y': Conv: a constant of shape [3, 4, 1, 1] holds a NaN or an infinity" in message


def test_weights_that_overflow_when_they_are_folded():
    nodes = [("Conv", "x w", "c"), ("Mul", "c huge", "y")]
    model = save(nodes, w=noise(3, 4, 1, 1) * 1e30, huge=np.float32(1e30))
    assert "holds a NaN or an infinity" in refusal(model)


@pytest.mark.parametrize(
    ("nodes", "constants", "cause"),
    [
        ([("Reshape", "x s", "y")], {"s": [1 << 62, 1 << 62, 4]}, "more than 2^48 elements"),
        ([("Reshape", "x s", "y")], {"s": [1] * 9 + [140]}, "has 10 axes, and the limit is 8"),
        (
            [("ConstantOfShape", "s", "w"), ("Conv", "x w", "y")],
            {"s": [1 << 30, 4, 1, 1]},
            "more than 2^27 elements",
        ),
        (
            [("Add", "a b", "c"), ("Add", "x c", "y")],
            {"a": noise(1, 50_000), "b": noise(50_000, 1)},
            "more than 2^27 elements",
        ),
        (
            [("Add", "a b", "c0")]
            + [("Add", f"c{n} b", f"c{n + 1}") for n in range(99)]
            + [("Add", "x c99", "y")],
            {"a": noise(1, 8000), "b": noise(8000, 1)},
            "far more constants than it stores",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_small_file_that_asks_for_a_lot(nodes, constants, cause):
    assert cause in refusal(save(nodes, **constants))


def test_too_many_nodes():
    names = ["x", *map(str, range(50_000)), "y"]
    nodes = [("Relu", names[n], names[n + 1]) for n in range(50_001)]
    assert "50001 nodes, and the limit is 50000" in refusal(save(nodes))


def test_a_long_chain_of_activations_stays_on_the_array():
    names = ["x", *(f"t{number}" for number in range(200)), "y"]
    nodes = [(["Tanh", "Relu"][n % 2], names[n], names[n + 1]) for n in range(201)]
    assert "device" in read_json(compile_model(save(nodes), Path("bundle")) / "manifest.json")


def test_a_checkpoint_of_many_gigabytes(tiny_bundle):
    with Path("big.safetensors").open("wb") as file:
        file.write(SAFETENSORS)
        file.truncate(5 << 30)
    assert "holds no VAE" in refusal("big.safetensors")
    run = ("run", tiny_bundle, "--input", "big.safetensors", "-o", "out.png")
    assert "far too large" in error_of(*run, preexec_fn=cap)


def test_a_very_wide_json():
    Path("wide.json").write_text(json.dumps([{}] * 500_000))
    assert "wide.json" in refusal("wide.json")


def test_a_name_cannot_drive_the_terminal():
    model = onnx.load(save([("Sin", "x", "y")]))
    model.graph.node[0].name = "é\nerror: forged\x1b\u009b\u202e"
    onnx.save(model, "model.onnx")
    assert "é\n  error: forged\\x1b\\xc2\\x9b\\xe2\\x80\\xae" in refusal("model.onnx")


def test_sizes(tmp_path):
    model = write_tiny_model(tmp_path / "m.onnx", ("n", 4, "h", "w"))
    assert "give --size or --input-shape" in refusal(model)
    assert "cannot make 15x20; try 16x20" in refusal(model, "--size", "15x20")
    assert "choose a smaller size" in refusal(model, "--size", "2000000000X2000000000")

    # This one is only too large for the array, and for any memory.
    result = npuvae("compile-model", model, "-o", "b", "--size", "400000x400000", preexec_fn=cap)
    assert "cpu back end only" in result.stderr
    assert "compile it for a smaller picture" in error_of("check", model, "b", preexec_fn=cap)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("offset", 1 << 62, 'lie outside the buffer "const"'),
        ("file_offset", 1 << 62, "too few for"),
        ("shape", [1 << 40, 3, 3, 1 << 40], "at most 2^48 elements"),
    ],
)
def test_a_meta_file_with_numbers_out_of_range(field, value, cause, tiny_bundle):
    meta = read_json(tiny_bundle / "meta.json")
    weights = meta["decoder"]["op_list"][-1]["const_args"][0]
    meta["decoder"]["tensor_map"][weights][field] = value
    (tiny_bundle / "meta.json").write_text(json.dumps(meta))
    assert cause in refusal(tiny_bundle / "meta.json")


def test_meta_weights_that_are_not_finite(tiny_bundle):
    (tiny_bundle / "meta.bin").write_bytes(b"\xff" * (tiny_bundle / "meta.bin").stat().st_size)
    assert "holds a NaN or an infinity" in refusal(tiny_bundle / "meta.json")


def test_a_bundle_that_is_mixed_up_or_half_fetched(tiny_bundle, tiny_latent, tmp_path):
    other = compile_model(write_tiny_model(tmp_path / "other.onnx", seed=1), tmp_path / "other")
    run = ("run", tiny_bundle, "--input", tiny_latent, "-o", "out.png")
    (other / "weights.bin").replace(tiny_bundle / "weights.bin")
    assert "weights.bin does not match its checksum" in error_of(*run)
    assert "weights.bin does not match" in npuvae("diff", tiny_bundle, tiny_bundle).stderr
    (tiny_bundle / "weights.bin").write_bytes(LFS_POINTER)
    assert "weights.bin is a Git LFS pointer" in error_of(*run)


def test_a_model_of_fixed_size_gets_a_remedy(tiny_model, tiny_bundle):
    assert "dynamic axes" in refusal(tiny_model, "--size", "16x16")
    assert "dynamic axes" in refusal(tiny_model, "--input-shape", "1x4x8x8")
    assert "leave the option out" in refusal(tiny_bundle / "meta.json", "--input-shape", "1x4x8x8")


def test_diff_names_a_model_that_it_cannot_read(tiny_bundle):
    Path("m.safetensors").write_bytes(SAFETENSORS)
    Path("pipeline/vae").mkdir(parents=True)
    for model in ("m.safetensors", "pipeline"):
        assert model in error_of("diff", tiny_bundle, model)
