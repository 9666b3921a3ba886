// A VAE's weights with no graph: a diffusers folder, a single-file VAE, or a whole checkpoint.
#pragma once

#include "compiler/import/model_source.h"
#include "meta/bundle/vae_conventions.h"

#include <filesystem>
#include <memory>

namespace npuvae::importer {

/// Whether the path is for Checkpoint to read or refuse, and so is no ONNX file.
bool isCheckpoint(const std::filesystem::path &path);

/// A VAE that has no use for one of these refuses it.
struct VideoOptions {
  meta::ClipStep step = meta::ClipStep::Whole;
  /// For a decoder that takes one. It is 0 by default, as in diffusers' pipelines.
  std::optional<double> timestep;
};

/// One part of the VAE, with one input and one output besides a step's state. They have their
/// channels first, and pictures go from -1 to 1. Nodes are named after the checkpoint's own
/// modules.
class Checkpoint final : public ModelSource {
public:
  /// Reads the config and the list of tensors, and throws unless they are of a known architecture.
  Checkpoint(std::filesystem::path path, meta::VaePart part, const VideoOptions &video = {});
  ~Checkpoint() override;

  std::string name() const override { return path_.string(); }
  ImportedModel build(const ShapeRequest &shapes, mlir::MLIRContext &context) const override;

  /// A `family` settles the scaling, and must be one that this VAE can be of.
  meta::VaeConventions conventions(const std::optional<std::string> &family = {}) const;

  /// Both are of the VAE's own latent.
  int64_t latentChannels() const;
  /// How many times higher and wider a picture is.
  int64_t enlargement() const;

  /// The files that it reads, or would read if they were there.
  std::vector<std::filesystem::path> files() const;

private:
  struct Contents;

  std::filesystem::path path_;
  meta::VaePart part_;
  meta::ClipStep step_;
  std::unique_ptr<const Contents> contents_;
};

/// For a model that says nothing of itself. Throws if there is no such family.
meta::LatentScaling scalingOfFamily(std::string_view family);

} // namespace npuvae::importer
