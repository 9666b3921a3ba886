#include "compiler/nn/nn.h"

#include <fmt/ranges.h>
#include <mlir/Dialect/Traits.h>
#include <mlir/Dialect/Utils/IndexingUtils.h>
#include <mlir/IR/AsmState.h>
#include <mlir/IR/DialectResourceBlobManager.h>

namespace npuvae::nn {
namespace {

using compiler::elementCount;

/// Larger constants become resources, which MLIR neither hashes nor copies.
constexpr int64_t kMaxInlineElements = 64;

/// The importer passes these messages on to the user, so they do not name the op.
template <typename... Args>
llvm::LogicalResult reject(mlir::Operation *op, fmt::format_string<Args...> rule, Args &&...args) {
  return op->emitError(fmt::format(rule, std::forward<Args>(args)...));
}

llvm::LogicalResult verifyResultShape(mlir::Operation *op, const Shape &computed) {
  const Shape declared = shapeOf(op->getResult(0));
  if (computed != declared)
    return reject(op, "the op computes shape {}, but its result is {}", computed, declared);
  return llvm::success();
}

llvm::LogicalResult verifyBroadcast(mlir::Operation *op) {
  const Shape left = shapeOf(op->getOperand(0)), right = shapeOf(op->getOperand(1));
  const std::optional<Shape> shape = broadcastShape(left, right);
  return shape ? verifyResultShape(op, *shape)
               : reject(op, "shapes {} and {} do not broadcast", left, right);
}

/// For operands (input, weights [out, in, ...], bias).
llvm::LogicalResult verifyProjection(mlir::Operation *op) {
  Shape shape = shapeOf(op->getOperand(0));
  const Shape weights = shapeOf(op->getOperand(1)), bias = shapeOf(op->getOperand(2));
  if (weights[1] != shape.back())
    return reject(op, "the weights take {} channels, but the input has {}", weights[1],
                  shape.back());
  if (bias[0] != weights[0])
    return reject(op, "the weights give {} channels, but the bias has {}", weights[0], bias[0]);
  shape.back() = weights[0];
  return verifyResultShape(op, shape);
}

/// For operands (input, scale, shift).
llvm::LogicalResult verifyPerChannel(mlir::Operation *op) {
  const int64_t channels = shapeOf(op->getOperand(0)).back();
  const int64_t given = shapeOf(op->getOperand(1)).back();
  if (channels != given)
    return reject(op, "the input has {} channels, but the scale has {}", channels, given);
  return llvm::success();
}

} // namespace

void NnDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/nn/nn.op-defs.inc"
      >();
}

Shape shapeOf(mlir::Value value) {
  return llvm::cast<mlir::RankedTensorType>(value.getType()).getShape().vec();
}

mlir::RankedTensorType tensorType(mlir::MLIRContext *context, llvm::ArrayRef<int64_t> shape) {
  return mlir::RankedTensorType::get(shape, mlir::Float32Type::get(context));
}

std::optional<Shape> broadcastShape(llvm::ArrayRef<int64_t> left, llvm::ArrayRef<int64_t> right) {
  llvm::SmallVector<int64_t> shape;
  if (!mlir::OpTrait::util::getBroadcastedShape(left, right, shape))
    return std::nullopt;
  return Shape(shape.begin(), shape.end());
}

std::optional<Shape> matMulShape(llvm::ArrayRef<int64_t> left, llvm::ArrayRef<int64_t> right) {
  if (left.size() < 2 || right.size() < 2 || left.back() != right.drop_back().back())
    return std::nullopt;
  std::optional<Shape> shape = broadcastShape(left.drop_back(2), right.drop_back(2));
  if (shape)
    shape->insert(shape->end(), {left.drop_back().back(), right.back()});
  return shape;
}

mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location location,
                           const Floats &values) {
  const mlir::RankedTensorType type = tensorType(builder.getContext(), values.shape());
  const auto create = [&](mlir::ElementsAttr elements) -> mlir::Value {
    return ConstantOp::create(builder, location, type, elements);
  };
  const Floats stored = values.isFilled() ? values : values.rowMajor();
  if (stored.size() > 0 && isAll(stored, stored.front()))
    return create(mlir::DenseElementsAttr::get(type, stored.front()));
  const llvm::ArrayRef<float> elements(stored.data(), stored.isFilled() ? 1 : stored.size());
  if (std::ssize(elements) <= kMaxInlineElements)
    return create(mlir::DenseElementsAttr::get(type, elements));
  const auto keepAlive = [stored](void *, size_t, size_t) {};
  return create(mlir::DenseResourceElementsAttr::get(
      type, "weights", mlir::UnmanagedAsmResourceBlob::allocateInferAlign(elements, keepAlive)));
}

bool isConstant(mlir::Value value) {
  return llvm::isa_and_present<ConstantOp>(value.getDefiningOp());
}

