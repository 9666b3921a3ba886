import resource

import pytest

from pretend_npu import DEVICE, DOUBLE_PLUGIN, write_overlays


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A made-up one, whose XRT is the double. All is well, until a test takes something away."""
    for name, value in {
        f"{DEVICE}/vendor": "0x1022",
        f"{DEVICE}/device": "0x17f0",
        f"{DEVICE}/revision": "0x10",
        f"{DEVICE}/fw_version": "1.1.2.65",
        f"{DEVICE}/accel/accel0": "",
        "dev/accel/accel0": "",
        # CAP_IPC_LOCK, so that the real memlock limit does not count.
        "proc/self/status": "Name:\tnpuvae\nCapEff:\t0000000000004000",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(value + "\n")
    (tmp_path / DEVICE / "driver").symlink_to("../../drivers/amdxdna")
    write_overlays(tmp_path / "overlay")
    (tmp_path / "plugin").symlink_to(DOUBLE_PLUGIN)
    monkeypatch.setenv("NPUVAE_SYSTEM_ROOT", str(tmp_path))
    monkeypatch.setenv("NPUVAE_OVERLAY", str(tmp_path / "overlay"))
    monkeypatch.setenv("NPUVAE_XRT_PLUGIN", str(tmp_path / "plugin"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def low_memlock(machine):
    (machine / "proc/self/status").unlink()
    limits = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_MEMLOCK, limits)
