"""Writes each fuzz target's first inputs into FOLDER/TARGET."""

import io
import json
import shutil
import struct
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from PIL import ExifTags, Image
from safetensors.numpy import load_file, save

ROOT = Path(__file__).resolve().parents[2]
NPUVAE = ROOT / "build/bin/npuvae"
BUNDLE = ROOT / "tests/stored/bundle_v1"
LARGEST_MODEL_BYTES = 20_000


def models() -> list[bytes]:
    """ONNX's own cases, with every input but the first made a constant, as a decoder has them."""
    found = [path.read_bytes() for path in sorted(ROOT.glob("tests/frontend/exports/taesd*.onnx"))]
    for path in sorted(Path("/usr/share/libonnx-testdata/data").glob("*/*/model.onnx")):
        model = onnx.load(path)
        for number, value in list(enumerate(model.graph.input))[1:]:
            data = path.parent / f"test_data_set_0/input_{number}.pb"
            if data.exists() and value.type.HasField("tensor_type"):
                model.graph.initializer.append(onnx.load_tensor(str(data)))
                model.graph.initializer[-1].name = value.name
        model.opset_import[0].version = max(13, model.opset_import[0].version)
        if model.ByteSize() < LARGEST_MODEL_BYTES:
            found.append(model.SerializeToString())
    return found


def latents() -> list[bytes]:
    found = []
    for array in (np.ones((1, 2, 2, 3), "<f4"), np.ones((2, 2, 3), ">f2", order="F")):
        np.save(file := io.BytesIO(), array)
        found.append(file.getvalue())
    entry = {"dtype": "BF16", "shape": [1, 2, 3], "data_offsets": [0, 12]}
    header = json.dumps({"__metadata__": {}, "latent_tensor": entry}).encode()
    return [*found, struct.pack("<Q", len(header)) + header + bytes(12)]


def streams() -> list[bytes]:
    """The whole stream, and a short part of it, in which a mutation is likelier to matter."""
    path = BUNDLE / "insts/0000.bin"
    listing = subprocess.check_output([NPUVAE, "disassemble", path], text=True).splitlines()
    whole = path.read_bytes()
    kept = [line for line in listing if "shim (0,0)" in line or "memtile (0,1)" in line][:60]
    starts = [*(int(line.split()[0]) for line in listing), len(whole)]
    ends = dict(pairwise(starts))
    body = b"".join(whole[start : ends[start]] for start in (int(x.split()[0]) for x in kept))
    return [whole, whole[:8] + struct.pack("<II", len(kept), 16 + len(body)) + body]


def tuning_files(database: Path) -> list[bytes]:
    command = [str(NPUVAE), "tune", str(BUNDLE), "--threads", "1"]
    subprocess.run([*command, "--tuning-db", database], check=True, capture_output=True)
    tensor = {"shape": [1, 1, 3, 3], "dtype": "float32", "seed": 1, "scale": 1, "dist": "normal"}
    case = {"name": "", "attrs": {"group": 1, "pads": [0], "activation_params": [0.5]}}
    tensors = {"inputs": {"x": tensor, "w": tensor}, "outputs": {"y": tensor}}
    key = b"8-9-9-3x3-8-5-5-1-1x1-2x2-1x1-0-NCHW-FP32-F_g2=Solver:1\n"
    return [database.read_bytes(), key, json.dumps({"cases": [case | tensors]}).encode()]


def pictures() -> list[bytes]:
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 17, 3), np.uint8))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    found = []
    for form in (image, image.convert("L")):
        for options in ({"format": "PNG"}, {"format": "JPEG", "exif": exif, "progressive": True}):
            form.save(file := io.BytesIO(), **options)
            found.append(file.getvalue())
    image.save(baseline := io.BytesIO(), format="JPEG")
    np.save(clip := io.BytesIO(), np.ones((1, 3, 2, 2, 2), "<f2"))
    return [*found, baseline.getvalue(), clip.getvalue()]


def checkpoints() -> list[bytes]:
    """Each folder, and two single files with their original names, one with a config inside."""
    sys.path.append(str(ROOT / "tests/checkpoints"))
    from spellings import original_dc_ae_names, original_ltx_names

    files = {
        path.parent.name: path
        for path in sorted(ROOT.glob("tests/checkpoints/made/*/diffusion_pytorch_model.*"))
    }
    own = json.dumps({"vae": {"spatial_padding_mode": "reflect", "causal_decoder": True}})
    return [
        *(
            (path.parent / "config.json").read_bytes() + b"\0" + path.read_bytes()
            for path in files.values()
        ),
        b"\0" + save(original_dc_ae_names(load_file(files["dc_ae_in"]))),
        b"\0" + save(original_ltx_names(load_file(files["ltx"])), {"config": own}),
    ]


def cache_files() -> list[bytes]:
    """A record for the key "key", and a delta of two new bytes and a stretch of the base."""
    model = ROOT / "tests/checkpoints/made/flux2"
    conventions = json.loads(subprocess.check_output([NPUVAE, "describe", model]))["vae"]
    files = [{"path_bytes": list(b"/absent"), "stamp": "absent"}]
    record = {"key": '"key"', "title": "a model", "files": files, "families": {"": conventions}}
    return [json.dumps(record).encode() + b"\0" + struct.pack("<3Q", 2, 64, 128) + b"ab"]


def main() -> None:
    folder = Path(sys.argv[1])
    seeds = {
        "onnx": models(),
        "meta": [(BUNDLE / "meta.json").read_bytes()],
        "bundle": [
            (BUNDLE / "manifest.json").read_bytes() + b"\0" + (BUNDLE / "layers.json").read_bytes()
        ],
        "checker": streams(),
        "stream": streams(),
        "latent": latents(),
        "tuning": tuning_files(folder / "tuning.txt"),
        "picture": pictures(),
        "checkpoint": checkpoints(),
        "cache": cache_files(),
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, contents in enumerate(inputs):
            (folder / target / f"seed{number}").write_bytes(contents)
    shutil.copytree(ROOT / "tests/fuzz/findings", folder, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
