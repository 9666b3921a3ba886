"""diffusers' tensors under the names that other code bases give them."""

import re
from typing import Any, TypeAlias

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
