#include "support/foreign_files.h"

#include "support/error.h"
#include "support/safetensors.h"

namespace npuvae {

void refuseLfsPointer(const std::filesystem::path &path, std::string_view contents) {
  if (contents.starts_with("version https://git-lfs."))
    throw Error("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
}

void refuseCheckpoint(const std::filesystem::path &path, std::string_view contents) {
  const bool isZip = contents.starts_with("PK\3\4");
  if (isZip || isSafetensors(contents))
    throw Error("{} is a {} checkpoint, which holds weights but no graph; export the decoder to "
                "ONNX, as samples/export_decoder.py does",
                path.string(), isZip ? "PyTorch" : "safetensors");
}

} // namespace npuvae
