#include "compiler/driver/interface.h"

#include "compiler/dialect/nn/ports.h"
#include "support/error.h"

#include <fmt/format.h>
#include <llvm/Support/JSON.h>

namespace npuvae::compiler {
namespace {

/// A name must pass through JSON and C strings.
std::string asPortName(llvm::StringRef name) {
  std::string text = llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
  std::ranges::replace(text, '\0', '?');
  return text;
}

llvm::ArrayRef<int64_t> numbersAt(const mlir::NamedAttrList &attributes, llvm::StringRef key) {
  return llvm::cast<mlir::DenseI64ArrayAttr>(attributes.get(key)).asArrayRef();
}

meta::Port portOf(mlir::Type type, const mlir::NamedAttrList &attributes, std::string_view role,
                  unsigned index) {
  const auto name = llvm::dyn_cast_if_present<mlir::StringAttr>(attributes.get(nn::kPortName));
  meta::Port port =
      meta::Port::of(name ? asPortName(name) : fmt::format("{}{}", role, index),
                     llvm::cast<mlir::RankedTensorType>(type).getShape().vec(),
                     attributes.get(nn::kChannelsFirstPort) ? meta::Layout::ChannelsFirst
                                                            : meta::Layout::ChannelsLast);
  if (attributes.get(nn::kPortShape)) {
    View::Digits digits;
    for (const auto [extent, stride] : llvm::zip_equal(numbersAt(attributes, nn::kPortExtents),
                                                       numbersAt(attributes, nn::kPortStrides)))
      digits.push_back({extent, stride});
    port.shape = numbersAt(attributes, nn::kPortShape).vec();
    port.layout = meta::Layout::Other;
    port.view = View(digits);
  }
  if (attributes.get(nn::kUint8Port))
    port.elementType = meta::ElementType::Uint8;
  port.rounds = attributes.get(nn::kRoundedPort) != nullptr;
  if (const auto seed =
          llvm::dyn_cast_if_present<mlir::IntegerAttr>(attributes.get(nn::kNoiseSeed)))
    port.noiseSeed = static_cast<uint32_t>(seed.getInt());
  if (const auto codebook =
          llvm::dyn_cast_if_present<mlir::DictionaryAttr>(attributes.get(nn::kCodebookPort))) {
    const auto floats = [&](llvm::StringRef key) {
      return codebook.getAs<mlir::DenseF32ArrayAttr>(key).asArrayRef().vec();
    };
    port.codebook = {floats("weights"), floats("biases"), floats("vectors")};
  }
  return port;
}

/// The port whose frames are stored as this one is.
meta::Port videoOf(meta::Port port, int64_t frames, const mlir::NamedAttrList &attributes) {
  View::Digits stacked = port.view.digits();
  stacked.insert(stacked.begin(), {frames, port.size()});
  const std::optional<View> view = View(stacked).transposed(
      numbersAt(attributes, nn::kStackedShape), numbersAt(attributes, nn::kStackedOrder));
  if (!view)
    throw Error("'{}' shuffles its frames and their pixels together", port.name);
  port.shape = numbersAt(attributes, nn::kVideoShape).vec();
  port.layout = meta::Layout::Other;
  port.view = *view;
  port.frames = frames;
  return port;
}

std::vector<meta::Port> portsOf(mlir::TypeRange types, std::string_view role,
                                llvm::function_ref<mlir::DictionaryAttr(unsigned)> attributesOf) {
  std::vector<meta::Port> ports;
  for (unsigned first = 0; first < types.size(); first += ports.back().frames) {
    const auto portAt = [&](unsigned index) {
      return portOf(types[index], attributesOf(index), role, ports.size());
    };
    const meta::Port port = portAt(first);
    const mlir::NamedAttrList attributes(attributesOf(first));
    const auto frames = llvm::cast_if_present<mlir::IntegerAttr>(attributes.get(nn::kFrameCount));
    for (int64_t frame = 1; frames && frame < frames.getInt(); ++frame)
      if (portAt(first + frame) != port)
        throw Error(
            "the frames of '{}' would be stored in different orders; make them {}s of their own",
            port.name, role);
    ports.push_back(frames ? videoOf(port, frames.getInt(), attributes) : port);
  }
  return ports;
}

} // namespace

meta::ModelInterface interfaceOf(mlir::func::FuncOp function) {
  meta::ModelInterface interface{
      portsOf(function.getArgumentTypes(), "input",
              [&](unsigned index) { return function.getArgAttrDict(index); }),
      portsOf(function.getResultTypes(), "output",
              [&](unsigned index) { return function.getResultAttrDict(index); })};
  interface.validate();
  return interface;
}

} // namespace npuvae::compiler
