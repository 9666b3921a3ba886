#include "meta/dd/dd_meta.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/json.h"
#include "support/limits.h"
#include "support/piped_input.h"

#include <algorithm>

namespace npuvae::meta {
namespace {

Attributes readAttributes(const Json &json) {
  Attributes attributes;
  for (const auto &item : json.items())
    attributes[item.key()] = within("attribute " + quote(item.key()), [&] {
      return Attribute{stringAt(item.value(), "type"), stringsAt(item.value(), "value")};
    });
  return attributes;
}

OpEntry readOp(const Json &json) {
  const std::string name = stringAt(json, "name");
  return within("op " + quote(name), [&] {
    return OpEntry{name,
                   stringAt(json, "type"),
                   stringsAt(json, "in_args"),
                   stringsAt(json, "const_args"),
                   stringsAt(json, "out_args"),
                   json.contains("attrs") ? readAttributes(objectAt(json, "attrs")) : Attributes()};
  });
}

TensorEntry readTensor(const Json &json) {
  TensorEntry tensor{stringAt(json, "packed_buffer_label"), stringAt(json, "dtype"),
                     countsAt(json, "shape"), countAt(json, "size_in_bytes"),
                     countAt(json, "offset")};
  if (json.contains("file_name"))
    tensor.file = FileRange{stringAt(json, "file_name"),
                            json.contains("file_offset") ? countAt(json, "file_offset") : 0,
                            countAt(json, "file_size"),
                            json.contains("crc32") ? stringAt(json, "crc32") : ""};
  return tensor;
}

void requireListed(const Subgraph &graph, const std::string &user,
                   const std::vector<std::string> &tensors) {
  for (const std::string &name : tensors)
    if (!graph.tensors.contains(name))
      throw Error("{} names the tensor {}, which is not in \"tensor_map\"", user, quote(name));
}

Subgraph readSubgraph(const std::string &name, const Json &json) {
  if (const int64_t version = countAt(json, "dd_meta_major_version"); version != 1)
    throw Error("dd_meta version {} is not supported; npuvae reads version 1", version);
  Subgraph graph{name};
  for (const auto &item : objectAt(json, "tensor_map").items())
    graph.tensors[item.key()] =
        within("tensor " + quote(item.key()), [&] { return readTensor(item.value()); });
  for (const auto &item : objectAt(json, "fused_tensors").items()) {
    const std::string place = "buffer " + quote(item.key());
    const Buffer &buffer = graph.buffers[item.key()] = within(place, [&] {
      return Buffer{countAt(item.value(), "buffer_size"),
                    stringsAt(item.value(), "packed_tensors")};
    });
    requireListed(graph, place, buffer.tensors);
  }
  for (const Json &entry : arrayAt(json, "op_list")) {
    const OpEntry &op = graph.ops.emplace_back(readOp(entry));
    for (const auto *tensors : {&op.inputs, &op.constants, &op.outputs})
      requireListed(graph, "op " + quote(op.name), *tensors);
  }
  return graph;
}

bool feeds(const Subgraph &from, const Subgraph &to) {
  const std::vector<std::string> inputs = to.tensorsIn("in");
  return &from != &to && std::ranges::find_first_of(inputs, from.tensorsIn("out")) != inputs.end();
}

/// JSON's keys have no order, so the order of the subgraphs comes from what feeds what.
DdMeta inRunOrder(DdMeta waiting) {
  DdMeta ordered;
  while (!waiting.empty()) {
    const auto ready = std::ranges::find_if(waiting, [&](const Subgraph &graph) {
      return std::ranges::none_of(waiting,
                                  [&](const Subgraph &from) { return feeds(from, graph); });
    });
    if (ready == waiting.end())
      throw Error("the subgraphs feed each other in a cycle");
    ordered.push_back(std::move(*ready));
    waiting.erase(ready);
  }
  return ordered;
}

DdMeta readSubgraphs(const Json &json) {
  if (json.contains("op_list") || json.contains("dd_meta_major_version"))
    return {readSubgraph("", json)};
  const auto isGraph = [](const Json &value) { return value.contains("op_list"); };
  if (!json.is_object() || std::none_of(json.begin(), json.end(), isGraph))
    throw Error("not a dd_meta file: there is no \"op_list\" at the top or one level down");
  if (json.size() > limits::kSubgraphs)
    throw Error("it has {} subgraphs, and the limit is {}", json.size(), limits::kSubgraphs);
  DdMeta meta;
  for (const auto &item : json.items())
    meta.push_back(within("subgraph " + quote(item.key()),
                          [&] { return readSubgraph(item.key(), item.value()); }));
  return inRunOrder(std::move(meta));
}

} // namespace

std::filesystem::path FileRange::pathIn(const std::filesystem::path &folder) const {
  return folder / name.substr(name.find_last_of("/\\") + 1);
}

std::vector<std::string> Subgraph::tensorsIn(const std::string &buffer) const {
  const auto found = buffers.find(buffer);
  return found == buffers.end() ? std::vector<std::string>() : found->second.tensors;
}

DdMeta readDdMeta(const std::filesystem::path &path) {
  const Bytes bytes = readFileOrPipe(path);
  const Json json = parseJson(asText(bytes), path.string());
  return within(path.string(), [&] { return readSubgraphs(json); });
}

std::vector<std::string> refreshChecksums(DdMeta &meta, const std::filesystem::path &folder) {
  std::vector<std::string> stale;
  for (Subgraph &graph : meta)
    for (auto &[name, tensor] : graph.tensors) {
      auto &file = tensor.file;
      if (!file || !std::filesystem::is_regular_file(file->pathIn(folder)))
        continue;
      const std::string actual =
          checksum(readFileRange(file->pathIn(folder), file->offset, file->size));
      if (!file->checksum.empty() && file->checksum != actual)
        stale.push_back(name);
      file->checksum = actual;
    }
  return stale;
}

} // namespace npuvae::meta
