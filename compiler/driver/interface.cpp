#include "compiler/driver/interface.h"

#include "compiler/dialect/nn/ports.h"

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

meta::Port portOf(mlir::Type type, const mlir::NamedAttrList &attributes, std::string_view role,
                  unsigned index) {
  const auto name = llvm::dyn_cast_if_present<mlir::StringAttr>(attributes.get(nn::kPortName));
  meta::Port port =
      meta::Port::of(name ? asPortName(name) : fmt::format("{}{}", role, index),
                     llvm::cast<mlir::RankedTensorType>(type).getShape().vec(),
                     attributes.get(nn::kChannelsFirstPort) ? meta::Layout::ChannelsFirst
                                                            : meta::Layout::ChannelsLast);
  if (attributes.get(nn::kPortShape)) {
    const auto numbers = [&](llvm::StringRef key) {
      return llvm::cast<mlir::DenseI64ArrayAttr>(attributes.get(key)).asArrayRef();
    };
    View::Digits digits;
    for (const auto [extent, stride] :
         llvm::zip_equal(numbers(nn::kPortExtents), numbers(nn::kPortStrides)))
      digits.push_back({extent, stride});
    port.shape = numbers(nn::kPortShape).vec();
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

} // namespace

meta::ModelInterface interfaceOf(mlir::func::FuncOp function) {
  meta::ModelInterface interface;
  for (const auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    interface.inputs.push_back(portOf(type, function.getArgAttrDict(index), "input", index));
  for (const auto [index, type] : llvm::enumerate(function.getResultTypes()))
    interface.outputs.push_back(portOf(type, function.getResultAttrDict(index), "output", index));
  interface.validate();
  return interface;
}

} // namespace npuvae::compiler
