"""docs/one-convolution.md must show what the compiler does with the model that it gives."""

import json
import re
import shlex
from collections import Counter

import onnx
import onnx.parser
import pytest
from onnx import numpy_helper

from harness import ROOT, noise, npuvae

PAGE = (ROOT / "docs/one-convolution.md").read_text()
LISTINGS = re.findall(r"^(?:<!-- after (\S+) -->\n)?```mlir\n(.*?)^```", PAGE, re.M | re.S)


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The folder in which the page's commands have run, and what the last of them printed."""
    folder = tmp_path_factory.mktemp("one convolution")
    model = onnx.parser.parse_model(blocks("onnx")[0])
    for name, shape in {"w": (64, 64, 3, 3), "b": (64,)}.items():
        model.graph.initializer.append(numpy_helper.from_array(noise(*shape), name))
    onnx.save(model, folder / "conv.onnx")
    (folder / "tuning.txt").write_text(blocks("tuning")[0])
    results = [npuvae(*shlex.split(command)[1:], cwd=folder) for command in blocks("sh")]
    return folder, results[-1].stdout


def plain(ir):
    """Without locations, constants, layout and the numbers of values, which say nothing."""
    ir = re.sub(r' loc\((unknown|"[^"]*"|fused\[[^]]*\])\)', "", ir)
    ir = re.sub(r"^ *%\w+ = arith.constant .*", "", ir, flags=re.M)
    return " ".join(re.sub(r"%(arg)?\d+", "%", ir).split())


@pytest.mark.parametrize(("after", "listing"), LISTINGS, ids=[name for name, _ in LISTINGS])
def test_a_listing_is_real(example, after, listing):
    assert after, "a comment before the listing must name the pass that it follows"
    folder, _ = example
    dumps = [path.read_text() for path in (folder / "ir").rglob(f"*_{after}.mlir")]
    (dump,) = [text for text in dumps if "IR Dump After" in text]
    rest = plain(dump)
    for excerpt in plain(listing).split("..."):
        assert excerpt.strip() in rest, dump
        rest = rest[rest.index(excerpt.strip()) + len(excerpt.strip()) :]


def test_the_instructions_are_real(example):
    _, disassembly = example
    assert blocks("stream")[0] in re.sub(r"^ *\d+  ", "", disassembly, flags=re.M)


def test_the_drawing_shows_where_each_column_stores_in_each_round(example):
    folder, disassembly = example
    layout = json.loads((folder / "bundle/manifest.json").read_text())["device"]["output"]
    pixel_bytes = 2 * layout["channels_per_plane"]
    rounds = Counter()
    stored = {}
    for offset, column in re.findall(r"argument 1 offset (\w+) +; shim \((\d)", disassembly):
        y, in_row = divmod(int(offset, 16), layout["row_bytes"])
        stored[y, in_row // pixel_bytes] = (int(column), rounds[column])
        rounds[column] += 1

    drawing = blocks("tiles")[0]

    def numbers(pattern):
        return [int(number) for number in re.findall(pattern, drawing, re.M)]

    # The last two numbers of each axis are the ends of the picture and of the tiles.
    lefts = [int(number) for number in re.findall(r"\d+", drawing.splitlines()[0])][:-2]
    tops = numbers(r"(\d+) +[+|]-?[-.]")[:-2]
    places = [(top, left) for top in tops for left in lefts]
    labels = zip(numbers(r"column (\d)"), numbers(r"round (\d)"), strict=True)
    assert dict(zip(places, labels, strict=True)) == stored
