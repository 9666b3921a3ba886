// Ops that pad an image or shuffle its pixels.
#include "compiler/import/onnx/node.h"

#include <fmt/ranges.h>

#include <utility>

namespace npuvae::importer {
namespace {

using compiler::kToChannelsFirst;
using compiler::kToChannelsLast;

Tensor imageInput(Node &node, size_t index) {
  Tensor input = node.input(index);
  if (rankOf(input) != 4)
    throw Error("only 2D images are supported, but input {} has shape {}", index, shapeOf(input));
  return input;
}

bool hasChannelMajorBlocks(Node &node) {
  const std::string mode = node.text("mode", "DCR");
  if (mode != "DCR" && mode != "CRD")
    throw Error("mode must be 'DCR' or 'CRD', but is '{}'", mode);
  return mode == "CRD";
}

void importDepthToSpace(Node &node) {
  const auto side = node.attribute<int64_t>("blocksize");
  const bool isChannelMajor = hasChannelMajorBlocks(node);
  const Tensor image = node.transpose(imageInput(node, 0), kToChannelsLast);
  const Shape from = shapeOf(image);
  if (side <= 0 || from[3] % side != 0 || from[3] / side % side != 0)
    throw Error("{0} channels do not divide among {1}x{1} pixels", from[3], side);
  const Shape to = {from[0], from[1] * side, from[2] * side, from[3] / side / side};
  node.setOutput(node.transpose(
      node.create<nn::DepthToSpaceOp>(to, node.value(image), side, side, isChannelMajor),
      kToChannelsFirst));
}

void importSpaceToDepth(Node &node) {
  const auto side = node.attribute<int64_t>("blocksize");
  const bool isChannelMajor = hasChannelMajorBlocks(node);
  node.setOutput(node.unshufflePixels(imageInput(node, 0), side, isChannelMajor));
}

/// The index that a mode other than "constant" takes for a place outside the axis.
int64_t foldInto(int64_t extent, int64_t place, const std::string &mode) {
  if (mode == "edge" || extent == 1)
    return std::clamp<int64_t>(place, 0, extent - 1);
  const int64_t period = mode == "wrap" ? extent : 2 * (extent - 1);
  const int64_t phase = (place % period + period) % period;
  return phase < extent ? phase : period - phase;
}

Tensor padWith(Node &node, float filling, const Tensor &tensor, int64_t axis, int64_t before,
               int64_t after) {
  const auto border = [&](int64_t count) {
    Shape shape = shapeOf(tensor);
    shape[axis] = count;
    checkExtents(shape);
    return Floats::filled(shape, filling);
  };
  std::vector<Tensor> parts = {tensor};
  if (before > 0)
    parts.insert(parts.begin(), border(before));
  if (after > 0)
    parts.emplace_back(border(after));
  return node.concat(parts, axis);
}

void importPad(Node &node) {
  const std::string mode = node.text("mode", "constant");
  if (mode != "constant" && mode != "edge" && mode != "reflect" && mode != "wrap")
    throw Error("mode must be 'constant', 'edge', 'reflect' or 'wrap', but is '{}'", mode);
  const float filling = mode == "constant" && node.hasInput(2) ? node.scalarInput(2) : 0;
  node.dismissInput(2);
  Tensor tensor = node.input(0);
  const Shape pads = node.integersInput(1).toVector();
  const int64_t rank = rankOf(tensor);
  const Shape axes = node.hasInput(3) ? node.listInput(3) : compiler::allAxes(rank);
  if (pads.size() != 2 * resolveAxes(axes, rank).size() ||
      !llvm::all_of(pads, [](int64_t pad) { return std::in_range<int32_t>(pad); }))
    throw Error("pads must be two counts for each of {} axes, but are {}", axes.size(), pads);

  Shape shape = shapeOf(tensor), zerosBefore(rank);
  for (const auto [index, given] : llvm::enumerate(axes)) {
    const int64_t axis = resolveAxis(given, rank);
    const int64_t first = pads[index], last = pads[axes.size() + index];
    const int64_t before = std::max<int64_t>(first, 0);
    // A negative count crops.
    const int64_t kept = shape[axis] + std::min<int64_t>(first, 0) + std::min<int64_t>(last, 0);
    if (kept <= 0)
      throw Error("pads {} leave nothing of shape {}", pads, shapeOf(node.input(0)));
    if (kept != shape[axis])
      tensor = node.slice(tensor, axis, before - first, kept);
    shape[axis] += first + last;
    zerosBefore[axis] = before;
    if (mode != "constant" && shape[axis] != kept)
      tensor = node.resample(tensor, axis, shape[axis],
                             [&](int64_t place) { return foldInto(kept, place - before, mode); });
    if (filling != 0 && shape[axis] != kept)
      tensor = padWith(node, filling, tensor, axis, before, shape[axis] - kept - before);
  }
  if (shape != shapeOf(tensor))
    tensor = node.create<nn::PadOp>(shape, node.value(tensor), llvm::ArrayRef(zerosBefore));
  else if (llvm::all_of(pads, [](int64_t pad) { return pad == 0; }))
    tensor = node.reshape(tensor, shape);
  node.setOutput(tensor);
}

} // namespace

void addImageImporters(NodeImporters &importers) {
  importers["DepthToSpace"] = importDepthToSpace;
  importers["Pad"] = importPad;
  importers["SpaceToDepth"] = importSpaceToDepth;
}

} // namespace npuvae::importer
