"""Plans every distinct forward problem of MIOpen's databases for the NPU, at batch 1.

Counts the refusals by the limit that they name, and runs a seeded sample of the plans on the
simulator. Exits with 1 if fewer than 99% get a plan or one of the sample is wrong.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

LEAST_PLANNED = 0.99
Result = dict[str, Any]


def bench(npuvae: Path, *arguments: object) -> list[Result]:
    command = [str(argument) for argument in (npuvae, "bench", "--format", "json", *arguments)]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode not in (0, 1):
        sys.exit(f"{npuvae} exited with {finished.returncode}")
    results: list[Result] = json.loads(finished.stdout)["cases"]
    return results


def print_refusals(results: list[Result]) -> None:
    keys_by_limit = defaultdict(list)
    for result in results:
        if not result["has_npu_plan"]:
            reason = result.get("why_no_npu_plan") or result["error"]
            keys_by_limit[re.sub(r"\b\d+\b", "N", reason)].append(result["name"])
    for limit, keys in sorted(keys_by_limit.items(), key=lambda item: -len(item[1])):
        print(f"  {len(keys)} refused, such as {keys[0]}: {limit}")


def run_sample(npuvae: Path, keys: list[str]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print(*keys, sep="\n", file=file, flush=True)
        results = bench(npuvae, file.name, "--backend", "sim")
    wrong = [result for result in results if not result["passed"]]
    ratios = [result["sim"]["snr_db"] for result in results if result["passed"]]
    print(f"{len(ratios)} of a sample of {len(keys)} are right on sim", end="")
    print(f", with an SNR of {min(ratios):.1f} dB or more." if ratios else ".")
    for result in wrong:
        print(f"  wrong: {result['name']}: {result.get('error') or result['sim']}")
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", type=Path, nargs="+", help="as text, gzipped or not")
    parser.add_argument("--sample", type=int, default=100, help="how many to run on sim")
    parser.add_argument("--seed", type=int, default=0)
    default = Path(__file__).resolve().parents[2] / "build/bin/npuvae"
    parser.add_argument("--npuvae", type=Path, default=default)
    options = parser.parse_args()

    results = bench(options.npuvae, *options.databases, "--plan-only")
    planned = sorted(result["name"] for result in results if result["has_npu_plan"])
    share = len(planned) / len(results)
    print(f"{len(planned)} of {len(results)} distinct forward problems get a plan ({share:.1%}).")
    print_refusals(results)
    sample = random.Random(options.seed).sample(planned, min(options.sample, len(planned)))
    is_right = not sample or run_sample(options.npuvae, sample)
    sys.exit(0 if is_right and share >= LEAST_PLANNED else 1)


if __name__ == "__main__":
    main()
