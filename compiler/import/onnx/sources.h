// The models that the ONNX importer reads. Each is read anew for each build and then let go, since
// its weights are large.
#pragma once

#include "compiler/import/model_source.h"
#include "meta/tuning/conv_cases.h"

#include <filesystem>

namespace npuvae::importer {

class OnnxFile final : public ModelSource {
public:
  explicit OnnxFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::string name() const override { return path_.string(); }
  ImportedModel build(const ShapeRequest &shapes, mlir::MLIRContext &context) const override;

private:
  std::filesystem::path path_;
};

/// A serialised ModelProto that holds all its weights. The bytes must outlive this.
class OnnxBytes final : public ModelSource {
public:
  OnnxBytes(std::string name, std::span<const std::byte> bytes)
      : name_(std::move(name)), bytes_(bytes) {}

  std::string name() const override { return name_; }
  ImportedModel build(const ShapeRequest &shapes, mlir::MLIRContext &context) const override;

private:
  std::string name_;
  std::span<const std::byte> bytes_;
};

/// A case of `npuvae bench`, as a model of one FusedConv node.
class ConvCaseSource final : public ModelSource {
public:
  explicit ConvCaseSource(meta::ConvCase conv) : conv_(std::move(conv)) {}

  std::string name() const override { return conv_.name; }
  ImportedModel build(const ShapeRequest &shapes, mlir::MLIRContext &context) const override;

private:
  meta::ConvCase conv_;
};

} // namespace npuvae::importer
