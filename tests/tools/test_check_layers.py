"""check --per-layer and --html."""

import base64
import io
import re
import shutil
from html.parser import HTMLParser
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from PIL import Image

from harness import (
    SAMPLE_LATENT,
    SAMPLE_MODEL,
    compile_model,
    decode,
    error_of,
    noise,
    npuvae,
    onnx_runtime,
    read_json,
    snr,
    write_tiny_model,
)
from meta_edits import ops_of


class Row(NamedTuple):
    marked: bool
    own: float
    accumulated: float


def rows_of(report):
    words = {"exact": "inf", "not finite": "nan"}
    figure = r" +(not finite|\S+)"
    pattern = rf"^ *\d+ ([ !]){figure}{figure}  \w+ +(.+?)(?: and \d+ more)?$"
    return {
        node: Row(mark == "!", *(float(words.get(text, text)) for text in (own, accumulated)))
        for mark, own, accumulated, node in re.findall(pattern, report, re.MULTILINE)
    }


def check_sample(bundle, *options, status=0):
    arguments = [SAMPLE_MODEL, bundle, "--input", SAMPLE_LATENT, "--per-layer", *options]
    return npuvae("check", *arguments, status=status).stdout


def spoil(bundle, op_type, index, change):
    """Changes the bytes of an op's first constant, and gives the op's name."""
    graph = read_json(bundle / "meta.json")["decoder"]
    op = ops_of(graph, op_type)[index]
    tensor = graph["tensor_map"][op["const_args"][0]]
    constants = np.fromfile(bundle / "meta.bin", np.uint8)
    change(constants[tensor["file_offset"] :][: tensor["size_in_bytes"]])
    constants.tofile(bundle / "meta.bin")
    edited = bundle.rename(bundle.with_name("edited"))
    compile_model(edited / "meta.json", bundle)
    return op["name"]


def double_some_blocks(weights):
    weights[:: 9 * 16] += 1


def negate_one_gamma(gamma):
    gamma[3] ^= 0x80


def make_one_block_nan(weights):
    weights[:9] = [0xFE, *8 * [100]]  # Finite, but their products overflow.


@pytest.fixture(scope="module")
def clean_report(sample_bundle):
    return check_sample(sample_bundle)


def test_a_clean_bundle_names_no_layer(clean_report):
    assert clean_report.splitlines()[-1].startswith("No layer stands out")
    rows = rows_of(clean_report)
    assert not any(row.marked for row in rows.values())
    layers = ("Conv", "MatMul", "Softmax", "Resize", "InstanceNormalization")
    nodes = onnx.load(SAMPLE_MODEL).graph.node
    assert {node.name for node in nodes if node.op_type in layers} <= set(rows)
    picture_snr = float(re.search(r"^SNR: (\S+)", clean_report, re.MULTILINE)[1])
    assert list(rows.values())[-1].accumulated == pytest.approx(picture_snr, abs=0.5)


@pytest.mark.parametrize(
    ("op_type", "index", "change"),
    [
        ("IConv_noqdq", 5, double_some_blocks),
        ("MatMul_noqdq", 0, double_some_blocks),
        ("GroupNorm_noqdq", 7, negate_one_gamma),
    ],
)
def test_a_spoiled_layer_is_named(sample_bundle, clean_report, tmp_path, op_type, index, change):
    bundle = shutil.copytree(sample_bundle, tmp_path / "bundle")
    name = spoil(bundle, op_type, index, change)
    report = check_sample(bundle)
    assert f"'{name}', is the only one to stand out" in report.splitlines()[-1]

    clean, rows = rows_of(clean_report), rows_of(report)
    assert [node for node in rows if rows[node].marked] == [name]
    assert [node for node in rows if rows[node].own != clean[node].own] == [name]
    assert next(node for node in rows if rows[node] != clean[node]) == name
    last = list(rows)[-1]
    assert rows[last].accumulated < clean[last].accumulated


def test_the_layer_that_makes_nan_is_named(tiny_model, tiny_bundle, tmp_path):
    name = spoil(tiny_bundle, "IConv_noqdq", 0, make_one_block_nan)
    result = npuvae("check", tiny_model, tiny_bundle, "--html", tmp_path / "page.html", status=1)
    assert f"'{name}', is the only one to stand out: its own SNR is not finite" in result.stdout
    page = Page(tmp_path / "page.html")
    assert [0, 255, 255] in page.pictures[2].reshape(-1, 3).tolist()
    assert "Cyan pixels are NaN" in page.text


