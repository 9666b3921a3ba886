// A convolution of one image, and its name in the grammar of MIOpen's databases:
// Cin-Hin-Win-KhxKw-Cout-Hout-Wout-N-PhxPw-ShxSw-DhxDw-bias-layout-type-direction[_gGroups]
#pragma once

#include "ops/conv_geometry.h"

#include <filesystem>

namespace npuvae::meta {

/// No tensor of a problem or a case may be larger.
constexpr double kMaxConvElements = 0x1p31;

struct ConvProblem {
  ops::ConvGeometry geometry;
  /// These are the input's extents.
  int64_t height;
  int64_t width;

  /// `op` is a Conv of a valid list.
  static ConvProblem of(const ops::OpList &list, const ops::Op &op);

  /// Nothing for a backward direction. The padding at the bottom and right is what gives the key's
  /// output size. Throws on a key that is malformed or describes no convolution.
  static std::optional<ConvProblem> parse(std::string_view key);

  /// Batch, bias, layout and type are always 1, 1, NHWC and BF16. Every back end computes it so.
  std::string key() const;

  /// A conversion, then the convolution with seeded random weights.
  ops::OpList makeOpList() const;
};

/// The distinct forward problems of a file that has a key a line. What follows a key's = is not
/// read, so MIOpen's own databases are such files. Throws if there is none.
std::vector<ConvProblem> readConvProblems(const std::filesystem::path &path);

} // namespace npuvae::meta
