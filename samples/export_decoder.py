"""Exports the decoder of a diffusers VAE to ONNX (input `latent`, output `sample`)."""

import argparse
import dataclasses
from pathlib import Path

import torch

from errors import InputError
from onnx_export import DEFAULT_OPSETS, SUPPORTED_OPSETS, export_decoder, save_latent
from pictures import read_picture
from vae_models import (
    Architecture,
    Vae,
    VideoVae,
    build_random_vae,
    encode_picture,
    latent_shape,
    load_pretrained_vae,
)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)


def seed_value(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**64:
        raise argparse.ArgumentTypeError(f"expected an integer from 0 to 2^64-1, not {text!r}")
    return int(text)


def channel_list(text: str) -> tuple[int, ...]:
    return tuple(positive_integer(part) for part in text.split(","))


def picture_size(text: str) -> tuple[int, int]:
    width, separator, height = text.partition("x")
    if not separator:
        raise argparse.ArgumentTypeError(f"expected WxH, such as 768x512, not {text!r}")
    return positive_integer(width), positive_integer(height)


def add_architecture_options(parser: argparse.ArgumentParser) -> None:
    # Options left out stay absent, so that their use with --model can be refused.
    group = parser.add_argument_group(
        "architecture for --random (default: Stable Diffusion's)",
        argument_default=argparse.SUPPRESS,
    )
    default = Architecture()
    group.add_argument(
        "--channels",
        type=channel_list,
        metavar="N,N,...",
        help=f"block widths, picture side first (default: {','.join(map(str, default.channels))})",
    )
    for option, meaning, value in (
        ("--latent-channels", "channels of the latent", default.latent_channels),
        ("--layers-per-block", "a decoder block has N+1 resnets", default.layers_per_block),
        ("--groups", "GroupNorm groups", default.groups),
    ):
        group.add_argument(
            option, type=positive_integer, metavar="N", help=f"{meaning} (default: {value})"
        )
    group.add_argument(
        "--no-attention", dest="attention", action="store_false", help="omit mid-block attention"
    )
    group.add_argument(
        "--no-post-quant-conv",
        dest="post_quant_conv",
        action="store_false",
        help="omit the 1x1 convolution on the latent",
    )


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", help="a Hugging Face name or a local diffusers folder")
    source.add_argument("--random", type=seed_value, metavar="SEED", help="use random weights")
    parser.add_argument("--subfolder", help="where the VAE is inside --model, such as vae")
    parser.add_argument(
        "--size",
        type=picture_size,
        default="512x512",
        metavar="WxH",
        help="size of the decoded picture (default: %(default)s)",
    )
    parser.add_argument(
        "--latent-frames",
        type=positive_integer,
        default=1,
        metavar="N",
        help="frames of a video VAE's latent (default: %(default)s)",
    )
    parser.add_argument(
        "--exporter", choices=DEFAULT_OPSETS, help="default: torchscript, or dynamo for a video VAE"
    )
    opsets = ", ".join(f"{opset} for {name}" for name, opset in DEFAULT_OPSETS.items())
    parser.add_argument("--opset", type=positive_integer, help=f"default: {opsets}")
    parser.add_argument(
        "--dynamic-axes", action="store_true", help="leave batch, height and width symbolic"
    )
    parser.add_argument(
        "--latent",
        type=Path,
        metavar="FILE",
        help="also write a .npy latent: the encoding of --picture, or else normal values "
        "seeded with SEED (0 with --model)",
    )
    parser.add_argument(
        "--picture", type=Path, metavar="FILE", help="the picture to fit to --size and encode"
    )
    add_architecture_options(parser)
    return parser


def check_files(arguments: argparse.Namespace) -> None:
    """Refuses unusable file options before the slow steps."""
    if arguments.picture and not arguments.latent:
        raise InputError("--picture needs --latent FILE to write the encoding to")
    if arguments.picture and arguments.latent_frames > 1:
        raise InputError("--picture gives a latent of one frame")
    if arguments.latent and arguments.latent.resolve() == arguments.output.resolve():
        raise InputError("the latent and the ONNX model need different file names")
    for path in filter(None, (arguments.output, arguments.latent)):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def select_opset(exporter: str, requested: int | None) -> int:
    opset = requested or DEFAULT_OPSETS[exporter]
    supported = SUPPORTED_OPSETS[exporter]
    if opset not in supported:
        raise InputError(f"{exporter} takes opsets {supported[0]} to {supported[-1]}, not {opset}")
    return opset


def select_vae(arguments: argparse.Namespace) -> Vae:
    overrides = {
        field.name: getattr(arguments, field.name)
        for field in dataclasses.fields(Architecture)
        if field.name in arguments
    }
    if arguments.model is not None:
        if overrides:
            raise InputError("architecture options apply to --random, not to --model")
        return load_pretrained_vae(arguments.model, arguments.subfolder)
    if arguments.subfolder is not None:
        raise InputError("--subfolder applies to --model, not to --random")
    return build_random_vae(Architecture(**overrides), arguments.random)


def run(arguments: argparse.Namespace) -> None:
    check_files(arguments)
    width, height = arguments.size
    picture = read_picture(arguments.picture, width, height) if arguments.picture else None
    vae = select_vae(arguments)
    exporter = arguments.exporter or ("dynamo" if isinstance(vae, VideoVae) else "torchscript")
    opset = select_opset(exporter, arguments.opset)
    shape = latent_shape(vae, width, height, arguments.latent_frames)
    if picture is None:
        latent = torch.randn(shape, generator=torch.Generator().manual_seed(arguments.random or 0))
    else:
        latent = encode_picture(vae, picture)

    export_decoder(
        vae,
        latent,
        arguments.output,
        exporter=exporter,
        opset=opset,
        dynamic_axes=arguments.dynamic_axes,
    )
    print(f"wrote {arguments.output}: latent {'x'.join(map(str, shape))} to {width}x{height}")
    if arguments.latent:
        save_latent(latent, arguments.latent)
        print(f"wrote {arguments.latent}")


def main() -> None:
    parser = build_parser()
    try:
        run(parser.parse_args())
    except (InputError, OSError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
