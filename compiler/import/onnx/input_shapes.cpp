#include "compiler/import/onnx/input_shapes.h"

#include "compiler/dialect/nn/nn.h"
#include "compiler/dialect/nn/video.h"
#include "support/error.h"
#include "support/integer_math.h"

#include <fmt/ranges.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::importer {
namespace {

constexpr int64_t kDynamic = OnnxModel::kDynamic;

/// The first guess at how much a decoder enlarges. A wrong one only costs a second import.
constexpr int64_t kUsualEnlargement = 8;

/// The number of channels that the first convolution takes, or kDynamic if there is no telling.
int64_t latentChannels(const OnnxModel &model) {
  const auto conv = llvm::find_if(model.nodes, [](const OnnxNode &node) {
    return node.type.ends_with("Conv") || node.type == "ConvTranspose";
  });
  if (conv == model.nodes.end() || conv->inputs.size() < 2 ||
      !model.initializers.contains(conv->inputs[1]))
    return kDynamic;
  const auto *weights = std::get_if<Floats>(&model.initializers.at(conv->inputs[1]));
  if (!weights || weights->shape().size() < 4)
    return kDynamic;
  if (conv->type == "ConvTranspose")
    return weights->shape()[0];
  const auto *groups = conv->attributeIf<int64_t>("group");
  return weights->shape()[conv->type.ends_with("NhwcConv") ? 3 : 1] *
         (groups ? std::clamp<int64_t>(*groups, 1, weights->shape()[0] + 1) : 1);
}

/// The input with its batch, channels and frames fixed, and its height and width perhaps still
/// open.
class OpenShape {
public:
  explicit OpenShape(const OnnxModel &model)
      : shape_(model.inputs[0].shape.value_or(Shape(4, kDynamic))) {

    const int64_t channels = latentChannels(model);
    const bool isVideo = shape_.size() == nn::kVideoRank;
    const bool channelsLast = !isVideo && shape_[1] == kDynamic && shape_[3] != kDynamic &&
                              (channels == kDynamic || channels == shape_[3]);
    heightAxis_ = channelsLast ? 1 : shape_.size() - 2;
    if (isVideo && shape_[nn::kTimeAxis] == kDynamic)
      shape_[nn::kTimeAxis] = 1;
    if (shape_[0] == kDynamic)
      shape_[0] = 1;
    if (!channelsLast && shape_[1] == kDynamic)
      shape_[1] = channels;
    if (!channelsLast && shape_[1] == kDynamic)
      throw Error("cannot tell how many channels the model's input '{}' has; give --input-shape",
                  model.inputs[0].name);
  }

  const Shape &shape() const { return shape_; }
  bool isOpen() const { return llvm::is_contained(shape_, kDynamic); }

  compiler::PictureSize sizeOf(const Shape &fixed) const {
    return {fixed[heightAxis_ + 1], fixed[heightAxis_]};
  }

