from pathlib import Path

import numpy as np
import pytest

from harness import SAMPLE_MODEL, compile_model, noise, read_json, write_tiny_model
from meta_edits import as_another_tool_writes


@pytest.fixture(scope="session")
def sample_bundle(tmp_path_factory):
    """Shared between tests, so not to be changed."""
    return compile_model(SAMPLE_MODEL, tmp_path_factory.mktemp("sample") / "bundle")


@pytest.fixture(scope="session")
def foreign_graph(tmp_path_factory):
    """The sample's op list as another tool would write it. Not to be changed either."""
    bundle = tmp_path_factory.mktemp("plain") / "bundle"
    compile_model(SAMPLE_MODEL, bundle, "--precision", "plain", "--cpu-only")
    return as_another_tool_writes(read_json(bundle / "meta.json")["decoder"])


@pytest.fixture
def tiny_model(tmp_path):
    return write_tiny_model(tmp_path / "tiny modèle.onnx")


@pytest.fixture
def tiny_bundle(tiny_model, tmp_path):
    return compile_model(tiny_model, tmp_path / "tiny décodeur")


@pytest.fixture
def tiny_latent(tmp_path):
    np.save(tmp_path / "tiny latent.npy", noise(1, 4, 5, 7))
    return tmp_path / "tiny latent.npy"


@pytest.fixture
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Runs the test in its temporary folder, with a cache there."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
