import copy
import json
import shlex
import shutil
import subprocess
from random import Random

import onnx
import pytest
from onnx import numpy_helper

from harness import NPUVAE, SAMPLE_MODEL, compile_model, error_of, noise, npuvae, read_json
from meta_edits import insert_after, insert_copy_before, ops_of, renumber, shuffle


@pytest.fixture(params=["ours", "another tool's"])
def old(request, sample_bundle, foreign_graph):
    if request.param == "ours":
        return read_json(sample_bundle / "meta.json")["decoder"]
    return copy.deepcopy(foreign_graph)


@pytest.fixture
def new(old):
    return copy.deepcopy(old)


@pytest.fixture
def diff(tmp_path):
    def run(old, new, *options, status=1):
        (tmp_path / "old.json").write_text(json.dumps(old))
        (tmp_path / "new.json").write_text(json.dumps({"wrapped": new}))
        return npuvae("diff", "old.json", "new.json", *options, status=status, cwd=tmp_path).stdout

    return run


@pytest.fixture
def entries(diff):
    def run(old, new):
        return summarize(diff(old, new, "--format", "json"))

    return run


def summarize(report):
    return [(entry["kind"], entry["name"]) for entry in json.loads(report)["differences"]]


@pytest.mark.parametrize("seed", range(4))
def test_names_order_and_offsets_are_a_one_line_note(old, new, diff, seed):
    shuffle(new, Random(seed))
    renumber(new)
    for tensor in new["tensor_map"].values():
        tensor["offset"] += 64
    (line,) = diff(old, new, status=0).splitlines()
    assert line.startswith("No differences (names, offsets")


def test_numbers_compare_by_value(old, new, diff):
    ops_of(old, "GroupNorm_noqdq")[0]["attrs"]["epsilon"]["value"] = ["9.999999974752427e-07"]
    ops_of(new, "GroupNorm_noqdq")[0]["attrs"]["epsilon"]["value"] = ["1e-06"]
    assert diff(old, new, status=0).startswith("No differences")


def test_a_changed_attribute_is_one_entry(old, new, diff):
    norm = ops_of(new, "GroupNorm_noqdq")[7]
    norm["attrs"]["activation"]["value"] = ["0"]
    assert diff(old, new).splitlines()[:-1] == [
        f"changed op {norm['name']} (GroupNorm_noqdq)",
        "    attribute activation: int 1 -> int 0",
    ]


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_an_inserted_or_removed_op_is_one_entry(old, new, entries, seed, renamed):
    random = Random(seed)
    inserted = insert_after(new, random.choice(new["op_list"]), "extra", "Gelu")
    shuffle(new, random)
    if renamed:
        renumber(old)
        renumber(new)
    assert entries(old, new) == [("added", inserted["name"])]
    assert entries(new, old) == [("removed", inserted["name"])]


def test_an_op_inserted_beside_its_twin_goes_by_its_own_name(old, new, entries):
    insert_after(new, ops_of(new, "SILU_noqdq")[3], "after", "SILU_noqdq")
    insert_after(new, ops_of(new, "GroupNorm_noqdq")[9], "before", "SILU_noqdq")
    assert entries(old, new) == [("added", "after"), ("added", "before")]


@pytest.mark.parametrize("renamed", [False, True])
def test_each_of_several_edits_is_one_entry(old, new, entries, renamed):
    rewired = ops_of(new, "ElwAdd_noqdq")[4]
    short_cut = ops_of(new, "ElwAdd_noqdq")[3]["out_args"][0]
    position = rewired["in_args"].index(short_cut)
    rewired["in_args"][position] = ops_of(new, "ElwAdd_noqdq")[2]["out_args"][0]
    retyped = ops_of(new, "SILU_noqdq")[-4]
    retyped["type"] = "Gelu"
    widened = ops_of(new, "SILU_noqdq")[-1]
    new["tensor_map"][widened["out_args"][0]]["dtype"] = "float"
    if renamed:
        renumber(new)
    assert entries(old, new) == [("changed", op["name"]) for op in (rewired, retyped, widened)]


