"""What `npuvae setup-npu` runs: installs the toolchain, builds the overlays and tests them."""

import argparse
import fcntl
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import install_toolchain
from build_overlay import (
    HERE,
    PROGRAM_MEMORY_BYTES,
    RELEASES,
    BuildError,
    Overlay,
    Toolchain,
    build,
    file_of_set,
    find_toolchain,
    kernel_sets,
    require_xclbinutil,
    warn_of_another_release,
)
from build_plugin import build_plugin
from self_test_report import Findings, read_findings

CAREFUL = "a careful build, with compact loops and no pipelining"
MODELS_OF_SET = {
    "attention": "Stable Diffusion, SDXL, FLUX and other models with attention",
    "gates": "models with GELU, and most with ReLU, Clip or gates but no other curve",
    "curves": "TAESD, TAEF2 and other models with Tanh, Sigmoid, ELU or HardSwish",
    "pixels": "Qwen-Image, Wan, DC-AE, LTX-Video and other models with an RMS norm or a LayerNorm",
}


@dataclass
class Candidates:
    """Each kernel set is in one of the two."""

    overlays: dict[str, Overlay] = field(default_factory=dict)
    # The reason for each.
    left_out: dict[str, str] = field(default_factory=dict)

    def leave_out(self, name: str, reason: str) -> None:
        self.overlays.pop(name, None)
        self.left_out[name] = reason


@dataclass(frozen=True)
class Trial:
    findings: Findings
    # The first set's file, with the others beside it, and the self-test's report.
    overlay: Path
    report: Path


