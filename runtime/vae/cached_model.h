#pragma once

#include "runtime/decoder.h"
#include "runtime/renewal.h"
#include "runtime/work_folders.h"

namespace npuvae::runtime {

struct ModelRequest {
  /// A checkpoint or an ONNX file.
  std::filesystem::path path;
  meta::VaePart part;
  /// These three may be empty. The first two are as `compile-model` takes them.
  std::string family;
  std::string precision;
  /// Stands for the model's weights, in place of its files' paths and times.
  std::string identity;
  /// Leaves out the array's half of each bundle, which is most of a compile.
  bool isCpuOnly = false;
  /// These two are as `compile-model` takes them too. A timestep of 0 is left out.
  meta::ClipStep step = meta::ClipStep::Whole;
  double timestep = 0;
};

/// One part of a model in the cache of sizes. It has the installation's `npuvae` program compile
/// what is not there yet. A failure is a StatusError.
class CachedModel {
public:
  /// Either log may be empty.
  CachedModel(ModelRequest request, Log log, Log warn);

  const meta::VaeConventions &conventions() const { return conventions_; }

  Decoder open(const Shape &inputShape, const DecoderOptions &options);

  /// Compiles a size that is not there yet, so that opening it will not have to.
  void prepare(const Shape &inputShape);

private:
  std::filesystem::path bundleOf(const Shape &inputShape) const;

  /// All of these need the cache's lock, and those that are not const need it for writing.
  bool loadRecord();
  void writeRecord();
  std::optional<Decoder> openIfSound(const std::filesystem::path &bundle,
                                     const DecoderOptions &options) const;
  void compile(const std::filesystem::path &bundle);

  void runCompiler(const std::string &command, const std::vector<std::string> &options) const;

  ModelRequest request_;
  Log log_;
  Log warn_;
  /// Stands in for a cache that cannot be written.
  std::optional<TemporaryFolder> temporary_;
  std::filesystem::path cache_;
  /// All that decides which folder is the model's.
  std::string key_;
  std::filesystem::path folder_;
  meta::VaeConventions conventions_;
};

} // namespace npuvae::runtime