  Shape fixed(compiler::PictureSize picture, compiler::PictureSize enlargement) const {
    Shape shape = shape_;
    if (shape[heightAxis_] == kDynamic)
      shape[heightAxis_] = ceilDiv(picture.height, enlargement.height);
    if (shape[heightAxis_ + 1] == kDynamic)
      shape[heightAxis_ + 1] = ceilDiv(picture.width, enlargement.width);
    return shape;
  }

private:
  Shape shape_;
  size_t heightAxis_;
};

/// How much larger than the latent the last image is, or with several outputs the largest. Nothing
/// if nodes were refused, since the function may then stop short of the picture.
std::optional<compiler::PictureSize>
findEnlargement(mlir::ModuleOp module, compiler::PictureSize latent, bool takesLargest) {
  std::optional<compiler::PictureSize> enlargement = {{1, 1}};
  const auto meet = [&](int64_t height, int64_t width) {
    const compiler::PictureSize factor{ceilDiv(width, latent.width),
                                       ceilDiv(height, latent.height)};
    if (!takesLargest || factor.width > enlargement->width)
      enlargement = factor;
  };
  const mlir::WalkResult walk = module.walk([&](mlir::Operation *op) {
    if (op->hasTrait<compiler::NeedsImage>())
      meet(nn::shapeOf(op->getResult(0))[1], nn::shapeOf(op->getResult(0))[2]);
    // A video's last layer may compute patches, which only reshapes then spread out.
    if (llvm::isa<mlir::func::ReturnOp>(op))
      for (const Shape &output : llvm::map_range(op->getOperands(), nn::shapeOf))
        if (output.size() == nn::kVideoRank)
          meet(output[3], output[4]);
    return llvm::isa<nn::UnsupportedOp>(op) ? mlir::WalkResult::interrupt()
                                            : mlir::WalkResult::advance();
  });
  return walk.wasInterrupted() ? std::nullopt : enlargement;
}

using KnownShapes = std::vector<std::optional<Shape>>;

KnownShapes matchToInputs(const OnnxModel &model, const std::vector<InputShape> &given) {
  KnownShapes shapes(model.inputs.size());
  const auto names =
      llvm::map_to_vector(model.inputs, [](const OnnxInput &input) { return input.name; });
  const size_t draws = llvm::count_if(
      model.nodes, [](const OnnxNode &node) { return node.type.starts_with("RandomNormal"); });
  for (const auto [position, entry] : llvm::enumerate(given)) {
    const size_t index = entry.name ? llvm::find(names, *entry.name) - names.begin() : position;
    if (index >= names.size() && entry.name)
      throw Error("the model has no input '{}'; it has '{}'", *entry.name,
                  fmt::join(names, "', '"));
    // Noise follows the file's own inputs, and has the shape that the model gives it.
    if (index >= names.size() && index < names.size() + draws)
      continue;
    if (index >= names.size())
      throw Error("the model has {} input(s), but there are {} shapes", names.size(), given.size());
    if (std::exchange(shapes[index], entry.shape))
      throw Error("the input '{}' is given two shapes", names[index]);
  }
  return shapes;
}

/// The extent of the axes of this name in the inputs that are known, or kDynamic.
int64_t extentNamed(const OnnxModel &model, const KnownShapes &known, const std::string &name) {
  for (const auto [input, shape] : llvm::zip(model.inputs, known))
    if (shape && !name.empty())
      for (const auto [axisName, extent] : llvm::zip(input.axisNames, *shape))
        if (axisName == name)
          return extent;
  return kDynamic;
}

std::vector<Shape> completeShapes(const OnnxModel &model, const KnownShapes &known) {
  std::vector<Shape> shapes;
  for (const auto [input, given] : llvm::zip(model.inputs, known)) {
    Shape &shape = shapes.emplace_back(given.value_or(input.shape.value_or(Shape{kDynamic})));
    if (given)
      continue;
    for (auto [extent, name] : llvm::zip(shape, input.axisNames))
      if (extent == kDynamic)
        extent = extentNamed(model, known, name);
    if (llvm::is_contained(shape, kDynamic))
      throw Error("the model's input '{}' has the dynamic shape {}; give --input-shape{}",
                  input.name, describeShape(shape), known.size() > 1 ? " NAME=SHAPE" : "");
  }
  return shapes;
}

} // namespace

mlir::OwningOpRef<mlir::ModuleOp>
importWithShapes(const OnnxModel &model, const ShapeRequest &request, mlir::MLIRContext &context) {
  KnownShapes known = matchToInputs(model, request.inputShapes);
  const std::optional<Shape> &declared = model.inputs[0].shape;
  if (known[0] || (declared && declared->size() != 4 && declared->size() != nn::kVideoRank))
    return importModel(model, completeShapes(model, known), context);

  const auto importAt = [&](const Shape &first) {
    known[0] = first;
    return importModel(model, completeShapes(model, known), context);
  };
  const std::optional<compiler::PictureSize> size = request.pictureSize;
  const bool hasSeveralOutputs = model.outputs.size() > 1;
  const OpenShape input(model);
  if (!input.isOpen())
    return importAt(input.shape());
  if (!size)
    throw Error("the model's input '{}' has the dynamic shape {}; give --size or --input-shape",
                model.inputs[0].name, describeShape(input.shape()));

  const Shape guess = input.fixed(*size, {kUsualEnlargement, kUsualEnlargement});
  mlir::OwningOpRef<mlir::ModuleOp> module = importAt(guess);
  const std::optional<compiler::PictureSize> factor =
      findEnlargement(*module, input.sizeOf(guess), hasSeveralOutputs);
  if (!factor) {
    // An encoder shrinks its input, and may have run out of pixels.
    const Shape whole = input.fixed(*size, {1, 1});
    mlir::OwningOpRef<mlir::ModuleOp> encoder = importAt(whole);
    const auto growth = findEnlargement(*encoder, input.sizeOf(whole), hasSeveralOutputs);
    return growth && growth->width == 1 && growth->height == 1 ? std::move(encoder)
                                                               : std::move(module);
  }
  if (size->width % factor->width != 0 || size->height % factor->height != 0)
    throw Error("this model makes {}x{} pixels of each latent pixel, so it cannot make {}x{}; "
                "try {}x{}",
                factor->width, factor->height, size->width, size->height,
                roundUp(size->width, factor->width), roundUp(size->height, factor->height));
  const Shape shape = input.fixed(*size, *factor);
  return shape == guess ? std::move(module) : importAt(shape);
}

} // namespace npuvae::importer
