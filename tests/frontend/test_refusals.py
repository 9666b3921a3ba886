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
    "thrice": [1.0, 1.0, 3.0, 3.0],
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
        ('y = Resize<mode="linear">(x, "", twice)', "Resize: mode must be 'nearest'"),
        ('y = Resize(x, "", thrice)', "height and width must grow by one power of two"),
        ("y = GroupNormalization<num_groups=3>(x, g, g)", "GroupNormalization: 8 channels do not"),
        ("y = Attention<is_causal=1>(x, x, x)", "Attention: is_causal must be 0, but is 1"),
        ("y = Attention(x, x, x, plane)", "Attention: input 3 ('plane') is not supported"),
        ("y = Cast<to=3>(x)", "Cast: element type INT8 is not supported"),
        ("y = Round(x)", "an activation can be rounded only for a final Cast to uint8"),
        ("t = Cast<to=2>(x) y = Add(t, t)", "Add: 't' holds uint8, which must be cast"),
        ("y = Concat<axis=1>(x, x)", "Concat: this op is supported on constants and shapes"),
        ("y = Div(plane, x)", "means, roots and powers of activations, and division by them"),
        ("y = Add(x, plane)", "the constant must be one number, or one number for each channel"),
        ("y = Softmax(x)", "softmax must run along the channels"),
        ("t, y = Split<axis=1>(x)", "only the result of a convolution or projection can be sliced"),
        ("t, y = Split<axis=3>(x)", "a slice must select a run of channels"),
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


@pytest.mark.parametrize("opset", [12, 24])
def test_opsets_out_of_range(opset, tmp_path):
    error = refusal(tmp_path, "y = Relu(x)", opset=opset)
    assert f"opset {opset}; export it with an opset from 13 to 23" in error
