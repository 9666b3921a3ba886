#include "compiler/import/onnx/picture_size.h"

#include "compiler/dialect/nn/nn.h"
#include "support/error.h"
#include "support/integer_math.h"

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
  if (!weights || weights->shape().size() != 4)
    return kDynamic;
  if (conv->type == "ConvTranspose")
    return weights->shape()[0];
  const auto group = conv->attributes.find("group");
  const auto *groups =
      group == conv->attributes.end() ? nullptr : std::get_if<int64_t>(&group->second);
  return weights->shape()[conv->type.ends_with("NhwcConv") ? 3 : 1] *
         (groups ? std::clamp<int64_t>(*groups, 1, weights->shape()[0] + 1) : 1);
}

/// The input with its batch and channels fixed, and its height and width perhaps still open.
class OpenShape {
public:
  explicit OpenShape(const OnnxModel &model)
      : shape_(model.inputShape.value_or(Shape(4, kDynamic))) {
    if (shape_.size() != 4)
      throw Error("the model's input '{}' must have three or four axes, but has shape {}",
                  model.inputName, describeShape(shape_));
    const int64_t channels = latentChannels(model);
    const bool channelsLast = shape_[1] == kDynamic && shape_[3] != kDynamic &&
                              (channels == kDynamic || channels == shape_[3]);
    heightAxis_ = channelsLast ? 1 : 2;
    if (shape_[0] == kDynamic)
      shape_[0] = 1;
    if (!channelsLast && shape_[1] == kDynamic)
      shape_[1] = channels;
    if (!channelsLast && shape_[1] == kDynamic)
      throw Error("cannot tell how many channels the model's input '{}' has; give --input-shape",
                  model.inputName);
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

/// How much larger than the latent the last image in the function is. Nothing if nodes were
/// refused, since the function may then stop short of the picture.
std::optional<compiler::PictureSize> findEnlargement(mlir::ModuleOp module,
                                                     compiler::PictureSize latent) {
  std::optional<compiler::PictureSize> enlargement = {{1, 1}};
  const mlir::WalkResult walk = module.walk([&](mlir::Operation *op) {
    if (llvm::isa<nn::ConvOp, nn::UpsampleOp, nn::DepthToSpaceOp>(op)) {
      const Shape image = nn::shapeOf(op->getResult(0));
      enlargement = {ceilDiv(image[2], latent.width), ceilDiv(image[1], latent.height)};
    }
    return llvm::isa<nn::UnsupportedOp>(op) ? mlir::WalkResult::interrupt()
                                            : mlir::WalkResult::advance();
  });
  return walk.wasInterrupted() ? std::nullopt : enlargement;
}

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> importForPicture(const OnnxModel &model,
                                                   std::optional<compiler::PictureSize> size,
                                                   mlir::MLIRContext &context) {
  if (const auto &shape = model.inputShape; shape && shape->size() == 3) {
    if (llvm::is_contained(*shape, kDynamic))
      throw Error("the model's input '{}' has the dynamic shape {}; give --input-shape",
                  model.inputName, describeShape(*shape));
    return importModel(model, *shape, context);
  }
  const OpenShape input(model);
  if (!input.isOpen())
    return importModel(model, input.shape(), context);
  if (!size)
    throw Error("the model's input '{}' has the dynamic shape {}; give --size or --input-shape",
                model.inputName, describeShape(input.shape()));

  const Shape guess = input.fixed(*size, {kUsualEnlargement, kUsualEnlargement});
  mlir::OwningOpRef<mlir::ModuleOp> module = importModel(model, guess, context);
  const std::optional<compiler::PictureSize> factor = findEnlargement(*module, input.sizeOf(guess));
  if (!factor) {
    // An encoder shrinks its input, and may have run out of pixels.
    const Shape whole = input.fixed(*size, {1, 1});
    mlir::OwningOpRef<mlir::ModuleOp> encoder = importModel(model, whole, context);
    const auto growth = findEnlargement(*encoder, input.sizeOf(whole));
    return growth && growth->width == 1 && growth->height == 1 ? std::move(encoder)
                                                               : std::move(module);
  }
  if (size->width % factor->width != 0 || size->height % factor->height != 0)
    throw Error("this model makes {}x{} pixels of each latent pixel, so it cannot make {}x{}; "
                "try {}x{}",
                factor->width, factor->height, size->width, size->height,
                roundUp(size->width, factor->width), roundUp(size->height, factor->height));
  const Shape shape = input.fixed(*size, *factor);
  return shape == guess ? std::move(module) : importModel(model, shape, context);
}

} // namespace npuvae::importer
