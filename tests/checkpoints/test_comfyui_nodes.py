"""The nodes, with stand-ins for ComfyUI's modules. scripts/check-pytorch runs this."""

import json
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from harness import ROOT, noise
from npuvae._comfyui_arrays import ArrayVae
from small_vaes import MADE, WEIGHTS, results_of, with_32_groups, write_file

torch = pytest.importorskip("torch")

CUSTOM_NODE = ROOT / "integrations/comfyui_npuvae"


class InterruptError(BaseException):
    pass


@pytest.fixture
def host(monkeypatch):
    host = SimpleNamespace(steps=[], interrupt_after=None)
    host.files = {"vae": {"flux2": MADE / "flux2" / WEIGHTS}, "checkpoints": {}}

    def throw_if_interrupted():
        if len(host.steps) == host.interrupt_after:
            raise InterruptError

    def make_bar(total):
        return SimpleNamespace(update_absolute=lambda value: host.steps.append(value / total))

    comfy = SimpleNamespace(
        utils=SimpleNamespace(ProgressBar=make_bar),
        model_management=SimpleNamespace(
            throw_exception_if_processing_interrupted=throw_if_interrupted,
            intermediate_device=lambda: torch.device("cpu"),
        ),
    )
    modules = {
        "comfy": comfy,
        "comfy.utils": comfy.utils,
        "comfy.model_management": comfy.model_management,
        "folder_paths": SimpleNamespace(
            get_filename_list=lambda folder: list(host.files[folder]),
            get_full_path_or_raise=lambda folder, name: str(host.files[folder][name]),
        ),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    host.nodes = runpy.run_path(str(CUSTOM_NODE / "__init__.py"))["NODE_CLASS_MAPPINGS"]
    yield host
    del sys.modules["npuvae.comfyui"]


def load(host, name="NpuvaeLoader"):
    """Runs the node with what its widgets show at first."""
    node = host.nodes[name]
    values = {
        key: settings[0]["default"] if settings else choices[0]
        for key, (choices, *settings) in node.INPUT_TYPES()["required"].items()
    }
    (vae,) = getattr(node(), node.FUNCTION)(**values)
    return vae


def test_the_vae_answers_the_calls_of_the_stock_nodes(host):
    latent, arrays, vae = results_of("flux2")["scaled"], ArrayVae(MADE / "flux2"), load(host)
    pixels = vae.decode(torch.from_numpy(latent).double())
    np.testing.assert_array_equal(pixels.numpy(), arrays.decode(latent))
    encoded = vae.encode(pixels)
    np.testing.assert_array_equal(encoded.numpy(), arrays.encode(pixels.numpy()))

    tiles = {"tile_x": 2, "tile_y": 2, "overlap": 1, "tile_t": None, "overlap_t": None}
    assert torch.equal(vae.decode_tiled(torch.from_numpy(latent), **tiles), pixels)
    assert torch.equal(vae.encode_tiled(pixels, **tiles), encoded)
    ratio = pixels.shape[1] // latent.shape[2]
    assert vae.spacial_compression_decode() == vae.spacial_compression_encode() == ratio
    assert vae.temporal_compression_decode() is None
    assert vae.vae_encode_crop_pixels(pixels[:, 1:]).shape[1] == pixels.shape[1] - ratio


def test_a_video_vae_tells_the_nodes_of_its_frames(host):
    host.files["vae"] = {"wan": MADE / "wan21" / WEIGHTS}
    vae, latent = load(host), torch.from_numpy(results_of("wan21")["latent"])
    pixels = vae.decode(latent)
    assert pixels.shape == (1, vae.upscale_ratio[0](3), 16, 24, 3)
    assert vae.encode(pixels[0, :8]).shape == (1, 16, vae.downscale_ratio[0](8), 2, 3)
    assert (vae.latent_dim, vae.temporal_compression_decode()) == (3, 4)
    assert (vae.downscale_index_formula, vae.spacial_compression_encode()) == ((4, 8, 8), 8)


def test_loads_the_vae_of_a_whole_checkpoint(host):
    tensors, latent = with_32_groups("sd")[0], noise(1, 4, 2, 2)
    whole = {f"first_stage_model.{name}": value for name, value in tensors.items()}
    host.files["checkpoints"]["whole"] = write_file("whole.safetensors", whole)
    pixels = load(host, "NpuvaeCheckpointLoader").decode(torch.from_numpy(latent))
    alone = ArrayVae(write_file("vae.safetensors", tensors))
    np.testing.assert_array_equal(pixels.numpy(), alone.decode(latent))


def test_the_bar_fills_and_an_interrupt_leaves_the_vae_usable(host):
    vae, latent = load(host), torch.from_numpy(results_of("flux2")["scaled"])
    host.interrupt_after = 0
    with pytest.raises(InterruptError):
        vae.decode(latent)
    host.interrupt_after = None
    vae.decode(latent)
    assert host.steps == sorted(host.steps)
    assert (host.steps[0], host.steps[-1]) == (0, 1)


def test_the_example_workflow_fits_the_loader(host):
    workflow = json.loads((CUSTOM_NODE / "example_workflows/round_trip.json").read_text())
    nodes = {node["id"]: node for node in workflow["nodes"]}
    for link, source, output, target, slot, kind in workflow["links"]:
        start, end = nodes[source]["outputs"][output], nodes[target]["inputs"][slot]
        assert (start["type"], end["type"], end["link"]) == (kind, kind, link)
        assert link in start["links"]
    (loader,) = (node for node in nodes.values() if node["type"] in host.nodes)
    widgets = list(host.nodes[loader["type"]].INPUT_TYPES()["required"].values())
    for value, (choices, _) in zip(loader["widgets_values"][1:], widgets[1:], strict=True):
        assert value in choices
