"""Reads the report of `npuvae doctor --self-test` for what `setup-npu` must do next."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Findings:
    has_run: bool
    # The subjects of the machine's checks that have failed.
    failed_checks: list[str]
    # By kernel set: the first thing that went wrong on it.
    faults: dict[str, str]
    # If not, building the kernels in another way cannot help.
    suspects_core_code: bool


def faults_of(wrong_rungs: list[dict[str, Any]], tested: list[str]) -> dict[str, str]:
    faults: dict[str, str] = {}
    for rung in wrong_rungs:
        if len(sets := set(rung["kernel_sets"])) == 1:
            faults.setdefault(sets.pop(), f"the rung {rung['name']} goes wrong")
    if wrong_rungs and not faults:
        # Each set holds by itself, and with only one left no bundle can switch.
        return dict.fromkeys(tested[1:], f"the rung {wrong_rungs[0]['name']} goes wrong")
    return faults


def read_findings(file: Path, tested: list[str]) -> Findings:
    report = json.loads(file.read_text(encoding="utf-8"))
    # A missing overlay is known, and a bad one fails its rungs.
    failed_checks = [
        check["subject"]
        for check in report["machine"]
        if check["verdict"] == "failed" and check["subject"] != "overlay"
    ]
    wrong = [rung for rung in report["rungs"] if rung["verdict"] in ("differs", "failed")]
    if "timings_failure" in report:
        faults = dict.fromkeys(tested, "a run of the timings fails")
    else:
        faults = faults_of(wrong, tested)
    return Findings(
        has_run=bool(report["rungs"]),
        failed_checks=failed_checks,
        faults=faults,
        suspects_core_code=not wrong or wrong[0]["ran_core_code"],
    )
