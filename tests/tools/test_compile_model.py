import json
import resource
import shutil
import signal

import numpy as np
import pytest

from harness import (
    SAMPLE_MODEL,
    compile_model,
    decode,
    error_of,
    files_in,
    noise,
    npuvae,
    onnx_runtime,
    read_json,
    snr,
    write_tiny_model,
)

DYNAMIC = ("batch", 4, "height", "width")


def test_compiling_twice_gives_the_same_bytes(sample_bundle, tmp_path):
    files = files_in(compile_model(SAMPLE_MODEL, tmp_path / "again"))
    assert files == files_in(sample_bundle)
    assert {"manifest.json", "meta.json", "meta.bin", "weights.bin", "insts/0000.bin"} <= set(files)


def test_a_bundles_meta_compiles_to_the_same_bundle(sample_bundle, tmp_path):
    bundle = shutil.copytree(sample_bundle, tmp_path / "bundle")
    npuvae("compile-model", "meta.json", "-o", tmp_path / "copy", cwd=bundle)
    compile_model(bundle / "meta.json", bundle)
    renewed, original = files_in(bundle), files_in(sample_bundle)
    assert renewed == files_in(tmp_path / "copy")
    # An op list has one name for each op, so the layers can no longer list every ONNX node.
    for files in (renewed, original):
        del files["layers.json"], files["manifest.json"]
    assert renewed == original


def test_edited_weights_compile_with_a_warning(tiny_bundle, tmp_path):
    weights = bytearray((tiny_bundle / "meta.bin").read_bytes())
    weights[1] ^= 1
    (tiny_bundle / "meta.bin").write_bytes(weights)
    result = npuvae("compile-model", tiny_bundle / "meta.json", "-o", tmp_path / "edited")
    assert "edited or damaged" in result.stderr
    assert (tmp_path / "edited/meta.bin").read_bytes() == weights
    assert "another folder" in error_of(
        "compile-model", tiny_bundle / "meta.json", "-o", tiny_bundle
    )


def test_a_damaged_manifest_is_not_passed_over_silently(tiny_bundle, tmp_path):
    (tiny_bundle / "manifest.json").write_text('{"format": "npuvae-bun')
    result = npuvae("compile-model", tiny_bundle / "meta.json", "-o", tmp_path / "new")
    assert "taken to be NCHW" in result.stderr


def test_another_tools_op_list_compiles_with_random_weights(foreign_graph, tmp_path):
    foreign, bundle = tmp_path / "foreign.json", tmp_path / "bundle"
    foreign.write_text(json.dumps(foreign_graph))
    assert "--random-weights" in error_of("compile-model", foreign, "-o", bundle)
    compile_model(foreign, bundle, "--random-weights", "--require-npu")
    assert ", 0 in ops" in npuvae("diff", foreign, bundle, status=1).stdout
    assert 0 < decode(bundle, noise(1, 4, 32, 32), tmp_path).std() < np.inf
    # The scratch is laid out anew, so that tensors which are not live together share it.
    (graph,) = read_json(bundle / "meta.json").values()
    scratch = graph["fused_tensors"]["scratch"]
    sizes = [graph["tensor_map"][name]["size_in_bytes"] for name in scratch["packed_tensors"]]
    assert scratch["buffer_size"] <= 4 * max(sizes) < sum(sizes)


@pytest.mark.parametrize(
    ("option", "shape"),
    [(["--size", "18X6"], (1, 4, 3, 9)), (["--input-shape", "2x4x1x5"], (2, 4, 1, 5))],
)
def test_dynamic_axes_take_a_size(tmp_path, option, shape):
    model = write_tiny_model(tmp_path / "model.onnx", DYNAMIC)
    bundle = compile_model(model, tmp_path / "bundle", *option)
    assert snr(onnx_runtime(model, noise(*shape)), decode(bundle, noise(*shape), tmp_path)) > 30


@pytest.mark.parametrize("size", ["512", "512x", "0x8", "-8x8", "8x8x8", "8.5x8", "9" * 20 + "x8"])
def test_a_malformed_size_is_refused(tiny_model, tmp_path, size):
    message = error_of("compile-model", tiny_model, "-o", tmp_path / "bundle", f"--size={size}")
    assert f'--size is "{size}"' in message


def test_dump_ir_writes_the_stages(tiny_model, tmp_path):
    compile_model(tiny_model, tmp_path / "bundle", "--dump-ir", tmp_path / "ir")
    assert any(b"dd.conv" in text for text in files_in(tmp_path / "ir").values())


@pytest.mark.parametrize(
    ("change", "node", "cause"),
    [
        ({"activation": "Sin"}, "the activation", "Sin"),
        ({"sparsity": 2}, "the convolution", "attribute 'sparsity'"),
    ],
)
def test_what_is_unsupported_is_named_and_leaves_nothing(tmp_path, change, node, cause):
    model = write_tiny_model(tmp_path / "model.onnx", **change)
    message = error_of("compile-model", model, "-o", tmp_path / "bundle")
    assert node in message
    assert cause in message
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("cut.onnx", SAMPLE_MODEL.read_bytes()[:5000], "cut.onnx"),
        ("empty.json", b"", "not valid"),
        ("other.json", b'{"name": "a package"}', "not a dd_meta file"),
        ("deep.json", b"[" * 100_000, "nests deeper"),
        ("part.json", b'{"dd_meta_major_version": 1}', '"tensor_map" is missing'),
        ("newer.json", b'{"dd_meta_major_version": 2}', "version 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_leaves_the_previous_bundle(tiny_bundle, tmp_path, name, contents, cause):
    before = files_in(tiny_bundle)
    (tmp_path / name).write_bytes(contents)
    assert cause in error_of("compile-model", tmp_path / name, "-o", tiny_bundle)
    assert files_in(tiny_bundle) == before


def test_a_write_that_fails_leaves_the_previous_bundle(tiny_bundle, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    before = files_in(tmp_path)
    message = error_of("compile-model", SAMPLE_MODEL, "-o", tiny_bundle, preexec_fn=limit_file_size)
    assert "cannot write" in message
    assert files_in(tmp_path) == before


def test_the_users_files_in_a_bundle_are_kept(tiny_model, tiny_bundle):
    for name in ("insts/listing.txt", "insts/0001.bin", "notes/0000.bin"):
        (tiny_bundle / name).parent.mkdir(exist_ok=True)
        (tiny_bundle / name).write_text("mine")
    before = files_in(tiny_bundle)
    compile_model(tiny_model, tiny_bundle / "absent/..")
    assert files_in(tiny_bundle) == before


def test_a_picture_never_replaces_a_folder(tiny_bundle, tiny_latent, tmp_path):
    (tmp_path / "album.png").mkdir()
    out = tmp_path / "absent/../album.png"
    assert "is a folder" in error_of("run", tiny_bundle, "--input", tiny_latent, "-o", out)


@pytest.mark.parametrize("detour", [".", "absent/.."])
def test_a_folder_that_is_no_bundle_is_left_alone(tiny_model, tmp_path, detour):
    np.save(tmp_path / "precious.npy", noise(3))
    before = files_in(tmp_path)
    assert "is not a bundle" in error_of("compile-model", tiny_model, "-o", tmp_path / detour)
    assert files_in(tmp_path) == before