@pytest.mark.parametrize("edit", ["copy", "retype", "rewire"])
def test_one_edit_among_twins_needs_no_names(old, entries, edit):
    """In and around the attention, where ops look alike and the run order is free."""
    renumber(old)
    random = Random(0)
    softmax = old["op_list"].index(ops_of(old, "Softmax_noqdq")[0])
    for index in range(softmax - 7, softmax + 7):
        new = copy.deepcopy(old)
        op, earlier = new["op_list"][index], new["op_list"][:index][-6:]
        position = random.randrange(len(op["in_args"]))
        if edit == "copy":
            insert_copy_before(new, op, position, random.choice(earlier))
        elif edit == "retype":
            op["type"] = random.choice([o["type"] for o in earlier if o["type"] != op["type"]])
        else:
            results = [other["out_args"][0] for other in earlier]
            op["in_args"][position] = random.choice([r for r in results if r not in op["in_args"]])
        shuffle(new, random)
        renumber(new)
        assert [kind for kind, _ in entries(old, new)] == ["added" if edit == "copy" else "changed"]


@pytest.mark.parametrize("kind", ["ElwAdd_noqdq", "ElwMul_noqdq"])
def test_swapping_element_wise_operands_is_no_change(old, new, diff, kind):
    for graph in (old, new):
        op = ops_of(graph, "ElwAdd_noqdq")[0]
        op["type"] = kind
    op["in_args"].reverse()
    assert "operand order of" in diff(old, new, status=0)


def test_swapping_queries_and_keys_is_a_change(old, new, entries):
    scores = ops_of(new, "ActMatmul_noqdq")[0]
    scores["in_args"].reverse()
    assert entries(old, new) == [("changed", scores["name"])]


def test_the_ends_and_the_buffers_are_compared(old, new, entries):
    (latent,) = new["fused_tensors"]["in"]["packed_tensors"]
    new["tensor_map"][latent]["shape"][0] = 2
    (picture,) = new["fused_tensors"]["out"]["packed_tensors"] = new["op_list"][-2]["out_args"]
    new["fused_tensors"]["scratch"]["buffer_size"] += 1
    assert entries(old, new) == [("changed", name) for name in (latent, picture, "wrapped/scratch")]


def test_names_stay_text(old, new, diff):
    insert_after(new, new["op_list"][5], "<b>|*x*\x1b[2J\n", "Gelu")
    assert "added op <b>|*x*\\x1b[2J\\x0a (Gelu)" in diff(old, new)
    table = diff(old, new, "--format", "markdown")
    assert r"| added op | \<b\>\|\*x\*\\x1b\[2J\\x0a | Gelu |" in table


def test_changed_weights_name_their_op(sample_bundle, tmp_path):
    bundle = shutil.copytree(sample_bundle, tmp_path / "bundle")
    assert npuvae("diff", sample_bundle, bundle).stdout == "No differences.\n"
    graph = read_json(bundle / "meta.json")["decoder"]
    conv = ops_of(graph, "IConv_noqdq")[5]
    weights = bytearray((bundle / "meta.bin").read_bytes())
    weights[graph["tensor_map"][conv["const_args"][0]]["file_offset"] + 1] ^= 1
    (bundle / "meta.bin").write_bytes(weights)
    report = npuvae("diff", sample_bundle, bundle, "--format=json", status=1).stdout
    assert summarize(report) == [("changed", conv["name"])]


def fine_tune(path, share_of):
    """Adds noise of share_of(number) times their own size to each 3x3 convolution's weights."""
    model = onnx.load(SAMPLE_MODEL)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    convs = [node for node in model.graph.node if node.op_type == "Conv"]
    convs = [node for node in convs if weights[node.input[1]].dims[-1] == 3]
    for number, conv in enumerate(convs):
        tensor = weights[conv.input[1]]
        values = numpy_helper.to_array(tensor)
        added = share_of(number) * (values.astype(float) ** 2).mean() ** 0.5 * noise(*values.shape)
        tensor.CopyFrom(numpy_helper.from_array((values + added).astype(values.dtype), tensor.name))
    onnx.save(model, path)
    return [conv.name for conv in convs]


def test_a_fine_tune_is_ranked_and_summarised(tmp_path):
    tuned = tmp_path / "tuned.onnx"
    shares = {3: 0.2, 7: 0.8}
    names = fine_tune(tuned, lambda number: shares.get(number, 0.05))

    def run(*options):
        return npuvae("diff", SAMPLE_MODEL, tuned, *options, status=1).stdout

    report = json.loads(run("--format", "json"))
    assert [entry["name"] for entry in report["differences"]] == names
    for number, entry in enumerate(report["differences"]):
        assert entry["changes"][0]["size"] == pytest.approx(shares.get(number, 0.05), rel=0.1)
    lines = run().splitlines()
    assert len(lines) < 15 < len(run("--all").splitlines())
    assert [line.split()[2] for line in lines[0:3:2]] == [names[7], names[3]]
    assert lines[1].endswith("changed by 80%")
    assert f"Only the weights differ in {len(names)} of" in lines[-3]
    assert lines[-2].count("as before") == 3


