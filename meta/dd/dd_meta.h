// A dd_meta file as plain data. It holds any op type; op_list_meta.h gives ours their meaning.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npuvae::meta {

/// The buffers' labels, in the order of their `xrt_arg_id`.
inline constexpr std::array<std::string_view, 5> kBufferLabels = {"in", "out", "scratch", "const",
                                                                  "super_instr"};

struct Attribute {
  /// "int", "float" or "str".
  std::string type;
  std::vector<std::string> values;

  friend bool operator==(const Attribute &, const Attribute &) = default;
};

using Attributes = std::map<std::string, Attribute>;

struct OpEntry {
  std::string name;
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> constants;
  std::vector<std::string> outputs;
  Attributes attributes;

  friend bool operator==(const OpEntry &, const OpEntry &) = default;
};

/// Where a constant's bytes are kept.
struct FileRange {
  std::string name;
  int64_t offset;
  int64_t size;
  /// npuvae's addition, which lets the JSON alone show that weights changed. May be empty.
  std::string checksum;

  /// The file of that name in `folder`. The name's own folders are the writer's, and are dropped.
  std::filesystem::path pathIn(const std::filesystem::path &folder) const;

  friend bool operator==(const FileRange &, const FileRange &) = default;
};

struct TensorEntry {
  std::string buffer;
  std::string dtype;
  std::vector<int64_t> shape;
  int64_t sizeInBytes;
  int64_t offset;
  std::optional<FileRange> file;

  friend bool operator==(const TensorEntry &, const TensorEntry &) = default;
};

struct Buffer {
  int64_t size;
  std::vector<std::string> tensors;

  friend bool operator==(const Buffer &, const Buffer &) = default;
};

struct Subgraph {
  /// Empty for the only graph of a flat file.
  std::string name;
  /// In run order.
  std::vector<OpEntry> ops;
  std::map<std::string, TensorEntry> tensors;
  std::map<std::string, Buffer> buffers;

  /// The tensors packed in a buffer; none if there is no such buffer.
  std::vector<std::string> tensorsIn(const std::string &buffer) const;

  friend bool operator==(const Subgraph &, const Subgraph &) = default;
};

/// Subgraphs in run order. One passes a tensor to another by its name.
using DdMeta = std::vector<Subgraph>;

/// Reads a flat or wrapped file. Every tensor that an op or buffer names is in its `tensors`.
DdMeta readDdMeta(const std::filesystem::path &path);

/// Sets the checksum of each constant whose file is in `folder` from the bytes there, and returns
/// the names of those that had recorded another.
std::vector<std::string> refreshChecksums(DdMeta &meta, const std::filesystem::path &folder);

/// The wrapped form, with a line for each thing that can change by itself.
std::string formatDdMeta(const DdMeta &meta);

} // namespace npuvae::meta
