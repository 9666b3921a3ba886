"""The check that keeps includes pointing down."""

import pytest

from check_includes import find_faults


@pytest.mark.parametrize(
    ("file", "included", "allowed"),
    [
        ("meta/dd/a.cpp", "ops/a.h", True),
        ("ops/a.h", "ops/b.h", True),
        ("compiler/dialect/dd/a.td", "mlir/IR/OpBase.td", True),
        ("ops/a.h", "meta/dd/a.h", False),
        ("device/a.cpp", "npu_kernels/a.h", False),
        ("compiler/import/onnx/a.h", "compiler/driver/a.h", False),
        ("compiler/driver/a.cpp", "runtime/a.h", False),
        ("runtime/cpu/a.cpp", "compiler/support/a.h", False),
        ("tools/check/a.cpp", "tests/a.h", False),
        ("meta/stray.cpp", "ops/a.h", False),
    ],
)
def test_an_include(tmp_path, file, included, allowed):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{included}"\n')
    if not included.startswith("mlir"):
        (tmp_path / included).parent.mkdir(parents=True, exist_ok=True)
    assert [fault.split(":")[0] for fault in find_faults(tmp_path)] == ([] if allowed else [file])
