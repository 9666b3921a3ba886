"""What makes the HTML pages of inspect and check readable."""

import re

import onnx
import pytest

from harness import compile_model, npuvae


@pytest.mark.parametrize(("command", "charts"), [("inspect", 2), ("check", 1)])
def test_axes_have_titles_and_names_break_between_words(tiny_model, tmp_path, command, charts):
    model = onnx.load(tiny_model)
    model.graph.node[-1].name = "/decoder/mid_block.0/Conv"
    onnx.save(model, tiny_model)
    bundle = compile_model(tiny_model, tmp_path / "bundle")
    if command == "inspect":
        page = npuvae("inspect", bundle, "--format", "html").stdout
    else:
        npuvae("check", tiny_model, bundle, "--html", tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text()

    drawings = re.findall(r"<svg.*?</svg>", page, re.DOTALL)
    assert [len(re.findall(r'class="title"[^>]*>\w', svg)) for svg in drawings] == [2] * charts
    assert "/<wbr>decoder/<wbr>mid_block.<wbr>0/<wbr>Conv" in page
    # The script sorts by the headings in a <thead>, and by value where they are marked as numbers.
    assert re.search(r'<thead>.*<th class="number".*</thead>', page, re.DOTALL)


def test_no_line_breaks_inside_an_advised_option(tiny_model, tmp_path):
    bundle = compile_model(tiny_model, tmp_path / "bundle", "--precision", "plain")
    npuvae("check", tiny_model, bundle, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count('<span class="option">--precise</span>=') == page.count("--precise") > 0
    assert ".option { white-space: nowrap; }" in page
