"""Edits of a dd_meta graph, as a person or an exporter would make them."""

import copy

ARGUMENTS = ["in_args", "const_args", "out_args"]


def ops_of(graph, op_type):
    return [op for op in graph["op_list"] if op["type"] == op_type]


def renumber(graph):
    """Names everything by its position, so that an insertion renames all that follows."""
    names = {}
    for number, op in enumerate(graph["op_list"]):
        op["name"] = f"op{number}"
        for key in ARGUMENTS:
            op[key] = [names.setdefault(name, f"tensor{len(names)}") for name in op[key]]
    graph["tensor_map"] = {new: graph["tensor_map"][old] for old, new in names.items()}
    for buffer in graph["fused_tensors"].values():
        buffer["packed_tensors"] = [names[name] for name in buffer["packed_tensors"]]


def shuffle(graph, random):
    """Picks another valid run order, and swaps the operands of some additions."""
    waiting, graph["op_list"] = graph["op_list"], []
    written = set(graph["fused_tensors"]["in"]["packed_tensors"])
    while waiting:
        op = random.choice([op for op in waiting if written.issuperset(op["in_args"])])
        if op["type"] == "ElwAdd_noqdq":
            random.shuffle(op["in_args"])
        waiting.remove(op)
        written.update(op["out_args"])
        graph["op_list"].append(op)


def insert_after(graph, op, name, op_type):
    """Puts a new op between `op` and all that read it."""
    (result,) = op["out_args"]
    between = f"{name} input"
    graph["tensor_map"][between] = copy.deepcopy(graph["tensor_map"][result])
    op["out_args"] = [between]
    new = {"name": name, "type": op_type, "in_args": [between], "const_args": []}
    new["out_args"] = [result]
    graph["op_list"].insert(graph["op_list"].index(op) + 1, new)
    return new


def insert_copy_before(graph, reader, position, model):
    """Puts a copy of the op `model` on one input of `reader`."""
    source = reader["in_args"][position]
    graph["tensor_map"]["copy output"] = copy.deepcopy(graph["tensor_map"][source])
    new = copy.deepcopy(model) | {"name": "copy", "out_args": ["copy output"]}
    new["in_args"] = [source] * len(model["in_args"])
    reader["in_args"][position] = "copy output"
    graph["op_list"].insert(graph["op_list"].index(reader), new)
    return new


def as_another_tool_writes(graph):
    """The same ops with AMD's habits: no checksums, Windows paths, weights that its packing makes
    larger, and a scratch that is never reused and so passes 2^31 bytes."""
    graph = copy.deepcopy(graph) | {"aux_info": {}}
    for op in graph["op_list"]:
        op.setdefault("attrs", {})
    for label, end in [("const", 0), ("scratch", 2**31)]:
        buffer = graph["fused_tensors"][label]
        for name in buffer["packed_tensors"]:
            tensor = graph["tensor_map"][name]
            if label == "const":
                del tensor["crc32"]
                size = tensor["size_in_bytes"] + (1024 if tensor["dtype"] == "bfp16ebs8" else 0)
                tensor |= {"size_in_bytes": size, "file_size": size, "file_offset": end}
                tensor["file_name"] = r"C:\models\absent.bin"
            tensor["offset"] = end
            end += tensor["size_in_bytes"]
        buffer["buffer_size"] = end
    return graph
