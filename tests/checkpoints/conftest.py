import pytest


@pytest.fixture(autouse=True)
def in_a_folder_with_its_own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    monkeypatch.delenv("NPUVAE_CACHE_MB", raising=False)
    monkeypatch.chdir(tmp_path)