Floats constantValue(mlir::Value value) {
  const mlir::ElementsAttr elements = value.getDefiningOp<ConstantOp>().getValue();
  if (auto splat = llvm::dyn_cast<mlir::SplatElementsAttr>(elements))
    return Floats::filled(shapeOf(value), splat.getSplatValue<float>());
  auto resource = llvm::dyn_cast<mlir::DenseResourceElementsAttr>(elements);
  const llvm::ArrayRef<char> bytes =
      resource ? resource.getData() : llvm::cast<mlir::DenseElementsAttr>(elements).getRawData();
  const std::shared_ptr<const float> noOwner;
  return {shapeOf(value),
          std::shared_ptr<const float>(noOwner, reinterpret_cast<const float *>(bytes.data()))};
}

llvm::LogicalResult reportUnsupported(mlir::Operation *root) {
  bool found = false;
  root->walk([&](UnsupportedOp op) {
    mlir::emitError(op.getLoc(), op.getReason());
    found = true;
  });
  return llvm::failure(found);
}

llvm::LogicalResult ConstantOp::verify() {
  auto resource = llvm::dyn_cast<mlir::DenseResourceElementsAttr>(getValue());
  const bool hasElements = resource ? resource.getData().size() == sizeof(float) * resource.size()
                                    : llvm::isa<mlir::DenseElementsAttr>(getValue());
  return hasElements ? llvm::success() : reject(*this, "the constant's elements are missing");
}

llvm::LogicalResult ReshapeOp::verify() {
  const Shape from = shapeOf(getInput()), to = shapeOf(getResult());
  if (elementCount(from) != elementCount(to))
    return reject(*this, "shape {} cannot be reshaped to {}", from, to);
  return llvm::success();
}

llvm::LogicalResult TransposeOp::verify() {
  const Shape shape = shapeOf(getInput());
  if (getPermutation().size() != shape.size() || !mlir::isPermutationVector(getPermutation()))
    return reject(*this, "{} is no permutation of {} axes", getPermutation().vec(), shape.size());
  return verifyResultShape(*this, compiler::permuted(shape, getPermutation()));
}

llvm::LogicalResult SliceOp::verify() {
  Shape shape = shapeOf(getInput());
  const Shape result = shapeOf(getResult());
  const uint64_t axis = getAxis();
  if (axis >= std::min(shape.size(), result.size()) || getStart() > shape[axis] ||
      result[axis] > shape[axis] - getStart())
    return reject(*this, "shape {} has no slice {} from {} on axis {}", shape, result, getStart(),
                  axis);
  shape[axis] = result[axis];
  return verifyResultShape(*this, shape);
}

llvm::LogicalResult MeanOp::verify() {
  Shape shape = shapeOf(getInput());
  std::fill(std::ranges::mismatch(shape, shapeOf(getResult())).in1, shape.end(), 1);
  return verifyResultShape(*this, shape);
}

llvm::LogicalResult ConvOp::verify() {
  const Shape weights = shapeOf(getWeights());
  if (weights[2] != weights[3] || (weights[2] != 1 && weights[2] != 3))
    return reject(*this, "the kernel must be 1x1 or 3x3, but is {}x{}", weights[2], weights[3]);
  return verifyProjection(*this);
}

llvm::LogicalResult UpsampleOp::verify() {
  const Shape from = shapeOf(getInput()), to = shapeOf(getResult());
  if (from[0] != to[0] || from[3] != to[3] || elementCount(from) == 0 || to[1] % from[1] != 0 ||
      to[2] % from[2] != 0)
    return reject(*this, "repeating the pixels of {} does not give {}", from, to);
  return llvm::success();
}

llvm::LogicalResult MatMulOp::verify() {
  const Shape left = shapeOf(getLhs());
  Shape right = shapeOf(getRhs());
  if (getTransposeRhs() && right.size() >= 2)
    std::swap(right.rbegin()[0], right.rbegin()[1]);
  const std::optional<Shape> shape = matMulShape(left, right);
  return shape ? verifyResultShape(*this, *shape)
               : reject(*this, "shapes {} and {} have no matrix product", left, right);
}

llvm::LogicalResult AffineOp::verify() {
  return verifyPerChannel(*this);
}

llvm::LogicalResult GroupNormOp::verify() {
  const int64_t channels = shapeOf(getInput()).back(), groups = getGroupsAttr().getInt();
  if (groups <= 0 || channels % groups != 0)
    return reject(*this, "{} channels do not divide into {} groups", channels, groups);
  return verifyPerChannel(*this);
}

llvm::LogicalResult LinearOp::verify() {
  return verifyProjection(*this);
}

} // namespace npuvae::nn

#include "compiler/nn/nn.dialect-defs.inc"

#define GET_OP_CLASSES
#include "compiler/nn/nn.op-defs.inc"
