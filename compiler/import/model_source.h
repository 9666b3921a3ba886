// Where a model comes from. This header needs no MLIR; a source's own file does.
#pragma once

#include "compiler/support/picture_size.h"
#include "support/shape.h"

#include <optional>
#include <string>

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace npuvae::importer {

struct InputShape {
  /// Without a name, the nth shape of a list is that of the model's nth input.
  std::optional<std::string> name;
  Shape shape;
};

/// What fixes a model's dynamic axes.
struct ShapeRequest {
  /// For the first input, unless that is given a shape. A dynamic batch is then 1.
  std::optional<compiler::PictureSize> pictureSize;
  std::vector<InputShape> inputShapes;

  /// The shape of each input, in the model's order.
  static ShapeRequest of(const std::vector<Shape> &shapes) {
    ShapeRequest request;
    for (const Shape &shape : shapes)
      request.inputShapes.push_back({std::nullopt, shape});
    return request;
  }
};

struct ImportedModel;

/// Anything that can spell a model in the nn dialect.
class ModelSource {
public:
  virtual ~ModelSource() = default;

  /// For messages.
  virtual std::string name() const = 0;

  /// May be called several times, and throws an Error if the model cannot be read or does not take
  /// these shapes. The nn and func dialects are loaded.
  virtual ImportedModel build(const ShapeRequest &shapes, mlir::MLIRContext &context) const = 0;
};

} // namespace npuvae::importer
