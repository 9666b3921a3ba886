#pragma once

#include <llvm/Support/MemoryBuffer.h>

#include <filesystem>
#include <map>
#include <string>

namespace npuvae::importer {

/// The files beside a model in which it keeps its weights.
class ExternalData {
public:
  /// The path is empty for a model in memory, which can have none.
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  /// The `size` bytes that a tensor's `location`, `offset` and `length` entries point at. They
  /// live as long as this object. Throws if the file is not inside the model's folder.
  llvm::StringRef read(const std::map<std::string, std::string> &entries, uint64_t size);

private:
  llvm::StringRef contents(const std::string &location);

  std::filesystem::path model_;
  std::map<std::string, std::unique_ptr<llvm::MemoryBuffer>> files_;
};

/// Maps a whole file, or throws an Error that says why it cannot.
std::unique_ptr<llvm::MemoryBuffer> mapFile(const std::filesystem::path &path);

} // namespace npuvae::importer
