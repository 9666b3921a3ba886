#include "compiler/import/onnx/onnx_model.h"

#include "compiler/import/onnx/external_data.h"
#include "compiler/import/onnx/local_functions.h"
#include "compiler/import/onnx/node_order.h"
#include "support/bf16.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"
#include "support/limits.h"
#include "support/printable.h"

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <climits>
#include <cstring>
#include <set>

namespace npuvae::importer {
namespace {

using onnx::TensorProto;

constexpr int64_t kOldestOpset = 11;
constexpr int64_t kNewestOpset = 29;

// These types are newer than some of the ONNX libraries that this builds with.
constexpr int kUint4DataType = 21, kInt4DataType = 22;

static_assert(kUint8DataType == TensorProto::UINT8);
static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

class TensorReader {
public:
  explicit TensorReader(const std::filesystem::path &model) : externalData_(model) {}

  /// Frees the tensor's raw data, so that the weights are never in memory twice.
  StoredTensor take(TensorProto &tensor) {
    try {
      if (!quantizedRange(tensor.data_type()))
        elementKind(tensor.data_type());
    } catch (const Error &unsupported) {
      return Unreadable{unsupported.what()};
    }
    StoredTensor result =
        within(fmt::format("tensor '{}'", tensor.name()), [&] { return decode(tensor); });
    std::string().swap(*tensor.mutable_raw_data());
    return result;
  }

private:
  StoredTensor decode(const TensorProto &tensor) {
    const auto toFloat = [](auto value) { return static_cast<float>(value); };
    const auto toInteger = [](auto value) { return static_cast<int64_t>(value); };
    switch (tensor.data_type()) {
    case TensorProto::FLOAT:
      return elements<float>(tensor, tensor.float_data(), toFloat);
    case TensorProto::DOUBLE:
      return elements<double>(tensor, tensor.double_data(), toFloat);
    case TensorProto::FLOAT16:
      return elements<uint16_t>(tensor, tensor.int32_data(), [](uint16_t bits) {
        return static_cast<float>(std::bit_cast<_Float16>(bits));
      });
    case TensorProto::BFLOAT16:
      return elements<uint16_t>(tensor, tensor.int32_data(),
                                [](uint16_t bits) { return Bf16{bits}.toFloat(); });
    case TensorProto::INT64:
      return elements<int64_t>(tensor, tensor.int64_data(), toInteger);
    case TensorProto::INT32:
      return elements<int32_t>(tensor, tensor.int32_data(), toInteger);
    case TensorProto::BOOL:
      return elements<uint8_t>(tensor, tensor.int32_data(), toInteger);
    case TensorProto::UINT8:
      return quantized<uint8_t>(tensor);
    case TensorProto::INT8:
      return quantized<int8_t>(tensor);
    case TensorProto::UINT16:
      return quantized<uint16_t>(tensor);
    case TensorProto::INT16:
      return quantized<int16_t>(tensor);
    case kUint4DataType:
    case kInt4DataType:
      return nibbles(tensor);
    default:
      llvm_unreachable("take() admits no other type");
    }
  }

  template <typename Stored>
  Quantized quantized(const TensorProto &tensor) {
    return {std::get<Floats>(elements<Stored>(tensor, tensor.int32_data(),
                                              [](Stored value) -> float { return value; })),
            tensor.data_type()};
  }

  /// Each byte holds two elements, the first in its low half.
  Quantized nibbles(TensorProto tensor) {
    const Shape shape(tensor.dims().begin(), tensor.dims().end());
    checkHoldable(shape);
    tensor.clear_dims();
    tensor.add_dims((elementCount(shape) + 1) / 2);
    const Floats bytes = quantized<uint8_t>(tensor).values;
    std::vector<float> values(elementCount(shape));
    for (size_t index = 0; index < values.size(); ++index) {
      const int nibble = static_cast<int>(bytes.data()[index / 2]) >> (index % 2 * 4) & 15;
      values[index] = static_cast<float>(
          tensor.data_type() == kInt4DataType && nibble > 7 ? nibble - 16 : nibble);
    }
    return {{shape, std::move(values)}, tensor.data_type()};
  }

  /// ONNX keeps elements in a typed `field`, as raw bytes, or as raw bytes in another file.
  template <typename Stored, typename Field, typename Convert>
  StoredTensor elements(const TensorProto &tensor, const Field &field, Convert convert) {
    const Shape shape(tensor.dims().begin(), tensor.dims().end());
    checkExtents(shape);
    const int64_t count = elementCount(shape);
    llvm::StringRef raw = tensor.raw_data();
    if (tensor.data_location() == TensorProto::EXTERNAL) {
      std::map<std::string, std::string> entries;
      for (const auto &entry : tensor.external_data())
        entries[entry.key()] = entry.value();
      raw = externalData_.read(entries, count * sizeof(Stored));
    }
    const size_t bytes = raw.empty() ? field.size() * sizeof(Stored) : raw.size();
    if (bytes != count * sizeof(Stored))
      throw Error("shape {} takes {} bytes, but it has {}", shape, count * sizeof(Stored), bytes);

    std::vector<std::invoke_result_t<Convert, Stored>> values(count);
    for (int64_t index = 0; index < count; ++index) {
      Stored value;
      if (raw.empty())
        value = static_cast<Stored>(field[index]);
      else
        std::memcpy(&value, raw.data() + index * sizeof(Stored), sizeof(Stored));
      values[index] = convert(value);
    }
    return compiler::Array(shape, std::move(values));
  }

