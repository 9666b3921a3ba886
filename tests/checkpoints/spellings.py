"""diffusers' tensors under the names that other code bases give them."""

import re
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Tensors: TypeAlias = dict[str, npt.NDArray[Any]]


def renamed(tensors: Tensors, replacements: dict[str, str]) -> Tensors:
    def rename(name: str) -> str:
        for pattern, replacement in replacements.items():
            name = re.sub(pattern, replacement, name)
        return name

    return {rename(name): value for name, value in tensors.items()}


def early_diffusers_names(tensors: Tensors) -> Tensors:
    return renamed(
        tensors, {"to_q": "query", "to_k": "key", "to_v": "value", r"to_out\.0": "proj_attn"}
    )


def original_names(tensors: Tensors) -> Tensors:
    """As in the latent diffusion code, whose attention projects with 1x1 convolutions."""
    levels = len({name.split(".")[2] for name in tensors if name.startswith("decoder.up_blocks")})
    replacements = {
        **{rf"up_blocks\.{level}\.": f"up.{levels - 1 - level}." for level in range(levels)},
        "down_blocks": "down",
        r"mid_block\.resnets\.0": "mid.block_1",
        r"mid_block\.resnets\.1": "mid.block_2",
        r"mid_block\.attentions\.0": "mid.attn_1",
        "resnets": "block",
        "conv_shortcut": "nin_shortcut",
        r"samplers\.0": "sample",
        "conv_norm_out": "norm_out",
        "group_norm": "norm",
        r"to_out\.0": "proj_out",
        r"to_([qkv])": r"\1",
    }
    return {
        name: value[..., None, None] if value.ndim == 2 else value
        for name, value in renamed(tensors, replacements).items()
    }


def taesd_names(tensors: Tensors, part: str) -> Tensors:
    """One part alone, as the original files have it. Their decoder counts its clamp as a layer."""
    found = {}
    for name, value in tensors.items():
        root, _, index, rest = name.split(".", 3)
        if root == part:
            found[f"{int(index) + (part == 'decoder')}.{rest}"] = value
    return found


def original_dc_ae_names(tensors: Tensors) -> Tensors:
    """As in the EfficientViT code, whose attention makes queries, keys and values in one step."""
    joined = {}
    for name, value in tensors.items():
        if name.endswith(".to_q.weight"):
            parts = [tensors[name.replace("to_q", f"to_{letter}")] for letter in "qkv"]
            joined[name.replace("to_q", "qkv.conv")] = np.concatenate(parts)[..., None, None]
        elif not re.search(r"\.to_[kv]\.", name):
            joined[name] = value[..., None, None] if value.ndim == 2 else value
    block = r"(\.op_list\.\d+)"
    replacements = {
        r"(?:up|down)_blocks\.(\d+)": r"stages.\1.op_list",
        rf"{block}\.attn\.": r"\1.context_module.main.",
        rf"{block}\.conv_out\.": r"\1.local_module.main.",
        rf"{block}\.(conv[12])\.": r"\1.main.\2.conv.",
        rf"{block}\.norm\.": r"\1.main.conv2.norm.",
        rf"{block}\.conv\.": r"\1.main.conv.conv.",
        r"to_qkv_multiscale\.(\d+)\.proj_in": r"aggreg.\1.0",
        r"to_qkv_multiscale\.(\d+)\.proj_out": r"aggreg.\1.1",
        "to_out": "proj.conv",
        r"main\.norm_out": "main.proj.norm",
        r"main\.norm": "main.point_conv.norm",
        "conv_(inverted|depth|point)": r"\1_conv.conv",
        r"encoder\.conv_in": "encoder.project_in.conv",
        r"encoder\.conv_out": "encoder.project_out.main.op_list.0.conv",
        r"decoder\.conv_in": "decoder.project_in.main.conv",
        r"decoder\.norm_out": "decoder.project_out.op_list.0",
        r"decoder\.conv_out": "decoder.project_out.op_list.2.conv",
    }
    # Sana's encoder has strides, whose convolutions lie one module less deep.
    if "encoder.conv_in.weight" in tensors:
        replacements[r"^(encoder.*\.main\.conv)\.conv"] = r"\1"
    return renamed(joined, replacements)


def _listed(tensors: Tensors, module: str, members: list[str], list_name: str) -> dict[str, str]:
    """Replacements that number these members of all such modules through, as one list."""
    found = []
    for name in tensors:
        for rank, member in enumerate(members):
            if match := re.match(rf"({module}){member}", name):
                found.append((_natural_order(match[1]), rank, _natural_order(match[0]), match[0]))
    stems = dict.fromkeys(stem for *_, stem in sorted(found))
    return {f"^{re.escape(stem)}": f"{list_name}.{index}." for index, stem in enumerate(stems)}


def _natural_order(name: str) -> list[str]:
    return [part.zfill(9) for part in name.split(".")]


def original_wan_names(tensors: Tensors) -> Tensors:
    """Wan 2.1 has one list of stages in each part, and Wan 2.2 one in each block."""
    members = [r"resnets\.\d+\.", r"(upsamplers\.0|upsampler|downsampler)\."]
    replacements: dict[str, str] = {}
    if any(".upsampler." in name for name in tensors):
        for name in tensors:
            if match := re.match(r"(\w+)\.(up|down)_blocks\.(\d+)\.", name):
                inner = match.expand(r"\1.\2samples.\3.\2samples")
                replacements |= _listed(tensors, re.escape(match[0]), members, inner)
    else:
        replacements = _listed(tensors, r"decoder\.up_blocks\.\d+\.", members, "decoder.upsamples")
    replacements |= {
        "down_blocks": "downsamples",
        r"mid_block\.resnets\.0": "middle.0",
        r"mid_block\.attentions\.0": "middle.1",
        r"mid_block\.resnets\.1": "middle.2",
        "norm1": "residual.0",
        "conv1": "residual.2",
        "norm2": "residual.3",
        "conv2": "residual.6",
        "conv_shortcut": "shortcut",
        "norm_out": "head.0",
        "conv_out": "head.2",
        "post_quant_conv": "conv2",
        "conv_in|quant_conv": "conv1",
    }
    return renamed(tensors, replacements)


def original_ltx_names(tensors: Tensors) -> Tensors:
    """Lightricks' code has one list of stages in each part, with the middle block at its end."""
    # This keeps the resnets of a block apart from its other members, and sorts the middle block.
    tensors = renamed(
        tensors,
        {
            r"decoder\.mid_block": "decoder.up_blocks.-1",
            r"encoder\.mid_block": "encoder.down_blocks.99",
            r"blocks\.(-?\d+)\.(resnets|time_embedder)": r"blocks.\1.own.\2",
        },
    )
    up = [r"conv_in\.", r"upsamplers\.0\.", r"own\."]
    down = [r"own\.", r"downsamplers\.0\.", r"conv_out\."]
    replacements = {
        **_listed(tensors, r"decoder\.up_blocks\.-?\d+\.", up, "decoder.UP"),
        **_listed(tensors, r"encoder\.down_blocks\.\d+\.", down, "encoder.DOWN"),
        "UP": "up_blocks",
        "DOWN": "down_blocks",
        "resnets": "res_blocks",
        r"conv_shortcut\.conv": "conv_shortcut",
        "norm3": "norm3.norm",
        r"^decoder\.(time_embedder|scale_shift_table)": r"decoder.last_\1",
        "latents_(mean|std)": r"per_channel_statistics.\1-of-means",
    }
    return renamed(tensors, replacements)
