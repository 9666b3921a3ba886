#include "compiler/dialect/nn/nn.h"

#include "compiler/support/blob_name.h"
#include "compiler/support/conv_attributes.h"
#include "compiler/support/diagnostics.h"
#include "compiler/support/stored_bytes.h"
#include "support/error.h"

#include <fmt/ranges.h>
#include <mlir/Dialect/Traits.h>
#include <mlir/Dialect/Utils/IndexingUtils.h>
#include <mlir/IR/AsmState.h>
#include <mlir/IR/DialectResourceBlobManager.h>

namespace npuvae::nn {
namespace {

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

/// For operands (input, weights [out, in / groups, ...], bias). `shape` has the result's pixels.
llvm::LogicalResult verifyProjection(mlir::Operation *op, Shape shape, int64_t groups) {
  const int64_t channels = shapeOf(op->getOperand(0)).back();
  const Shape weights = shapeOf(op->getOperand(1)), bias = shapeOf(op->getOperand(2));
  if (weights[1] * groups != channels)
    return reject(op, "the weights take {} channels, but the input has {}", weights[1] * groups,
                  channels);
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

/// Each pair is an axis of the first operand, and the runs that are picked from it.
llvm::LogicalResult
verifyGather(mlir::Operation *op,
             std::initializer_list<std::pair<uint64_t, llvm::ArrayRef<int64_t>>> axes) {
  Shape shape = shapeOf(op->getOperand(0));
  for (const auto &[axis, numbers] : axes) {
    if (axis >= shape.size())
      return reject(op, "shape {} has no axis {}", shape, axis);
    try {
      const auto picked = ops::IndexRuns::fromNumbers(numbers);
      picked.requireWithin(shape[axis]);
      shape[axis] = picked.size();
    } catch (const Error &violation) {
      return op->emitError(violation.what());
    }
  }
  return verifyResultShape(op, shape);
}

} // namespace

void NnDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/nn/nn.op-defs.inc"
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

ops::ConvGeometry geometryOf(ConvOp conv) {
  return ops::ConvGeometry::of(
      compiler::convParamsOf(conv),
      compiler::permuted(shapeOf(conv.getWeights()), compiler::kToChannelsLast));
}

ConvOp createConv(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                  mlir::Value weights, mlir::Value bias, const ops::ConvGeometry &geometry) {
  const mlir::Type type = tensorType(builder.getContext(), geometry.resultShape(shapeOf(input)));
  return ConvOp::create(builder, location, mlir::TypeRange(type),
                        mlir::ValueRange{input, weights, bias},
                        compiler::convAttributes(geometry.params(), builder));
}

GatherOp createGather(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                      int64_t axis, const ops::IndexRuns &picked) {
  Shape shape = shapeOf(input);
  shape[axis] = picked.size();
  return GatherOp::create(builder, location, tensorType(builder.getContext(), shape), input, axis,
                          picked.numbers());
}

GatherPixelsOp createGatherPixels(mlir::OpBuilder &builder, mlir::Location location,
                                  mlir::Value image, const ops::IndexRuns &rows,
                                  const ops::IndexRuns &columns) {
  const Shape from = shapeOf(image);
  const mlir::Type type =
      tensorType(builder.getContext(), {from[0], rows.size(), columns.size(), from[3]});
  return GatherPixelsOp::create(builder, location, type, image, rows.numbers(), columns.numbers());
}

mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location location, mlir::Value input,
                          const Shape &shape) {
  if (shapeOf(input) == shape)
    return input;
  return ReshapeOp::create(builder, location, tensorType(builder.getContext(), shape), input);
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
      type, compiler::newBlobName("weights"),
      mlir::UnmanagedAsmResourceBlob::allocateInferAlign(elements, keepAlive)));
}

bool isConstant(mlir::Value value) {
  return llvm::isa_and_present<ConstantOp>(value.getDefiningOp());
}

Floats constantValue(mlir::Value value) {
  const mlir::ElementsAttr elements = value.getDefiningOp<ConstantOp>().getValue();
  if (auto splat = llvm::dyn_cast<mlir::SplatElementsAttr>(elements))
    return Floats::filled(shapeOf(value), splat.getSplatValue<float>());
  const llvm::ArrayRef<char> bytes = compiler::storedBytes(elements);
  const std::shared_ptr<const float> noOwner;
  return {shapeOf(value),
          std::shared_ptr<const float>(noOwner, reinterpret_cast<const float *>(bytes.data()))};
}

std::optional<float> numberIn(mlir::Value value) {
  if (!isConstant(value) || !constantValue(value).isFilled())
    return std::nullopt;
  return constantValue(value).front();
}

