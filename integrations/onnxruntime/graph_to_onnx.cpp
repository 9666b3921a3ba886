// This writes with protozero, since ONNX's classes would bring a second protobuf into a process
// that may have one.
#include "integrations/onnxruntime/graph_to_onnx.h"

#include <protozero/pbf_writer.hpp>

#include <map>

namespace npuvae::ort {
namespace {

using Writer = protozero::pbf_writer;

// The numbers of the fields in onnx.proto.
struct ModelProto {
  enum { IrVersion = 1, Graph = 7, OpsetImport = 8 };
};
struct OperatorSetIdProto {
  enum { Domain = 1, Version = 2 };
};
struct GraphProto {
  enum { Node = 1, Name = 2, Initializer = 5, Input = 11, Output = 12 };
};
struct NodeProto {
  enum { Input = 1, Output = 2, Name = 3, OpType = 4, Attribute = 5, Domain = 7 };
};
struct AttributeProto {
  enum { Name = 1, F = 2, I = 3, S = 4, T = 5, Floats = 7, Ints = 8, Strings = 9, Type = 20 };
};
struct TensorProto {
  enum { Dims = 1, DataType = 2, Name = 8, RawData = 9 };
};
/// With the messages inside it.
struct ValueInfoProto {
  enum { Name = 1, Type = 2, TensorType = 1, ElemType = 1, Shape = 2, Dim = 1, DimValue = 1 };
};

enum class AttributeType { Float = 1, Int, String, Tensor, Graph, Floats, Ints, Strings };

template <typename Value>
void writeTensor(Writer tensor, const std::string &name, const Value &value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    throw Declined("the tensor '" + name + "' holds strings");
  for (const int64_t extent : info.GetShape())
    tensor.add_int64(TensorProto::Dims, extent);
  tensor.add_int32(TensorProto::DataType, info.GetElementType());
  tensor.add_string(TensorProto::Name, name);
  if (const size_t size = value.GetTensorSizeInBytes())
    tensor.add_bytes(TensorProto::RawData, static_cast<const char *>(value.GetTensorRawData()),
                     size);
}

template <typename Element>
Element valueOf(const Ort::ConstOpAttr &attribute) {
  Element value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename Element>
std::vector<Element> valuesOf(const Ort::ConstOpAttr &attribute) {
  std::vector<Element> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

AttributeType writeAttributeValue(Writer &out, const Ort::ConstOpAttr &attribute,
                                  const Ort::ConstNode &node) {
  switch (attribute.GetType()) {
  case ORT_OP_ATTR_FLOAT:
    out.add_float(AttributeProto::F, valueOf<float>(attribute));
    return AttributeType::Float;
  case ORT_OP_ATTR_INT:
    out.add_int64(AttributeProto::I, valueOf<int64_t>(attribute));
    return AttributeType::Int;
  case ORT_OP_ATTR_STRING:
    out.add_string(AttributeProto::S, valueOf<std::string>(attribute));
    return AttributeType::String;
  case ORT_OP_ATTR_FLOATS:
    for (const float value : valuesOf<float>(attribute))
      out.add_float(AttributeProto::Floats, value);
    return AttributeType::Floats;
  case ORT_OP_ATTR_INTS:
    for (const int64_t value : valuesOf<int64_t>(attribute))
      out.add_int64(AttributeProto::Ints, value);
    return AttributeType::Ints;
  case ORT_OP_ATTR_STRINGS:
    for (const std::string &value : valuesOf<std::string>(attribute))
      out.add_string(AttributeProto::Strings, value);
    return AttributeType::Strings;
  case ORT_OP_ATTR_TENSOR: {
    Ort::Value value;
    Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
    writeTensor({out, AttributeProto::T}, attribute.GetName(), value);
    return AttributeType::Tensor;
  }
  default:
    throw Declined("'" + node.GetName() + "': " + node.GetOperatorType() + ": its attribute " +
                   attribute.GetName() + " is neither numbers, text nor a tensor");
  }
}

/// An optional input or output that is absent has no name.
std::string nameOrNothing(const Ort::ConstValueInfo &value) {
  return value ? value.GetName() : "";
}

void writeNode(Writer out, const Ort::ConstNode &node) {
  for (const Ort::ConstValueInfo &input : node.GetInputs())
    out.add_string(NodeProto::Input, nameOrNothing(input));
  for (const Ort::ConstValueInfo &output : node.GetOutputs())
    out.add_string(NodeProto::Output, nameOrNothing(output));
  out.add_string(NodeProto::Name, node.GetName());
  out.add_string(NodeProto::OpType, node.GetOperatorType());
  out.add_string(NodeProto::Domain, node.GetDomain());
  // ONNX Runtime keeps no order, and the cache knows a model by its bytes.
  std::map<std::string, Ort::ConstOpAttr> attributes;
  for (const Ort::ConstOpAttr &attribute : node.GetAttributes())
    attributes.emplace(attribute.GetName(), attribute);
  for (const auto &[name, attribute] : attributes) {
    Writer field(out, NodeProto::Attribute);
    field.add_string(AttributeProto::Name, name);
    const AttributeType type = writeAttributeValue(field, attribute, node);
    field.add_enum(AttributeProto::Type, static_cast<int32_t>(type));
  }
}

enum class WithShape : bool { No, Yes };

void writePort(Writer out, const Ort::ConstValueInfo &port, WithShape withShape) {
  const Ort::ConstTensorTypeAndShapeInfo info = port.TypeInfo().GetTensorTypeAndShapeInfo();
  out.add_string(ValueInfoProto::Name, port.GetName());
  Writer type(out, ValueInfoProto::Type);
  Writer tensor(type, ValueInfoProto::TensorType);
  tensor.add_int32(ValueInfoProto::ElemType, info.GetElementType());
  if (withShape == WithShape::No)
    return;
  Writer shape(tensor, ValueInfoProto::Shape);
  for (const int64_t extent : info.GetShape())
    if (extent >= 0)
      Writer(shape, ValueInfoProto::Dim).add_int64(ValueInfoProto::DimValue, extent);
    else
      shape.add_message(ValueInfoProto::Dim, std::string());
}

void writeGraph(Writer out, const Ort::ConstGraph &graph) {
  out.add_string(GraphProto::Name, graph.GetName());
  for (const Ort::ConstNode &node : graph.GetNodes())
    writeNode({out, GraphProto::Node}, node);
  std::map<std::string, Ort::ConstValue> weights;
  for (const Ort::ConstValueInfo &initializer : graph.GetInitializers())
    if (initializer.IsConstantInitializer())
      Ort::ThrowOnError(initializer.GetInitializer(weights[initializer.GetName()]));
  for (const auto &[name, value] : weights)
    writeTensor({out, GraphProto::Initializer}, name, value);
  for (const Ort::ConstValueInfo &input : variableInputs(graph))
    writePort({out, GraphProto::Input}, input, WithShape::Yes);
  for (const Ort::ConstValueInfo &output : graph.GetOutputs())
    writePort({out, GraphProto::Output}, output, WithShape::No);
}

} // namespace

std::vector<Ort::ConstValueInfo> variableInputs(const Ort::ConstGraph &graph) {
  std::vector<Ort::ConstValueInfo> inputs = graph.GetInputs();
  std::erase_if(inputs, [](const auto &input) { return input.IsConstantInitializer(); });
  return inputs;
}

std::string toOnnx(const Ort::ConstGraph &graph) {
  std::string bytes;
  Writer model(bytes);
  model.add_int64(ModelProto::IrVersion, graph.GetOnnxIRVersion());
  std::map<std::string, int64_t> versions;
  for (const Ort::OperatorSet &set : graph.GetOperatorSets())
    versions[set.domain] = set.version;
  for (const auto &[domain, version] : versions) {
    Writer set(model, ModelProto::OpsetImport);
    set.add_string(OperatorSetIdProto::Domain, domain);
    set.add_int64(OperatorSetIdProto::Version, version);
  }
  writeGraph({model, ModelProto::Graph}, graph);
  return bytes;
}

} // namespace npuvae::ort