def test_the_costs_are_those_that_inspect_gives(tmp_path):
    bundles = [
        compile_model(SAMPLE_MODEL, tmp_path / fusion, "--fusion", fusion)
        for fusion in ("full", "none")
    ]
    cost = json.loads(npuvae("diff", *bundles, "--format", "json").stdout)["cost"]
    for bundle, figures in zip(bundles, (cost["before"], cost["after"]), strict=True):
        text = npuvae("inspect", bundle).stdout
        assert f"modelled          {figures['modelled_ms']:.1f} ms" in text
        assert f"counted           {figures['dram_bytes'] / 1e6:.1f} MB" in text
        assert f"scratch {figures['scratch_bytes'] / 1e6:.1f} MB" in text
    slower = 100 * (cost["after"]["modelled_ms"] / cost["before"]["modelled_ms"] - 1)
    assert f"ms ({slower:+.1f}%)" in npuvae("diff", *bundles).stdout
    assert npuvae("diff", bundles[0], SAMPLE_MODEL).stdout == "No differences.\n"
    assert "neither operand is one" in error_of("diff", *bundles, "--size", "64x64")


def test_a_second_subgraph_is_its_ops_and_itself(sample_bundle, tmp_path):
    meta = read_json(sample_bundle / "meta.json")
    renumber(meta["decoder"])
    (tmp_path / "flat.json").write_text(json.dumps(meta["decoder"]))
    report = npuvae("diff", tmp_path / "flat.json", sample_bundle, "--format=json", status=1).stdout
    names = [op["name"] for op in meta["post_quant_conv"]["op_list"]] + ["post_quant_conv"]
    assert summarize(report) == [("added", name) for name in names]


def test_a_file_saved_on_windows_is_the_same_file(sample_bundle, tmp_path):
    text = json.dumps(read_json(sample_bundle / "meta.json"), sort_keys=True, indent=4)
    text = text.replace('"meta.bin"', r'".cache\\meta.bin"')
    (tmp_path / "saved.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert npuvae("diff", sample_bundle, tmp_path / "saved.json").stdout == "No differences.\n"


def test_any_op_type_and_dtype_is_read(foreign_graph, entries):
    old = copy.deepcopy(foreign_graph)
    op = ops_of(old, "MatMul_noqdq")[0]
    op["type"] = "IntegerProduct"
    weights, bias = op["const_args"]
    old["tensor_map"][weights]["dtype"] = "uint8"
    old["tensor_map"][bias]["dtype"] = "int64"
    for tensor in old["tensor_map"].values():
        tensor.pop("file_offset", None)
    new = copy.deepcopy(old)
    new["tensor_map"][bias]["dtype"] = "int32"
    assert entries(old, new) == [("changed", op["name"])]


def test_errors_exit_with_2(tiny_bundle, tmp_path):
    assert "absent.json" in error_of("diff", tiny_bundle, tmp_path / "absent.json")
    assert "takes two" in error_of("diff", tiny_bundle)
    meta = read_json(tiny_bundle / "meta.json")
    meta["decoder"]["op_list"].reverse()
    (tmp_path / "backwards.json").write_text(json.dumps(meta))
    assert "is read before" in error_of("diff", tiny_bundle, tmp_path / "backwards.json")


def test_it_serves_as_a_git_diff_driver(tiny_bundle):
    def git(*arguments):
        driver = f"diff.ddmeta.command={shlex.quote(str(NPUVAE))} diff"
        command = ["git", "-c", driver, *arguments]
        return subprocess.check_output(command, cwd=tiny_bundle, text=True)

    git("init", "-q")
    (tiny_bundle / ".gitattributes").write_text("meta.json diff=ddmeta\n")
    git("add", "meta.json")
    assert "added op the convolution" in git("diff", "--cached")
    meta = read_json(tiny_bundle / "meta.json")
    (conv,) = ops_of(meta["decoder"], "IConv_noqdq")
    meta["decoder"]["tensor_map"][conv["const_args"][0]]["crc32"] = "00000000"
    (tiny_bundle / "meta.json").write_text(json.dumps(meta))
    assert "changed op the convolution (IConv_noqdq)\n    weights" in git("diff")
