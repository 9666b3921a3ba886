#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace npuvae::ort {

/// An ONNX file for the compiler's process, which only this user can read.
class TemporaryModel {
public:
  explicit TemporaryModel(std::string_view bytes)
      : path_(std::filesystem::temp_directory_path() / "npuvae-onnxruntime-XXXXXX.onnx") {
    const int descriptor = mkstemps(path_.data(), std::string_view(".onnx").size());
    if (descriptor < 0)
      throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
    close(descriptor);
    if (!(std::ofstream(path_, std::ios::binary) << bytes << std::flush)) {
      const int cause = errno;
      unlink(path_.c_str());
      throw std::system_error(cause, std::generic_category(), "cannot write " + path_);
    }
  }
  TemporaryModel(const TemporaryModel &) = delete;
  TemporaryModel &operator=(const TemporaryModel &) = delete;
  ~TemporaryModel() {
    // The file is still the parent's when a forked process ends.
    if (getpid() == owner_)
      unlink(path_.c_str());
  }

  std::filesystem::path path() const { return path_; }

private:
  std::string path_;
  pid_t owner_ = getpid();
};

} // namespace npuvae::ort
