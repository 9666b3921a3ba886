// Lets the Python tests see what the fp32 evaluator computes, for a model of any rank.
//   evaluate_onnx MODEL.onnx EXTENT... < raw float32 input > line of extents, raw float32 output
#include "compiler/driver/compile.h"
#include "compiler/import/onnx/sources.h"

#include <fmt/ranges.h>

#include <cstdio>

int main(int argc, char **argv) try {
  npuvae::FloatArray input;
  for (int index = 2; index < argc; ++index)
    input.shape.push_back(std::stoll(argv[index]));
  for (float value = 0; std::fread(&value, sizeof value, 1, stdin) == 1;)
    input.values.push_back(value);
  const auto output =
      npuvae::compiler::evaluate(npuvae::importer::OnnxFile(argv[1]), {input}, /*threads=*/2)[0];
  fmt::print("{}\n", fmt::join(output.shape, " "));
  std::fwrite(output.values.data(), sizeof(float), output.values.size(), stdout);
} catch (const std::exception &failure) {
  std::fputs(failure.what(), stderr);
  return 2;
}
