// Places for the compiler to write to, when the runtime has it compile.
#pragma once

#include "support/error.h"
#include "support/interruptions.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace npuvae::runtime {

/// Only this user can enter it, and it goes with all that it holds. Ctrl-C waits for that.
class TemporaryFolder {
public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "npuvae-XXXXXX") {
    delayInterruptions();
    if (!mkdtemp(path_.data())) {
      resumeInterruptions();
      throw Error("cannot make the folder {}: {}", path_, std::generic_category().message(errno));
    }
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    resumeInterruptions();
  }

  std::filesystem::path path() const { return path_; }

private:
  std::string path_;
};

/// Makes the folder if need be, and says whether files can be put into it.
inline bool makeWritable(const std::filesystem::path &folder) {
  std::error_code reportedByAccess;
  std::filesystem::create_directories(folder, reportedByAccess);
  return access(folder.c_str(), W_OK | X_OK) == 0;
}

} // namespace npuvae::runtime
