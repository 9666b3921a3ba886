#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace npuvae::tool {

/// The files that one command is to write, checked before its slow work.
class OutputFiles {
public:
  /// No output may replace a file of this bundle, checkpoint or ONNX model.
  void spareModel(const std::filesystem::path &model);

  /// No output that is claimed from now on may replace this file.
  void spareInput(const std::filesystem::path &file);

  /// Throws if the file is spared, claimed already under any name, or not to be replaced.
  void claim(const std::filesystem::path &file);

private:
  /// Why each file is not free, by its resolved path.
  std::map<std::filesystem::path, std::string> taken_;
};

} // namespace npuvae::tool
