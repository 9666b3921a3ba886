#include "support/safetensors.h"

#include "support/bf16.h"
#include "support/json.h"

#include <cstring>

namespace npuvae {
namespace {

constexpr const char *kComfyUiLatent = "latent_tensor";
constexpr const char *kComfyUiVersion = "latent_format_version_0";

FloatArray readEntry(const Json &entry, std::string_view data) {
  const std::vector<int64_t> range = countsAt(entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1] || range[1] > std::ssize(data))
    throw Error("its tensor lies outside its {} bytes of data; it may be cut short", data.size());
  data = data.substr(range[0], range[1] - range[0]);
  const Shape shape = countsAt(entry, "shape");
  const std::string dtype = stringAt(entry, "dtype");
  if (dtype == "BF16")
    return {shape, decodeFloats<Bf16>(data, shape)};
  if (dtype == "F16")
    return {shape, decodeFloats<_Float16>(data, shape)};
  if (dtype == "F32")
    return {shape, decodeFloats<float>(data, shape)};
  if (dtype == "F64")
    return {shape, decodeFloats<double>(data, shape)};
  throw Error("its dtype is {:.20}; save it as BF16, F16, F32 or F64", dtype);
}

} // namespace

// The header's length as 64 bits, of which the upper 32 are zero in any real file, then JSON.
bool isSafetensors(std::string_view file) {
  return file.size() > sizeof(uint64_t) && file.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

SafetensorsLatent parseSafetensors(std::string_view file) {
  if (!isSafetensors(file))
    throw Error("not a safetensors file; save the latent with safetensors, or as .npy");
  uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  file.remove_prefix(sizeof length);
  if (length > file.size())
    throw Error("it ends inside its header, so it is cut short");
  Json header = parseJson(file.substr(0, length), "its header");
  header.erase("__metadata__");
  const bool isComfyUi = header.contains(kComfyUiLatent);
  if (!isComfyUi && header.size() != 1)
    throw Error("it holds {} tensors; save the latent alone, or name it {}", header.size(),
                kComfyUiLatent);
  return {readEntry(isComfyUi ? header[kComfyUiLatent] : header.front(), file.substr(length)),
          isComfyUi && !header.contains(kComfyUiVersion)};
}

} // namespace npuvae