def agrees_to_download() -> bool:
    try:
        return sys.stdin.isatty() and input("Go on? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def provide_toolchain(folder: Path, wheels: Path | None, agreed: bool) -> Toolchain:
    if wheels:
        print(f"Installing the wheels in {wheels} into {folder}. Nothing is downloaded.")
        install_toolchain.install(folder, wheels)
    elif install_toolchain.installed_releases(folder) == RELEASES:
        print(f"Using the toolchain in {folder}.")
    else:
        print(install_toolchain.describe_download(folder))
        if not agreed and not agrees_to_download():
            raise BuildError("nothing was downloaded; agree with --yes, or give --wheels FOLDER")
        install_toolchain.install(folder, None)
    for package, release in install_toolchain.installed_releases(folder).items():
        warn_of_another_release(package, release)
    return find_toolchain(folder / "llvm-aie", folder / "mlir_aie")


def provide_plugin(output: Path) -> None:
    """The overlays are built even without it, and the self-test then fails its check."""
    try:
        build_plugin(output)
        print(f"The XRT plug-in is {output}.")
    except BuildError as error:
        print(f"warning: the XRT plug-in was not built: {error}", file=sys.stderr)


def build_set(tools: Toolchain, name: str, folder: Path, careful: bool) -> Overlay:
    number = kernel_sets(HERE).index(name)
    if not careful:
        try:
            return build(tools, number, folder / name)
        except BuildError as error:
            print(f"The set {name} was not built: {error}.\nTrying {CAREFUL}.")
    return build(tools, number, folder / f"{name}-careful", careful=True)


def estimated_code_bytes() -> dict[str, str]:
    """By set. Building npuvae writes the estimate from these very sources, given Clang 22."""
    file = HERE / "size_estimate.txt"
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    rows = re.findall(r"^code +(\w+) +(\d+) +(\d+)", text, re.MULTILINE)
    return {name: f"{low} to {high}" for name, low, high in rows}


def print_sizes(overlays: dict[str, Overlay]) -> None:
    estimates = estimated_code_bytes()
    table = "{:<12}{:<10}{:>10}{:>8}{:>29}"
    print()
    print(table.format("Kernel set", "Build", "Code bytes", "Limit", "Estimated, ordinary build"))
    for name, overlay in overlays.items():
        print(
            table.format(
                name,
                "careful" if overlay.careful else "ordinary",
                overlay.code_bytes or "not found",
                PROGRAM_MEMORY_BYTES,
                estimates.get(name, "not in this npuvae"),
            )
        )
    print()


def build_sets(
    tools: Toolchain, names: list[str], folder: Path, careful: bool, candidates: Candidates
) -> None:
    for name in names:
        try:
            candidates.overlays[name] = build_set(tools, name, folder, careful)
        except BuildError as error:
            print(f"The set {name} was not built: {error}.")
            candidates.leave_out(name, str(error))
    print_sizes(candidates.overlays)


def copy_overlays(overlays: dict[str, Overlay], first: Path) -> None:
    first.parent.mkdir(exist_ok=True)
    for name, overlay in overlays.items():
        # By a rename, since a decoder may be opening the old file.
        copy = Path(shutil.copy(overlay.file, first.with_suffix(".new")))
        copy.replace(file_of_set(first, kernel_sets(HERE).index(name)))


def try_on_npu(npuvae: Path, overlays: dict[str, Overlay], folder: Path) -> Trial:
    """They stay out of the back end's sight meanwhile, since they may compute wrongly."""
    first, report = folder / "overlay.xclbin", folder / "self-test.json"
    copy_overlays(overlays, first)
    status = subprocess.run(
        [npuvae, "--log-level=warn", "doctor", "--self-test", f"--report={report}"],
        env=os.environ | {"NPUVAE_OVERLAY": str(first)},
        check=False,
    ).returncode
    print()
    if status not in (0, 1):
        raise BuildError(f"`npuvae doctor --self-test` ended with status {status}; see {folder}")
    return Trial(read_findings(report, list(overlays)), first, report)


def respond_to_faults(tools: Toolchain, trial: Trial, folder: Path, candidates: Candidates) -> None:
    """Each set that went wrong gets a careful build if that may help, and is left out if not."""
    findings = trial.findings
    print(f"The self-test fails, as {trial.report} records.")
    if not findings.suspects_core_code:
        print("No core code had run in the first rung to go wrong, so nothing is built again.")
    rebuilt = []
    for name, fault in findings.faults.items():
        if not findings.suspects_core_code:
            candidates.leave_out(name, fault)
        elif candidates.overlays[name].careful:
            candidates.leave_out(name, f"{fault}, even with a careful build")
        else:
            rebuilt.append(name)
    if rebuilt:
        print(f"Trying {CAREFUL}, for {', '.join(rebuilt)}.")
        build_sets(tools, rebuilt, folder, True, candidates)


def sift(tools: Toolchain, npuvae: Path, folder: Path, candidates: Candidates) -> list[Trial]:
    """Tests until all the sets that are left hold together, or the machine needs a remedy."""
    trials = []
    for number in itertools.count(1):
        trial = try_on_npu(npuvae, candidates.overlays, folder / f"trial-{number}")
        trials.append(trial)
        if trial.findings.failed_checks or not trial.findings.faults:
            break
        respond_to_faults(tools, trial, folder, candidates)
        if not candidates.overlays:
            break
    return trials


def publish(candidates: Candidates, output: Path) -> None:
    overlays = candidates.overlays
    copy_overlays(overlays, output)
    if overlays:
        print(f"The overlays of {', '.join(overlays)} are in {output.parent}.")
    if any(overlay.careful for overlay in overlays.values()):
        print("Careful builds give the same results, but are slower than `npuvae inspect` says.")
    for name, reason in candidates.left_out.items():
        earlier = file_of_set(output, kernel_sets(HERE).index(name))
        print(f"The set {name} is left out: {reason}.\n  It is for {MODELS_OF_SET[name]}.")
        if earlier.exists():
            print(f"  They still get the earlier {earlier}, which this call has not tested.")
    if hiding := os.environ.get("NPUVAE_OVERLAY"):
        print(f"warning: unset NPUVAE_OVERLAY, or {hiding} is used instead", file=sys.stderr)


def conclude(trials: list[Trial], candidates: Candidates, output: Path) -> int:
    remedy = "Follow the remedies above, then run `npuvae setup-npu` again."
    last = trials[-1].findings
    failed_checks = f"These checks of the machine fail: {', '.join(last.failed_checks)}."
    if last.failed_checks and last.faults:
        print(f"{failed_checks} So do some rungs, so no overlay was changed. {remedy}")
        return 1
    publish(candidates, output)
    if not last.has_run:
        print(f"They are untested. {remedy}")
        return 1
    if last.failed_checks:
        print(f"The rungs hold. {failed_checks} {remedy}")
        return 1
    if not candidates.left_out:
        print(f"The self-test holds, and the NPU is ready. The report is {trials[-1].report}.")
        return 0
    if failed := [trial for trial in trials if trial.findings.faults]:
        print(
            f"Follow any remedies above, or send {failed[-1].report} with your report. To look "
            f"further:\n  NPUVAE_OVERLAY={shlex.quote(str(failed[-1].overlay))} "
            "npuvae check BUNDLE --backend xrt --against sim"
        )
    if candidates.overlays:
        print(
            f"The self-test holds for {' and '.join(candidates.overlays)}. Bundles that need no "
            "other set can run, and `npuvae inspect` names a bundle's sets."
        )
    return 1


def set_up(arguments: argparse.Namespace) -> int:
    output: Path = arguments.output
    if arguments.plugin:
        provide_plugin(arguments.plugin)
    tools = provide_toolchain(arguments.toolchain, arguments.wheels, arguments.yes)
    work = output.parent / "build"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    candidates = Candidates()
    build_sets(tools, kernel_sets(HERE), work, arguments.careful, candidates)
    if not candidates.overlays:
        raise BuildError(f"no kernel set was built; the files are in {work}")
    if not arguments.build_only:
        return conclude(sift(tools, arguments.npuvae, work, candidates), candidates, output)
    publish(candidates, output)
    if candidates.left_out:
        return 1
    shutil.rmtree(work)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npuvae", type=Path, required=True, help="the program")
    parser.add_argument("--toolchain", type=Path, required=True, help="where to install it")
    parser.add_argument("--output", type=Path, required=True, help="the first set's overlay")
    parser.add_argument("--plugin", type=Path, help="where to build the XRT plug-in, if at all")
    parser.add_argument("--wheels", type=Path)
    for flag in ("--yes", "--careful", "--build-only"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    try:
        # Before the download, which takes long.
        require_xclbinutil()
        arguments.toolchain.parent.mkdir(parents=True, exist_ok=True)
        with arguments.toolchain.with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BuildError("another `npuvae setup-npu` is at work in this cache") from None
            return set_up(arguments)
    except (BuildError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
