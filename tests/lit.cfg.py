"""Runs every .mlir file under this folder. `ctest -R lit` passes the two parameters."""

import os
from pathlib import Path

import lit.formats

config = globals()["config"]
params = globals()["lit_config"].params
build = Path(params["build"]).resolve()

config.name = "npuvae"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "tests" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), params["llvm_tools"], os.environ["PATH"]]
)
