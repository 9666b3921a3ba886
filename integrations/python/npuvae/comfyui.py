"""ComfyUI's loader nodes. Only a running ComfyUI can import this."""

from collections.abc import Callable
from typing import Any, Literal, NoReturn, get_args

import comfy.model_management
import comfy.utils
import folder_paths
import torch

from npuvae._comfyui_arrays import ArrayVae, Floats, Progress
from npuvae._compiler import Precision
from npuvae._errors import InvalidArgumentError
from npuvae._handle import Backend

_PROGRESS_STEPS = 100


def _through(work: Callable[[Floats, Progress], Floats], images: torch.Tensor) -> torch.Tensor:
    bar = comfy.utils.ProgressBar(_PROGRESS_STEPS)

    def report(fraction: float) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(fraction * _PROGRESS_STEPS))

    result = work(images.detach().cpu().float().numpy(), report)
    return torch.from_numpy(result).to(comfy.model_management.intermediate_device())


class ComfyVae:
    """What the stock nodes use of `comfy.sd.VAE`, under its names."""

    output_channels = 3

    def __init__(self, arrays: ArrayVae) -> None:
        self._arrays = arrays
        self.latent_channels = arrays.latent_channels
        side, frames = arrays.enlargement, arrays.frame_enlargement
        self.latent_dim = 3 if frames else 2
        self.upscale_ratio: object = side
        self.downscale_ratio: object = side
        self.upscale_index_formula = (frames, side, side) if frames else None
        self.downscale_index_formula = self.upscale_index_formula
        if frames:
            self.upscale_ratio = (lambda count: max(0, (count - 1) * frames + 1), side, side)
            self.downscale_ratio = (lambda count: -(-count // frames), side, side)

    def decode(self, samples_in: torch.Tensor) -> torch.Tensor:
        return _through(self._arrays.decode, samples_in)

    def encode(self, pixel_samples: torch.Tensor) -> torch.Tensor:
        return _through(self._arrays.encode, pixel_samples)

    # npuvae cuts large pictures and long clips itself, so the nodes' tiles do not apply.
    def decode_tiled(self, samples: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        return self.decode(samples)

    def encode_tiled(self, pixel_samples: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        return self.encode(pixel_samples)

    def vae_encode_crop_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels[self._arrays.cropping(pixels.shape)]

    def spacial_compression_decode(self) -> int:
        return self._arrays.enlargement

    def spacial_compression_encode(self) -> int:
        return self._arrays.enlargement

    def temporal_compression_decode(self) -> int | None:
        return self._arrays.frame_enlargement

    def get_sd(self) -> NoReturn:
        raise InvalidArgumentError(
            "npuvae's VAE has no PyTorch weights to save; give this node one from a stock loader"
        )


class VaeLoader:
    DESCRIPTION = "Loads a VAE that npuvae runs, on the NPU where there is one."
    CATEGORY = "npuvae"
    RETURN_TYPES = ("VAE",)
    FUNCTION = "load"

    _folder = "vae"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:  # noqa: N802
        return {
            "required": {
                "file": (folder_paths.get_filename_list(cls._folder),),
                "backend": (list(get_args(Backend)), {"default": "auto"}),
                "precision": (["auto", *get_args(Precision)], {"default": "auto"}),
            }
        }

    def load(
        self, file: str, backend: Backend, precision: Precision | Literal["auto"]
    ) -> tuple[ComfyVae]:
        path = folder_paths.get_full_path_or_raise(self._folder, file)
        return (ComfyVae(ArrayVae(path, backend, None if precision == "auto" else precision)),)


class CheckpointVaeLoader(VaeLoader):
    DESCRIPTION = "Loads a checkpoint's VAE for npuvae to run, on the NPU where there is one."

    _folder = "checkpoints"


NODE_CLASS_MAPPINGS = {"NpuvaeLoader": VaeLoader, "NpuvaeCheckpointLoader": CheckpointVaeLoader}
NODE_DISPLAY_NAME_MAPPINGS = {
    "NpuvaeLoader": "Load VAE (npuvae)",
    "NpuvaeCheckpointLoader": "Load Checkpoint's VAE (npuvae)",
}
