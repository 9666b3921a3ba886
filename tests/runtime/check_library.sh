#!/usr/bin/env bash
# Checks what libnpuvae.so shows to programs, and what it loads.
set -euo pipefail
library=$1 header=$2

readelf --dynamic "$library" | grep -F 'Library soname: [libnpuvae.so.1]'

echo "The exported symbols are the header's functions:"
diff <(grep -oE '\bnpuvae_\w+\(' "$header" | tr -d '(' | sort -u) \
  <(nm --dynamic --defined-only --without-symbol-versions "$library" |
    awk '$2 != "A" { print $3 }' | sort -u)

echo "Nothing of the compiler is loaded or linked in:"
loaded=$(ldd "$library")
symbols=$(nm --demangle "$library")
grep -q 'npuvae::runtime::Decoder::decode' <<<"$symbols"
if grep -iE 'lib(mlir|llvm|protobuf|onnx|xrt)' <<<"$loaded" ||
  grep -E '\b(mlir|llvm|protobuf|onnx)::' <<<"$symbols"; then
  exit 1
fi