  ExternalData externalData_;
};

OnnxAttribute readAttribute(onnx::AttributeProto &attribute, TensorReader &tensors) {
  switch (attribute.type()) {
  case onnx::AttributeProto::INT:
    return attribute.i();
  case onnx::AttributeProto::FLOAT:
    return attribute.f();
  case onnx::AttributeProto::STRING:
    return attribute.s();
  case onnx::AttributeProto::INTS:
    return Shape(attribute.ints().begin(), attribute.ints().end());
  case onnx::AttributeProto::FLOATS:
    return std::vector<float>(attribute.floats().begin(), attribute.floats().end());
  case onnx::AttributeProto::TENSOR:
    return tensors.take(*attribute.mutable_t());
  default:
    return Unreadable{"graphs, lists of strings and sparse tensors are not supported"};
  }
}

bool isOnnxDomain(const std::string &domain) {
  return domain.empty() || domain == "ai.onnx";
}

OnnxNode readNode(onnx::NodeProto &proto, TensorReader &tensors) {
  // An op takes its node's name, and must be found by it in a bundle's JSON.
  OnnxNode node{
      asUtf8(proto.name().empty() ? proto.output(0) : proto.name()),
      asUtf8((isOnnxDomain(proto.domain()) ? "" : proto.domain() + ".") + proto.op_type()),
      {proto.input().begin(), proto.input().end()},
      {proto.output().begin(), proto.output().end()}};
  for (onnx::AttributeProto &attribute : *proto.mutable_attribute())
    node.attributes.emplace(attribute.name(), readAttribute(attribute, tensors));
  return node;
}

int64_t readOpset(const onnx::ModelProto &proto) {
  for (const onnx::OperatorSetIdProto &set : proto.opset_import()) {
    if (!isOnnxDomain(set.domain()))
      continue;
    if (set.version() < kOldestOpset || set.version() > kNewestOpset)
      throw Error("it uses opset {}; export it with an opset from {} to {}", set.version(),
                  kOldestOpset, kNewestOpset);
    return set.version();
  }
  throw Error("it does not say which ONNX opset it uses, so it may be cut short");
}

OnnxInput readInput(const onnx::ValueInfoProto &proto) {
  const onnx::TypeProto::Tensor &type = proto.type().tensor_type();
  OnnxInput input{.name = proto.name(), .isUint8 = type.elem_type() == kUint8DataType};
  if (!input.isUint8 && elementKind(type.elem_type()) != ElementKind::Float)
    throw Error("its input '{}' does not hold floating-point numbers or uint8", input.name);
  if (type.has_shape()) {
    input.shape.emplace();
    for (const auto &axis : type.shape().dim()) {
      input.shape->push_back(axis.dim_value() > 0 ? axis.dim_value() : OnnxModel::kDynamic);
      input.axisNames.push_back(axis.dim_param());
    }
  }
  return input;
}

void readInterface(const onnx::GraphProto &graph, OnnxModel &model) {
  // Some exporters also list the weights as inputs.
  std::set<std::string_view> weights;
  for (const TensorProto &tensor : graph.initializer())
    weights.insert(tensor.name());
  for (const onnx::ValueInfoProto &input : graph.input())
    if (!weights.contains(input.name()))
      model.inputs.push_back(readInput(input));
  for (const onnx::ValueInfoProto &output : graph.output())
    model.outputs.push_back(output.name());
  for (const auto &[role, count] : {std::pair("input", std::ssize(model.inputs)),
                                    std::pair("output", std::ssize(model.outputs))})
    if (count < 1 || count > limits::kPorts)
      throw Error("a decoder has 1 to {} {}s, but this model has {}", limits::kPorts, role, count);
}

OnnxModel readModel(onnx::ModelProto &proto, const std::filesystem::path &path) {
  OnnxModel model{readOpset(proto)};
  inlineLocalFunctions(proto);
  onnx::GraphProto &graph = *proto.mutable_graph();
  if (graph.node_size() > limits::kNodes)
    throw Error("it has {} nodes, and the limit is {}; export the decoder alone", graph.node_size(),
                limits::kNodes);
  readInterface(graph, model);

  std::map<std::string, int> producers;
  for (int index = 0; index < graph.node_size(); ++index)
    for (const std::string &output : graph.node(index).output())
      producers[output] = index;
  std::set<std::string> neededTensors;
  std::set<int> neededNodes;
  for (std::vector<std::string> pending = model.outputs; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name.empty() || !neededTensors.insert(name).second || !producers.contains(name))
      continue;
    neededNodes.insert(producers[name]);
    llvm::append_range(pending, graph.node(producers[name]).input());
  }

