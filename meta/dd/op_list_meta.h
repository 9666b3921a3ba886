// Between the typed op list and its files, meta.json and meta.bin.
#pragma once

#include "meta/dd/dd_meta.h"
#include "ops/op_list.h"
#include "support/files.h"

namespace npuvae::meta {

inline constexpr const char *kMetaFile = "meta.json";
inline constexpr const char *kConstantsFile = "meta.bin";

struct MetaFiles {
  DdMeta meta;
  /// The contents of meta.bin, which lie in the op list.
  BytePieces constants;
};

/// Describes a valid op list. Names that repeat get a number.
MetaFiles toDdMeta(const ops::OpList &list);

/// Joins the subgraphs into one valid op list, with the constants read from files in `folder`.
ops::OpList toOpList(const DdMeta &meta, const std::filesystem::path &folder);

/// The same with seeded random constants, scaled to keep activations near unit variance.
ops::OpList toOpListWithRandomWeights(const DdMeta &meta);

} // namespace npuvae::meta
