"""docs/one-convolution.md must show what the compiler does with the model that it gives."""

import json
import re
import shlex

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
    ir = re.sub(r"(%c\d+)_\d+", r"\1", ir)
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


def test_the_drawing_shows_where_each_column_stores_each_tile(example):
    folder, disassembly = example
    layout = json.loads((folder / "bundle/manifest.json").read_text())["device"]["output"]
    pixel_bytes = 2 * layout["channels_per_plane"]
    stored = {}
    tasks = r"(\w+) \w+ +; shim \((\d).*\n.*argument 1 offset (\w+) .*\n.*write \w+ (\w+)"
    for iteration, column, offset, push in re.findall(tasks, disassembly):
        # Both fields hold one less than their value, and a step counts words.
        step = 4 * ((int(iteration, 16) & 0xFFFFF) + 1)
        for run in range((int(push, 16) >> 16 & 0xFF) + 1):
            y, in_row = divmod(int(offset, 16) + run * step, layout["row_bytes"])
            stored[y, in_row // pixel_bytes] = (int(column), run + 1)

    drawing = blocks("tiles")[0]

    def numbers(pattern):
        return [int(number) for number in re.findall(pattern, drawing, re.M)]

    # The last two numbers of each axis are the ends of the picture and of the tiles.
    lefts = [int(number) for number in re.findall(r"\d+", drawing.splitlines()[0])][:-2]
    tops = numbers(r"(\d+) +[+|]-?[-.]")[:-2]
    places = [(top, left) for top in tops for left in lefts]
    labels = zip(numbers(r"column (\d)"), numbers(r"(\d)[a-z]{2} tile"), strict=True)
    assert dict(zip(places, labels, strict=True)) == stored