  TensorReader tensors(path);
  for (const int index : neededNodes) {
    OnnxNode node = readNode(*graph.mutable_node(index), tensors);
    // No Tensor holds quantised values, so they cannot be a node's output.
    const auto *stored =
        node.type == "Constant" ? node.attributeIf<StoredTensor>("value") : nullptr;
    if (stored && std::holds_alternative<Quantized>(*stored))
      model.initializers.emplace(node.outputs.front(), *stored);
    else
      model.nodes.push_back(std::move(node));
  }
  model.nodes = inRunOrder(std::move(model.nodes));
  for (TensorProto &tensor : *graph.mutable_initializer())
    if (neededTensors.contains(tensor.name()))
      model.initializers.emplace(tensor.name(), tensors.take(tensor));
  return model;
}

onnx::ModelProto parse(const std::string &name, std::string_view bytes) {
  refuseLfsPointer(name, bytes);
  refuseCheckpoint(name, bytes);
  onnx::ModelProto proto;
  if (bytes.size() > INT_MAX ||
      !proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !proto.has_graph())
    throw Error("{} is not an ONNX model, or is cut short ({} bytes); copy or export it again",
                name, bytes.size());
  return proto;
}

onnx::ModelProto parseFile(const std::filesystem::path &path) {
  if (std::filesystem::is_directory(path))
    throw Error("{} is a folder; name an ONNX file, or a bundle's meta.json", path.string());
  std::error_code reportedByMapping;
  if (file_size(path, reportedByMapping) > INT_MAX && !reportedByMapping) {
    refuseCheckpoint(path, asText(readFileRange(path, 0, 1024)));
    throw Error("{} is larger than the 2 GiB of an ONNX file; export the decoder alone",
                path.string());
  }
  return parse(path.string(), mapFile(path)->getBuffer());
}

} // namespace

ElementKind elementKind(int64_t dataType) {
  switch (dataType) {
  case TensorProto::FLOAT:
  case TensorProto::DOUBLE:
  case TensorProto::FLOAT16:
  case TensorProto::BFLOAT16:
    return ElementKind::Float;
  case TensorProto::INT64:
  case TensorProto::INT32:
    return ElementKind::Integer;
  case TensorProto::BOOL:
    return ElementKind::Boolean;
  default:
    refuseElementType(dataType);
  }
}

void refuseElementType(int64_t dataType) {
  const std::string &name = TensorProto::DataType_Name(static_cast<int>(dataType));
  throw Error("element type {} is not supported", name.empty() ? std::to_string(dataType) : name);
}

std::optional<std::pair<float, float>> quantizedRange(int64_t dataType) {
  switch (dataType) {
  case kUint4DataType:
    return {{0, 15}};
  case kInt4DataType:
    return {{-8, 7}};
  case TensorProto::UINT8:
    return {{0, 255}};
  case TensorProto::INT8:
    return {{-128, 127}};
  case TensorProto::UINT16:
    return {{0, 65535}};
  case TensorProto::INT16:
    return {{-32768, 32767}};
  default:
    return std::nullopt;
  }
}

void checkExtents(const Shape &shape) {
  if (std::ssize(shape) > limits::kRank)
    throw Error("a tensor has {} axes, and the limit is {}", shape.size(), limits::kRank);
  double count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0)
      throw Error("shape {} has a negative extent", shape);
    count *= static_cast<double>(std::max<int64_t>(extent, 1));
  }
  if (count > limits::kTensorElements)
    throw Error("shape {} has more than 2^48 elements", shape);
}

void checkHoldable(const Shape &shape) {
  checkExtents(shape);
  if (elementCount(shape) > limits::kConstantElements)
    throw Error("a constant of shape {} has more than 2^27 elements", shape);
}

OnnxModel readOnnxModel(const std::filesystem::path &path) {
  onnx::ModelProto proto = parseFile(path);
  return within("cannot use " + path.string(), [&] { return readModel(proto, path); });
}

OnnxModel parseOnnxModel(const std::string &name, std::span<const std::byte> bytes) {
  onnx::ModelProto proto = parse(name, asText(bytes));
  return within("cannot use " + name, [&] { return readModel(proto, {}); });
}

std::set<std::string> externalFilesOf(const std::filesystem::path &path) {
  const onnx::ModelProto proto = parseFile(path);
  std::set<std::string> locations;
  for (const TensorProto &tensor : proto.graph().initializer())
    for (const auto &entry : tensor.external_data())
      if (entry.key() == "location")
        locations.insert(entry.value());
  return locations;
}

} // namespace npuvae::importer
