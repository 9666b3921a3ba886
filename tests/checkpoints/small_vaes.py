"""The checkpoints that make_checkpoints.py wrote, and ways to write them again."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from harness import npuvae

MADE = Path(__file__).parent / "made"
WEIGHTS = "diffusion_pytorch_model.safetensors"


def tensors_of(name):
    return load_file(MADE / name / WEIGHTS)


def config_of(name):
    return json.loads((MADE / name / "config.json").read_text())


def results_of(name):
    """What diffusers made: scaled -> latent -> decoded, and picture -> encoded."""
    return load_file(MADE / f"{name}_results.safetensors")


def write_file(path, tensors, metadata=None):
    contiguous = {name: np.require(value, requirements="C") for name, value in tensors.items()}
    save_file(contiguous, path, metadata)
    return Path(path)


def write_folder(path, tensors, config):
    Path(path).mkdir(parents=True, exist_ok=True)
    write_file(Path(path, WEIGHTS), tensors)
    Path(path, "config.json").write_text(json.dumps(config))
    return Path(path)


def with_32_groups(name, latent_channels=None):
    """Seeded weights for a wider VAE, since a file without a config must have 32 groups."""
    extents = {6: 32, 8: 32, 10: 64, 12: 64}
    channels = config_of(name)["latent_channels"]
    wanted = latent_channels or channels
    random = np.random.default_rng(0)
    tensors = {}
    for key, value in sorted(tensors_of(name).items()):
        latent = {channels: wanted, 2 * channels: 2 * wanted}
        shape = [extents.get(extent, extent) for extent in value.shape]
        if "quant_conv" in key:
            shape = [latent.get(extent, extent) for extent in value.shape]
        elif key.startswith("encoder.conv_out"):
            shape[0] = 2 * wanted
        elif key == "decoder.conv_in.weight":
            shape[1] = wanted
        values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        tensors[key] = value if key.startswith("bn.") else values.astype(np.float16)
    return tensors, config_of(name) | {"norm_num_groups": 32, "latent_channels": wanted}


def decode(model, latent, *options):
    np.save("z.npy", latent)
    npuvae("decode", model, "--input", "z.npy", "-o", "out.npy", *options)
    return np.load("out.npy")
