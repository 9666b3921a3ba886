"""Models that cannot be compiled, and what their users are told."""

import re

import pytest

from harness import error_of
from models import write_model

CONSTANTS = {
    "w": (8, 8, 3, 3),
    "narrow": (8, 4, 3, 3),
    "g": (8,),
    "half": [0.5],
    "plane": (5, 6),
    "twice": [1.0, 1.0, 2.0, 2.0],
    "halved": [1.0, 1.0, 0.5, 0.5],
    "turned": [1, 8, 6, 5],
    "rows": [1, 40, 6],
    "row_scale": (40,),
    "image": [1, 8, 5, 6],
}


def refusal(folder, body, *options, **model_options):
    model = write_model(folder, body, **model_options, **CONSTANTS)
    error = error_of("compile-model", model, "-o", folder / "bundle", *options)
    assert not (folder / "bundle").exists()
    return error


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y = Erf(x)", "Erf: this op is not supported"),
        ("y = Relu<alpha=0.1>(x)", "Relu: attribute 'alpha' is not supported"),
        ("y = Relu(x, g)", "Relu: input 1 ('g') is not supported"),
        ("t, y = Relu(x)", "Relu: output 1 ('y') is not supported"),
        ("y = Relu(later)", "Relu: it reads 'later', which no earlier node writes"),
        ("y = Conv<pads=[1,1,1,1]>(x, narrow)", "Conv: the weights take 4 channels"),
        ('y = Resize<mode="cubic">(x, "", twice)', "Resize: mode must be 'nearest' or 'linear'"),
        ('y = Resize<mode="linear">(x, "", halved)', "Resize: a linear resize must enlarge by"),
        (
            'y = Resize<mode="linear", coordinate_transformation_mode="align_corners">'
            '(x, "", twice)',
            "Resize: a linear resize must have half-pixel or asymmetric coordinates",
        ),
        ("y = Relu(t) t = Relu(y)", "Relu: it reads 't', which no earlier node writes"),
        ("y = GroupNormalization<num_groups=3>(x, g, g)", "GroupNormalization: 8 channels do not"),
        ("y = Attention<is_causal=1>(x, x, x)", "Attention: is_causal must be 0, but is 1"),
        ("y = Attention(x, x, x, plane)", "Attention: input 3 ('plane') is not supported"),
        ("y = Cast<to=3>(x)", "Cast: element type INT8 is not supported"),
        ("y = Round(x)", "an activation can be rounded only for a final Cast to uint8"),
        ("t = Cast<to=2>(x) y = Add(t, t)", "Add: 't' holds uint8, which must be cast"),
        ("y = Floor(x)", "Floor: this op is supported on constants and shapes"),
        ("t = Relu(x) y = Concat<axis=2>(x, t)", "it must join the channels of activations"),
        ("y = Sqrt(x)", "roots and powers of activations are supported only within a norm"),
        ("y = Add(x, plane)", "the constant must be one number, or one number for each channel"),
        ("y = Softmax<axis=2>(x)", "softmax must run along the channels"),
        ("r = Reshape(x, rows) y, u = Split<axis=1>(r)", "it must pick whole rows, columns or"),
        (
            "c = Conv<pads=[1,1,1,1]>(x, w) t = Reshape(c, turned) y = Conv(t, w)",
            "its input has been rearranged",
        ),
        (
            "t = Transpose<perm=[0,1,3,2]>(x) u = Reshape(t, image) y = Add(x, u)",
            "the two activations must have their pixels and channels in the same order",
        ),
        (
            "t = Reshape(x, rows) y = InstanceNormalization(t, row_scale, row_scale)",
            "a normalisation must span all the pixels of a run of channels",
        ),
    ],
)
def test_names_the_node_and_the_reason(body, reason, tmp_path):
    error = refusal(tmp_path, body)
    assert f"'{'t' if body.startswith('t, y') else 'y'}': {reason}" in error


def test_one_error_lists_the_refusals_of_every_phase(tmp_path):
    body = """
        [first] a = Erf(x)
        [second] b = Pow(a, half)
        [third] c = Add(b, plane)
        [fine] d = Conv<pads=[1,1,1,1]>(c, w)
        [fourth] e = MaxPool<kernel_shape=[2,2]>(d)
        [also_fine] f = Relu(e)
        [fifth] h = Conv<auto_pad="WRAP">(f, w)
        [sixth] y = Resize<mode="cubic">(h, "", twice)
    """
    named = re.findall(r"^  '(\w+)': ", refusal(tmp_path, body), re.MULTILINE)
    assert named == ["first", "second", "third", "fourth", "fifth", "sixth"]


def test_the_error_has_a_line_for_each_kind_and_leaves_none_out(tmp_path):
    block = """a{0} = Erf(x{0}) b{0} = Concat<axis=2>(a{0}, x{0})
        c{0} = Conv<pads=[1,1,1,1]>(b{0}, w)
        d{0} = Pow(c{0}, half) x{1} = Conv<pads=[1,1,1,1], strides=[2,1]>(d{0}, w) """
    body = "x0 = Relu(x) " + "".join(block.format(index, index + 1) for index in range(24))
    body += "p = MaxPool<kernel_shape=[2,2]>(x24) q = Floor(p) r = Relu(q) y = Floor(r)"
    lines = refusal(tmp_path, body).split("cannot compile")[1].splitlines()[1:]
    assert [re.sub(r": .* \(", " (", line) for line in lines] == [
        "  'a0' (24 Erf nodes)",
        "  'b0' (24 Concat nodes)",
        "  'd0' (24 Pow nodes)",
        "  'p': MaxPool: this op is not supported",
        "  'q' (2 Floor nodes)",
        "  1 later node(s) could be judged only by their type and attributes",
    ]


@pytest.mark.parametrize(
    ("shape", "options", "reason"),
    [
        ((1, 8, "h", "w"), [], "has the dynamic shape 1x8x?x?; give --size or --input-shape"),
        ((1, "c", "h", "w"), ["--size", "8x8"], "cannot tell how many channels"),
        (
            (1, 8, "h", "w"),
            ["--size", "9x8"],
            "2x2 pixels of each latent pixel, so it cannot make 9x8",
        ),
        ((1, 8, 5, 6), ["--size", "10x12"], "fixed for a 12x10 picture, not 10x12"),
        ((1, 8, "h", "w"), ["--input-shape", "1x4x5x6"], "has shape 1x8x?x?, not 1x4x5x6"),
        ((8, "h", 6), [], "has the dynamic shape 8x?x6; give --input-shape"),
        ((1, 8, 5, 6), ["--input-shape", "z=1x8x5x6"], "has no input 'z'; it has 'x'"),
    ],
)
def test_sizes_that_do_not_fit(shape, options, reason, tmp_path):
    assert reason in refusal(tmp_path, 'y = Resize(x, "", twice)', *options, shape=shape)


@pytest.mark.parametrize("opset", [10, 30])
def test_opsets_out_of_range(opset, tmp_path):
    error = refusal(tmp_path, "y = Relu(x)", opset=opset)
    assert f"opset {opset}; export it with an opset from 11 to 29" in error
