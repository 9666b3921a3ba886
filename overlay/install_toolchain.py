"""Installs AMD's open toolchain into a folder of its own, from its two wheels."""

import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_overlay import RELEASES, BuildError

# Neither wheel is in a package index. These pages list the files of a release.
RELEASE_PAGES = {
    "mlir_aie": "https://github.com/Xilinx/mlir-aie/releases/expanded_assets/v"
    + RELEASES["mlir_aie"],
    "llvm-aie": "https://github.com/Xilinx/llvm-aie/releases/expanded_assets/nightly",
}


def installed_releases(folder: Path) -> dict[str, str]:
    return {
        package: distribution.version
        for package in RELEASES
        for distribution in importlib.metadata.distributions(name=package, path=[str(folder)])
    }


def describe_download(folder: Path) -> str:
    wheels = "".join(
        f"  {name} {RELEASES[name]}, from {page}\n" for name, page in RELEASE_PAGES.items()
    )
    return (
        f"This will download two wheels, of about 400 MB together:\n{wheels}"
        f"They take about 1.3 GB in {folder}. Nothing else is downloaded."
    )


def pip_requirements(wheels: Path | None) -> list[str]:
    """A folder may hold other releases than ours, since old nightly ones are deleted in time."""
    if wheels:
        return [f"--find-links={wheels.absolute()}", *RELEASES]
    links = [f"--find-links={page}" for page in RELEASE_PAGES.values()]
    return [*links, *(f"{package}=={release}" for package, release in RELEASES.items())]


def python_with_pip(scratch: Path) -> Path:
    if importlib.util.find_spec("pip"):
        return Path(sys.executable)
    command = [sys.executable, "-m", "venv", str(scratch / "pip")]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        raise BuildError(f"{sys.executable} has neither pip nor venv; install python3-venv")
    return scratch / "pip/bin/python"


def install(folder: Path, wheels: Path | None) -> None:
    """What the folder held stays until both wheels are unpacked."""
    with tempfile.TemporaryDirectory(prefix="toolchain-", dir=folder.parent) as name:
        scratch = Path(name)
        command = [
            *(str(python_with_pip(scratch)), "-m", "pip", "install", f"--target={scratch / 'new'}"),
            # Only the wheels' native programs are used, which need no other package.
            *("--no-index", "--no-deps", "--only-binary=:all:", "--no-compile", "--no-cache-dir"),
            "--disable-pip-version-check",
            *pip_requirements(wheels),
        ]
        # pip unpacks into TMPDIR first, and /tmp may be small.
        environment = os.environ | {"TMPDIR": name}
        if wheels:
            # pip's settings may name other places to download from.
            environment |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": ""}
        if subprocess.run(command, stdout=sys.stderr, env=environment, check=False).returncode != 0:
            python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
            raise BuildError(
                f"pip cannot install mlir_aie and llvm-aie for {python} from {wheels}"
                if wheels
                else f"pip cannot install the wheels for {python}; download them yourself, or the "
                "nearest releases if these are gone, and give their folder with --wheels"
            )
        shutil.rmtree(folder, ignore_errors=True)
        (scratch / "new").rename(folder)
