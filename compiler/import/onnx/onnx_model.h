// An ONNX file as plain data, which keeps protobuf out of the rest of the importer.
#pragma once

#include "compiler/support/array.h"

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

namespace npuvae::importer {

using compiler::Floats;
using compiler::Integers;

/// Data of a kind that the importer has no use for. It is an error only if a node reads it.
struct Unreadable {
  std::string reason;
};

/// Integers of up to 16 bits. Their arithmetic would wrap around, so only quantisation reads them.
struct Quantized {
  Floats values;
  int64_t dataType;
};

/// Every floating-point type is read as fp32, and booleans as integers.
using StoredTensor = std::variant<Unreadable, Floats, Integers, Quantized>;

using OnnxAttribute =
    std::variant<StoredTensor, int64_t, float, std::string, Shape, std::vector<float>>;

struct OnnxNode {
  /// The node's own name, or else that of its first output.
  std::string name;
  /// "Conv", or with a domain other than ONNX's own, "com.microsoft.NhwcConv".
  std::string type;
  /// An empty name is an optional input or output that was left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, OnnxAttribute> attributes;

  /// Null unless it has this attribute, with this type.
  template <typename T>
  const T *attributeIf(const std::string &key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
};

struct OnnxInput {
  std::string name;
  /// Empty if the file does not even give the rank.
  std::optional<Shape> shape;
  /// What the file calls each dynamic axis, if anything.
  std::vector<std::string> axisNames;
  /// Otherwise it holds floating-point numbers.
  bool isUint8 = false;
};

struct OnnxModel {
  static constexpr int64_t kDynamic = -1;

  int64_t opset;
  std::vector<OnnxInput> inputs;
  std::vector<std::string> outputs;
  /// The nodes that the outputs depend on, in an order in which they can run.
  std::vector<OnnxNode> nodes;
  std::map<std::string, StoredTensor> initializers;
};

/// Reads a model along with its external data.
OnnxModel readOnnxModel(const std::filesystem::path &path);

/// The same from memory, where there is no external data. `name` stands for it in an error.
OnnxModel parseOnnxModel(const std::string &name, std::span<const std::byte> bytes);

/// Where the model's initializers keep their external data, relative to its folder.
std::set<std::string> externalFilesOf(const std::filesystem::path &path);

/// ONNX's number for that element type, which only inputs and outputs may have.
constexpr int64_t kUint8DataType = 2;

enum class ElementKind : uint8_t { Float, Integer, Boolean };

/// What becomes of ONNX's element type with this number. Throws for the types that are not read.
ElementKind elementKind(int64_t dataType);
[[noreturn]] void refuseElementType(int64_t dataType);

/// The least and the greatest value of a type that Quantized holds, or nothing for another type.
std::optional<std::pair<float, float>> quantizedRange(int64_t dataType);

/// Throws if an extent is negative, or the elements too many to count safely.
void checkExtents(const Shape &shape);

/// The same, and throws unless a constant of this shape may be held element by element.
void checkHoldable(const Shape &shape);

} // namespace npuvae::importer
