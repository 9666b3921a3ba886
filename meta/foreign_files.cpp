#include "meta/foreign_files.h"

#include "meta/safetensors.h"
#include "ops/error.h"

namespace npuvae::meta {

void refuseForeignFile(const std::filesystem::path &path, std::string_view contents,
                       FileKind wanted) {
  if (contents.starts_with("version https://git-lfs."))
    throw Error("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
  if (wanted != FileKind::Onnx)
    return;
  const bool isZip = contents.starts_with("PK\3\4");
  if (isZip || isSafetensors(contents))
    throw Error("{} is a {} checkpoint, which holds weights but no graph; export the decoder to "
                "ONNX, as samples/export_decoder.py does",
                path.string(), isZip ? "PyTorch" : "safetensors");
}

} // namespace npuvae::meta
