// JSON libraries print either everything on one line or every number on its own, so the layout
// is done here.
#include "meta/dd/dd_meta.h"
#include "support/json.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace npuvae::meta {
namespace {

using Lines = std::vector<std::string>;

/// The items between a pair of brackets, one to a line and indented.
std::string block(std::string_view brackets, const Lines &items) {
  if (items.empty())
    return std::string(brackets);
  std::string text(1, brackets[0]);
  for (const char c : fmt::format("\n{}", fmt::join(items, ",\n"))) {
    text += c;
    if (c == '\n')
      text += "  ";
  }
  return text + '\n' + brackets[1];
}

Lines quoted(Lines texts) {
  std::ranges::transform(texts, texts.begin(), quote);
  return texts;
}

std::string inlineList(const Lines &texts) {
  return fmt::format("[{}]", fmt::join(quoted(texts), ", "));
}

ptrdiff_t argumentId(std::string_view label) {
  return std::ranges::find(kBufferLabels, label) - kBufferLabels.begin();
}

std::string formatOp(const OpEntry &op) {
  Lines attributes;
  for (const auto &[name, attribute] : op.attributes)
    attributes.push_back(fmt::format(R"({}: {{"type": {}, "value": {}}})", quote(name),
                                     quote(attribute.type), inlineList(attribute.values)));
  return block(
      "{}", {"\"name\": " + quote(op.name), "\"type\": " + quote(op.type),
             "\"in_args\": " + inlineList(op.inputs), "\"const_args\": " + inlineList(op.constants),
             "\"out_args\": " + inlineList(op.outputs), "\"attrs\": " + block("{}", attributes)});
}

/// What the tensor is comes apart from where it lies, which moves with its neighbours.
std::string formatTensor(const TensorEntry &tensor) {
  Lines lines = {fmt::format(R"("dtype": {}, "shape": [{}], "size_in_bytes": {})",
                             quote(tensor.dtype), fmt::join(tensor.shape, ", "),
                             tensor.sizeInBytes),
                 fmt::format(R"("packed_buffer_label": {}, "xrt_arg_id": {}, "offset": {})",
                             quote(tensor.buffer), argumentId(tensor.buffer), tensor.offset)};
  if (const auto &file = tensor.file) {
    lines.push_back(fmt::format(R"("file_name": {}, "file_size": {}, "file_offset": {})",
                                quote(file->name), file->size, file->offset));
    if (!file->checksum.empty())
      lines.push_back("\"crc32\": " + quote(file->checksum));
  }
  return block("{}", lines);
}

std::string formatBuffers(const Subgraph &graph) {
  Lines buffers;
  for (const std::string_view label : kBufferLabels) {
    const auto found = graph.buffers.find(std::string(label));
    const Buffer buffer = found == graph.buffers.end() ? Buffer() : found->second;
    const Lines fields = {fmt::format("\"buffer_size\": {}", buffer.size),
                          fmt::format("\"xrt_arg_id\": {}", argumentId(label)),
                          "\"packed_tensors\": " + block("[]", quoted(buffer.tensors))};
    buffers.push_back(fmt::format("\"{}\": {}", label, block("{}", fields)));
  }
  return block("{}", buffers);
}

std::string formatSubgraph(const Subgraph &graph) {
  Lines ops;
  for (const OpEntry &op : graph.ops)
    ops.push_back(formatOp(op));
  Lines tensors;
  for (const auto &[name, tensor] : graph.tensors)
    tensors.push_back(quote(name) + ": " + formatTensor(tensor));
  return block("{}",
               {"\"dd_meta_major_version\": 1", "\"dd_meta_minor_version\": 0",
                "\"op_list\": " + block("[]", ops), "\"fused_tensors\": " + formatBuffers(graph),
                "\"tensor_map\": " + block("{}", tensors), "\"aux_info\": {}"});
}

} // namespace

std::string formatDdMeta(const DdMeta &meta) {
  Lines graphs;
  for (const Subgraph &graph : meta)
    graphs.push_back(quote(graph.name) + ": " + formatSubgraph(graph));
  return block("{}", graphs) + '\n';
}

} // namespace npuvae::meta
