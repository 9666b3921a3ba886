"""Runs a diffusers pipeline with npuvae in place of its VAE decoding."""

import argparse
import copy
import hashlib
import tempfile
from pathlib import Path

import numpy as np
import torch
from diffusers import DiffusionPipeline
from diffusers.models.autoencoders.vae import DecoderOutput

import npuvae
from export_decoder import picture_size, positive_integer, seed_value
from onnx_export import DEFAULT_OPSETS, export_decoder
from vae_models import Vae


def fingerprint(vae: Vae) -> str:
    """Changes with anything that a bundle depends on, other than its size."""
    settings = sorted(item for item in vae.config.items() if not item[0].startswith("_"))
    digest = hashlib.sha256(repr((npuvae.__version__, settings)).encode())
    for weights in vae.state_dict().values():
        digest.update(weights.cpu().float().numpy().tobytes())
    return digest.hexdigest()[:16]


class NpuvaeDecode:
    """Stands in for a VAE's `decode`: `pipeline.vae.decode = NpuvaeDecode(pipeline.vae, cache)`.

    It exports the weights as they are now, and compiles each size when it first meets it. Both
    results are kept in `cache` for later runs.
    """

    def __init__(self, vae: Vae, cache: Path, backend: npuvae.Backend = "auto") -> None:
        self.folder = cache / fingerprint(vae)
        self.model = self.folder / "decoder.onnx"
        self.backend = backend
        self.decoder: npuvae.Decoder | None = None
        if not self.model.exists():
            self.export(vae)

    def export(self, vae: Vae) -> None:
        shallow = copy.copy(vae)
        vars(shallow).pop("decode", None)  # An earlier stand-in, whose decoder cannot be copied.
        plain = copy.deepcopy(shallow).to("cpu", torch.float32)
        plain.disable_tiling()
        plain.disable_slicing()
        latent = torch.zeros(1, vae.config.latent_channels, 4, 4)
        self.folder.mkdir(parents=True, exist_ok=True)
        # An interrupted export must not pass for a finished one.
        with tempfile.TemporaryDirectory(dir=self.folder) as staging:
            path = Path(staging, self.model.name)
            opset = DEFAULT_OPSETS["torchscript"]
            export_decoder(
                plain, latent, path, exporter="torchscript", opset=opset, dynamic_axes=True
            )
            path.replace(self.model)

    def decoder_for(self, shape: tuple[int, ...]) -> npuvae.Decoder:
        """Only the latest size stays loaded, since each has its own weights and working memory."""
        if self.decoder is None or self.decoder.input.shape != shape:
            self.decoder = None
            bundle = self.folder / "x".join(map(str, shape))
            if not bundle.exists():
                npuvae.compile(self.model, bundle, input_shape=shape)
            self.decoder = npuvae.Decoder(bundle, backend=self.backend)
        return self.decoder

    def __call__(
        self, latents: torch.Tensor, return_dict: bool = True, generator: object = None
    ) -> DecoderOutput | tuple[torch.Tensor]:
        """Takes `generator` because pipelines pass it; decoding draws no random numbers."""
        del generator
        # One bundle serves every batch size, an image at a time.
        images = latents.detach().cpu().float().numpy()[:, np.newaxis]
        decoder = self.decoder_for(images.shape[1:])
        pictures = np.concatenate([decoder.decode(image) for image in images])
        sample = torch.from_numpy(pictures).to(latents.device, latents.dtype)
        return DecoderOutput(sample=sample) if return_dict else (sample,)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", help="a Hugging Face name or a local diffusers folder")
    parser.add_argument("prompt")
    parser.add_argument("output", type=Path, help="the picture to write")
    parser.add_argument("--size", type=picture_size, default="512x512", metavar="WxH")
    parser.add_argument("--steps", type=positive_integer, default=20)
    parser.add_argument("--seed", type=seed_value, default=0)
    parser.add_argument("--backend", choices=("auto", "xrt", "sim", "cpu"), default="auto")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/npuvae/diffusers")
    arguments = parser.parse_args()

    try:
        pipeline = DiffusionPipeline.from_pretrained(arguments.pipeline)
        pipeline.vae.decode = NpuvaeDecode(pipeline.vae, arguments.cache, arguments.backend)
        width, height = arguments.size
        result = pipeline(
            arguments.prompt,
            width=width,
            height=height,
            num_inference_steps=arguments.steps,
            generator=torch.Generator().manual_seed(arguments.seed),
        )
        result.images[0].save(arguments.output)
    except (npuvae.Error, OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    print(f"wrote {arguments.output}, decoded by {pipeline.vae.decode.decoder}")


if __name__ == "__main__":
    main()