void emitRefusal(UnsupportedOp op) {
  if (op.getNodeTypeAttr())
    compiler::emitRefusalOfOp(op.getLoc(), op.getNodeTypeAttr(), op.getReason());
  else if (!op.getReason().empty())
    mlir::emitError(op.getLoc(), op.getReason());
}

llvm::LogicalResult reportUnsupported(mlir::Operation *root) {
  bool found = false;
  root->walk([&](UnsupportedOp op) {
    emitRefusal(op);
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

llvm::LogicalResult PointwiseOp::verify() {
  return compiler::verifyPointwise(*this, getKind(), getParametersAttr());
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

llvm::LogicalResult GatherOp::verify() {
  return verifyGather(*this, {{getAxis(), getRuns()}});
}

llvm::LogicalResult GatherPixelsOp::verify() {
  return verifyGather(*this, {{1, getRows()}, {2, getColumns()}});
}

llvm::LogicalResult ConcatOp::verify() {
  Shape joined = shapeOf(getResult());
  const uint64_t axis = getAxis();
  if (axis >= joined.size() || getParts().empty())
    return reject(*this, "it needs parts, and an axis that shape {} has", joined);
  int64_t total = 0;
  for (const mlir::Value part : getParts()) {
    const Shape shape = shapeOf(part);
    if (shape.size() == joined.size())
      total += joined[axis] = shape[axis];
    if (shape != joined)
      return reject(*this, "shape {} is no part of {} on axis {}", shape, shapeOf(getResult()),
                    axis);
  }
  joined[axis] = total;
  return verifyResultShape(*this, joined);
}

llvm::LogicalResult ArgMinOp::verify() {
  const Shape shape = shapeOf(getInput());
  return shape.empty() ? reject(*this, "the input has no axis")
                       : verifyResultShape(*this, llvm::ArrayRef(shape).drop_back().vec());
}

llvm::LogicalResult LookUpOp::verify() {
  Shape shape = shapeOf(getIndices());
  shape.push_back(shapeOf(getTable()).back());
  return verifyResultShape(*this, shape);
}

llvm::LogicalResult PadOp::verify() {
  const Shape from = shapeOf(getInput()), to = shapeOf(getResult()), before = getBefore().vec();
  bool fits = from.size() == to.size() && from.size() == before.size();
  for (size_t axis = 0; fits && axis < from.size(); ++axis)
    fits = before[axis] >= 0 && before[axis] <= to[axis] - from[axis];
  return fits ? llvm::success()
              : reject(*this, "shape {} has no room for {} at {}", to, from, before);
}

Shape averagedAxesLast(const Shape &input, const Shape &means) {
  Shape axes;
  for (const bool isAveraged : {false, true})
    for (int64_t axis = 0; axis < std::ssize(input); ++axis)
      if ((input[axis] != means[axis]) == isAveraged)
        axes.push_back(axis);
  return axes;
}

llvm::LogicalResult MeanOp::verify() {
  Shape shape = shapeOf(getInput());
  for (auto [extent, kept] : llvm::zip(shape, getType().getShape()))
    extent = kept == 1 ? 1 : extent;
  return verifyResultShape(*this, shape);
}

llvm::LogicalResult ConvOp::verify() {
  try {
    const ops::ConvGeometry geometry = geometryOf(*this);
    return verifyProjection(*this, geometry.resultShape(shapeOf(getInput())), geometry.groups);
  } catch (const Error &violation) {
    return emitError(violation.what());
  }
}

llvm::LogicalResult DepthToSpaceOp::verify() {
  const Shape from = shapeOf(getInput()), to = shapeOf(getResult());
  const int64_t height = getBlockHeight(), width = getBlockWidth();
  if (height <= 0 || width <= 0 || from[3] % height != 0 || from[3] / height % width != 0)
    return reject(*this, "{} channels do not divide among {}x{} pixels", from[3], height, width);
  return verifyResultShape(*this, {from[0], std::min(to[1], from[1] * height),
                                   std::min(to[2], from[2] * width), from[3] / height / width});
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

llvm::LogicalResult LinearAttentionOp::verify() {
  const int64_t channels = shapeOf(getQueries()).back(), heads = params().heads;
  if (heads <= 0 || channels % heads != 0)
    return reject(*this, "{} channels do not divide among {} heads", channels, heads);
  return llvm::success();
}

llvm::LogicalResult LinearOp::verify() {
  return verifyProjection(*this, shapeOf(getInput()), 1);
}

} // namespace npuvae::nn

#include "compiler/dialect/nn/nn.dialect-defs.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/nn/nn.op-defs.inc"
