#include "support/foreign_files.h"

#include "support/error.h"
#include "support/safetensors.h"

namespace npuvae {

void refuseLfsPointer(const std::filesystem::path &path, std::string_view contents) {
  if (contents.starts_with("version https://git-lfs."))
    throw Error("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
}

// PyTorch writes a zip archive, and before 1.6 a pickle that starts with a long integer.
bool isPickle(std::string_view contents) {
  return contents.starts_with("PK\3\4") || contents.starts_with("\x80\x02\x8a\x0a");
}

void refusePickle(const std::filesystem::path &path, std::string_view contents) {
  if (isPickle(contents))
    throw Error("{} is a PyTorch checkpoint, and such a pickle can run code, so npuvae does not "
                "read it; download its .safetensors form, or convert it in Python:\n"
                "  state = torch.load(PICKLE, map_location='cpu', weights_only=True)\n"
                "  safetensors.torch.save_file(state.get('state_dict', state), 'vae.safetensors')",
                path.string());
}

void refuseCheckpoint(const std::filesystem::path &path, std::string_view contents) {
  refusePickle(path, contents);
  if (isSafetensors(contents))
    throw Error("{} is a safetensors checkpoint, not an ONNX model", path.string());
  // A flatbuffer names its kind after its first four bytes.
  if (contents.size() >= 8 && contents.substr(4, 4) == "ORTM")
    throw Error("{} is in ONNX Runtime's own format; give the .onnx file that it was made from",
                path.string());
}

} // namespace npuvae
