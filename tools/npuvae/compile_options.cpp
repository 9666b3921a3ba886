#include "tools/npuvae/compile_options.h"

#include "support/error.h"
#include "support/limits.h"
#include "support/parse_number.h"
#include "support/printable.h"

#include <algorithm>

namespace npuvae::tool {
namespace {

/// Positive numbers joined by x or X, from `fewest` to `most` of them.
Shape parseExtents(std::string_view option, std::string_view text, std::string_view example,
                   int64_t fewest, int64_t most) {
  Shape extents;
  bool valid = true;
  for (size_t start = 0; valid && start <= text.size();) {
    const size_t end = std::min(text.find_first_of("xX", start), text.size());
    const int32_t extent = parseNumber<int32_t>(text.substr(start, end - start)).value_or(0);
    valid = extent > 0;
    extents.push_back(extent);
    start = end + 1;
  }
  if (!valid || std::ssize(extents) < fewest || std::ssize(extents) > most)
    throw Error("{} is \"{}\"; it must be positive whole numbers written like {}", option, text,
                example);
  return extents;
}

} // namespace

compiler::CompileOptions optionsFrom(const LoweringArguments &arguments) {
  compiler::CompileOptions options;
  if (arguments.size) {
    const Shape size = parseExtents("--size", *arguments.size, "768x512", 2, 2);
    options.shapes.pictureSize = {size[0], size[1]};
  }
  for (const std::string &text : arguments.inputShapes) {
    // A name may hold an equals sign, and a shape cannot.
    const size_t sign = text.rfind('=');
    const bool isNamed = sign != std::string::npos;
    options.shapes.inputShapes.push_back(
        {isNamed ? std::optional(text.substr(0, sign)) : std::nullopt,
         parseExtents("--input-shape", isNamed ? text.substr(sign + 1) : text, "1x4x64x64", 1,
                      limits::kRank)});
  }
  options.fusion = arguments.fusion == "none" ? compiler::Fusion::None : compiler::Fusion::Full;
  if (arguments.precision == "plain")
    options.precision = compiler::Precision::Plain;
  else if (arguments.precision == "full")
    options.precision = compiler::Precision::Full;
  for (const std::string &node : arguments.preciseNodes)
    options.preciseNodes.push_back(asUtf8(node));
  return options;
}

} // namespace npuvae::tool