def test_the_figures_are_those_of_the_layers_compiled_apart(tmp_path):
    """ONNX Runtime gives the exact tensors, and parts of the model give the others."""
    model = onnx.shape_inference.infer_shapes(onnx.load(SAMPLE_MODEL))
    conv = [node for node in model.graph.node if node.op_type == "Conv"][3]
    start = model.graph.input[0].name

    def part(name, first, last):
        extractor = onnx.utils.Extractor(model)
        onnx.save(extractor.extract_model([first], [last]), tmp_path / name)
        return tmp_path / name

    def compiled_snr(part, latent):
        shape = "x".join(map(str, latent.shape))
        bundle = compile_model(
            part, tmp_path / "bundle", "--input-shape", shape, "--precision", "plain"
        )
        return snr(onnx_runtime(part, latent), decode(bundle, latent, tmp_path, "--backend", "cpu"))

    latent = np.load(SAMPLE_LATENT)
    exact_input = onnx_runtime(part("before.onnx", start, conv.input[0]), latent)
    own = compiled_snr(part("layer.onnx", conv.input[0], conv.output[0]), exact_input)
    accumulated = compiled_snr(part("through.onnx", start, conv.output[0]), latent)
    assert own - accumulated > 1
    report = check_sample(compile_model(SAMPLE_MODEL, tmp_path / "whole", "--precision", "plain"))
    assert rows_of(report)[conv.name] == pytest.approx((False, own, accumulated), abs=0.1)


def test_it_says_what_ran_the_layers(tiny_model, tiny_bundle):
    cpu, sim = (
        npuvae("check", tiny_model, tiny_bundle, "--per-layer", "--backend", backend).stdout
        for backend in ("cpu", "sim")
    )
    assert "alone on the cpu back end" in sim
    assert "Only the picture is from sim" in sim
    assert "Only the picture" not in cpu
    assert rows_of(cpu) == rows_of(sim)
    assert list(rows_of(sim)) == ["the activation", "the upsampling", "the convolution"]


def rename_convolution(path, name):
    model = onnx.load(path)
    model.graph.node[-1].name = name
    onnx.save(model, path)


def test_a_bundle_with_other_layers_is_refused(tiny_model, tiny_bundle, tmp_path):
    other = write_tiny_model(tmp_path / "other.onnx", channels=1)
    assert "has another shape" in error_of("check", other, tiny_bundle, "--per-layer")
    rename_convolution(tiny_model, "renamed")
    assert "has no op 'renamed'" in error_of("check", tiny_model, tiny_bundle, "--per-layer")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.pictures, self.text = set(), [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        for name, value in attrs:
            if name == "src" and value.startswith("data:image/png;base64,"):
                png = base64.b64decode(value.partition(",")[2], validate=True)
                self.pictures.append(np.array(Image.open(io.BytesIO(png))).astype(int))
            elif name in ("src", "href"):
                self.links.append(value)

    def handle_data(self, data):
        self.text += data


def test_the_page_holds_both_pictures_and_the_error_map(tmp_path):
    latent = noise(2, 4, 5, 7)
    model = write_tiny_model(tmp_path / "model.onnx", latent.shape)
    bundle = compile_model(
        write_tiny_model(tmp_path / "other.onnx", latent.shape, seed=1), tmp_path / "b"
    )
    expected, actual = onnx_runtime(model, latent), decode(bundle, latent, tmp_path)
    path = tmp_path / "new/page.html"
    report = npuvae("check", model, bundle, "--input", tmp_path / "latent.npy", "--html", path)

    page = Page(path)
    assert page.links == ["#layer1", "#layer2", "#layer3"]
    assert "url(" not in page.text
    assert report.stdout.splitlines()[-1] in page.text
    assert len(page.pictures) == 6
    for image in range(2):
        *pictures, error_map = page.pictures[3 * image :][:3]
        for picture, values in zip(pictures, (expected, actual), strict=True):
            levels = 127.5 * (np.clip(values[image], -1, 1) + 1).transpose(1, 2, 0)
            np.testing.assert_allclose(picture, levels, atol=0.51)
        errors = np.abs(actual - expected)[image].max(0)
        np.testing.assert_allclose(error_map.mean(2), 255 * errors / errors.max(), atol=0.51)


def test_names_stay_text(tmp_path):
    name = "</title><script>&amp;\"' {}\x1b[2J"
    model = write_tiny_model(tmp_path / "<i>.onnx", channels=5)
    rename_convolution(model, name)
    bundle = compile_model(model, tmp_path / "<u>")
    spoil(bundle, "IConv_noqdq", 0, double_some_blocks)
    report = npuvae("check", model, bundle, "--html", tmp_path / "page.html").stdout
    page = Page(tmp_path / "page.html")
    shown = name.replace("\x1b", "\\x1b")
    assert report.count(shown) == 3
    assert page.text.count(shown) == 3
    assert not page.tags & {"i", "u"}
    assert (tmp_path / "page.html").read_text().count("<script") == 1  # The one that sorts.
    assert "the first 3 of 5 channels" in page.text


def test_the_page_cannot_replace_the_model(tiny_model, tiny_bundle):
    assert "must end in .html" in error_of("check", tiny_model, tiny_bundle, "--html", tiny_model)
