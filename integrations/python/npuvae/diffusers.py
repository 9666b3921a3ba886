"""Runs a diffusers pipeline's VAE with npuvae. Importing this needs torch and diffusers."""

import functools
import hashlib
import json
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import torch
from diffusers.models.autoencoders.autoencoder_tiny import AutoencoderTinyOutput
from diffusers.models.autoencoders.vae import (
    DecoderOutput,
    DiagonalGaussianDistribution,
    EncoderOutput,
)
from diffusers.models.modeling_outputs import AutoencoderKLOutput
from safetensors.torch import save_file

from npuvae._compiler import Precision, describe
from npuvae._errors import InvalidArgumentError, VaeWarning
from npuvae._handle import Backend
from npuvae._vae import Vae

# diffusers is only partly annotated.
Module: TypeAlias = Any

_VIDEO_CLASSES = ("AutoencoderKLQwenImage", "AutoencoderKLWan", "AutoencoderKLLTXVideo")
_CLASSES = (
    "AutoencoderKL",
    "AutoencoderKLFlux2",
    "AutoencoderTiny",
    "AutoencoderDC",
    *_VIDEO_CLASSES,
)


def _write_checkpoint(module: Module, kind: str, folder: Path) -> str:
    """Returns a name that changes with the weights and the settings."""
    settings = {key: value for key, value in module.config.items() if not key.startswith("_")}
    config = json.dumps({**settings, "_class_name": kind}, sort_keys=True)
    (folder / "config.json").write_text(config)
    # Fusing an attention's projections leaves the three that it joins in place. Wan's has only one.
    state = module.state_dict()
    tensors = {
        name: value
        for name, value in state.items()
        if ".to_qkv." not in name or name.replace(".to_qkv.", ".to_q.") not in state
    }
    if any(value.is_meta for value in tensors.values()):
        raise InvalidArgumentError("the VAE's weights are offloaded; replace it before offloading")
    weights = folder / "diffusion_pytorch_model.safetensors"
    save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, weights)
    with weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(config.encode())
    return digest.hexdigest()


def _through(
    function: Callable[[npt.NDArray[np.float32]], npt.NDArray[np.float32]], images: torch.Tensor
) -> torch.Tensor:
    with warnings.catch_warnings():
        # The pipeline knows its own scaling, and previews of early steps only look scaled.
        warnings.filterwarnings("ignore", ".*--scaled", VaeWarning)
        result = function(images.detach().cpu().float().numpy())
    return torch.from_numpy(result).to(images.device, images.dtype)


def _only_timestep(timesteps: torch.Tensor | None) -> float:
    values = {0.0} if timesteps is None else set(timesteps.flatten().tolist())
    if len(values) != 1:
        raise InvalidArgumentError("the clips of a batch must have one timestep")
    return values.pop()


def replace_vae(
    pipeline: Module,
    *,
    backend: Backend = "auto",
    threads: int = 0,
    precision: Precision | None = None,
) -> Vae:
    """Makes the `decode` and `encode` of a pipeline's VAE, or of a VAE alone, run on npuvae.

    It takes the weights as they are now. Returns the Vae that does the work.
    """
    module: Module = getattr(pipeline, "vae", pipeline)
    kind = next((base.__name__ for base in type(module).__mro__ if base.__name__ in _CLASSES), None)
    if kind is None:
        raise InvalidArgumentError(
            f"the VAE is of the class {type(module).__name__}; npuvae takes {', '.join(_CLASSES)}"
        )
    # The compiler has a process of its own, and so reads the weights from a file.
    folder = Path(tempfile.mkdtemp(prefix="npuvae-diffusers-"))
    try:
        identity = _write_checkpoint(module, kind, folder)
        open_vae = functools.partial(
            Vae, folder, backend=backend, threads=threads, precision=precision, identity=identity
        )
        vae = open_vae()
        video = describe(folder)["vae"]["video"] if kind in _VIDEO_CLASSES else {}
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(vae, shutil.rmtree, folder, ignore_errors=True)

    @functools.lru_cache(maxsize=1)
    def vae_for(timestep: float) -> Vae:
        """The timestep is compiled into the weights."""
        return open_vae(timestep=timestep) if timestep else vae

    def decode_at(
        z: torch.Tensor, temb: torch.Tensor | None = None, return_dict: bool = True
    ) -> object:
        timestep = _only_timestep(temb) if "timestep" in video else 0
        sample = _through(vae_for(timestep).decode, z)
        return DecoderOutput(sample=sample) if return_dict else (sample,)

    def decode(z: torch.Tensor, return_dict: bool = True, generator: object = None) -> object:
        del generator  # Pipelines pass it, but decoding draws no random numbers.
        return decode_at(z, None, return_dict)

    def encode(x: torch.Tensor, return_dict: bool = True) -> object:
        if video:
            # As in diffusers, frames that make no whole latent frame are left out.
            x = x[:, :, : x.shape[2] - (x.shape[2] - 1) % video["enlargement"]]
        if kind == "AutoencoderTiny":
            output = AutoencoderTinyOutput(latents=_through(vae.encode, x))
        elif kind == "AutoencoderDC":
            output = EncoderOutput(latent=_through(vae.encode, x))
        else:
            distribution = DiagonalGaussianDistribution(_through(vae.encode_distribution, x))
            output = AutoencoderKLOutput(latent_dist=distribution)
        return output if return_dict else output.to_tuple()

    module.decode = decode_at if kind == "AutoencoderKLLTXVideo" else decode
    module.encode = encode
    return vae
