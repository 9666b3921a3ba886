#include "tools/npuvae/compile_options.h"

#include "support/error.h"

#include <algorithm>
#include <charconv>

namespace npuvae::tool {
namespace {

/// Positive numbers joined by x or X, as many as in `example` or up to `optional` fewer.
Shape parseExtents(std::string_view option, std::string_view text, std::string_view example,
                   int64_t optional = 0) {
  Shape extents;
  bool valid = true;
  for (size_t start = 0; valid && start <= text.size();) {
    const size_t end = std::min(text.find_first_of("xX", start), text.size());
    int32_t extent = 0;
    valid =
        std::from_chars(text.data() + start, text.data() + end, extent).ptr == text.data() + end &&
        extent > 0;
    extents.push_back(extent);
    start = end + 1;
  }
  const int64_t missing = std::ranges::count(example, 'x') + 1 - std::ssize(extents);
  if (!valid || missing < 0 || missing > optional)
    throw Error("{} is \"{}\"; it must be positive whole numbers written like {}", option, text,
                example);
  return extents;
}

} // namespace

compiler::CompileOptions optionsFrom(const LoweringArguments &arguments) {
  compiler::CompileOptions options;
  if (arguments.size) {
    const Shape size = parseExtents("--size", *arguments.size, "768x512");
    options.pictureSize = {size[0], size[1]};
  }
  if (arguments.inputShape)
    options.inputShape =
        parseExtents("--input-shape", *arguments.inputShape, "1x4x64x64", /*optional=*/1);
  options.fusion = arguments.fusion == "none" ? compiler::Fusion::None : compiler::Fusion::Full;
  if (arguments.precision == "plain")
    options.precision = compiler::Precision::Plain;
  else if (arguments.precision == "full")
    options.precision = compiler::Precision::Full;
  options.preciseNodes = arguments.preciseNodes;
  return options;
}

} // namespace npuvae::tool
