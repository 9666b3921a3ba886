#include "support/safetensors.h"

#include "support/bf16.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"
#include "support/integer_math.h"
#include "support/json.h"
#include "support/mapped_file.h"

#include <cstring>

namespace npuvae {
namespace {

constexpr const char *kComfyUiLatent = "latent_tensor";
constexpr const char *kComfyUiVersion = "latent_format_version_0";

constexpr const char *kMetadata = "__metadata__";
/// A whole checkpoint's header has under 1 MB, or a few with a thumbnail.
constexpr uint64_t kMaxHeaderBytes = 32 << 20;

/// The first byte counts from the end of the header.
TensorInFile readEntry(const Json &entry, int64_t dataBytes) {
  const std::vector<int64_t> range = countsAt(entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1] || range[1] > dataBytes)
    throw Error("its tensor lies outside its {} bytes of data; it may be cut short", dataBytes);
  return {{}, stringAt(entry, "dtype"), countsAt(entry, "shape"), range[0], range[1] - range[0]};
}

/// Converting a half is a library call, which is slow for millions of weights.
struct Half {
  uint16_t bits;

  float toFloat() const {
    static const std::vector<float> kValues = [] {
      std::vector<float> values(1 << 16);
      for (size_t index = 0; index < values.size(); ++index)
        values[index] = static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(index)));
      return values;
    }();
    return kValues[bits];
  }
};

FloatArray decodeTensor(const TensorInFile &tensor, std::string_view data) {
  const Shape &shape = tensor.shape;
  if (tensor.dtype == "BF16")
    return {shape, decodeFloats<Bf16>(data, shape)};
  if (tensor.dtype == "F16")
    return {shape, decodeFloats<Half>(data, shape)};
  if (tensor.dtype == "F32")
    return {shape, decodeFloats<float>(data, shape)};
  if (tensor.dtype == "F64")
    return {shape, decodeFloats<double>(data, shape)};
  throw Error("its dtype is {:.20}; save it as BF16, F16, F32 or F64", tensor.dtype);
}

/// Takes the file's first bytes.
int64_t headerBytesOf(std::string_view start, uint64_t fileBytes) {
  uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  if (length > fileBytes - sizeof length)
    throw Error("it ends inside its header, so it is cut short");
  if (length > kMaxHeaderBytes)
    throw Error("its header has {} bytes, and the limit is {}", length, kMaxHeaderBytes);
  return static_cast<int64_t>(length);
}

struct FileHeader {
  Json entries;
  int64_t firstDataByte;
  int64_t dataBytes;
};

FileHeader readHeader(const std::filesystem::path &path) {
  const int64_t fileBytes = sizeOfFile(path);
  const Bytes start = readFileRange(path, 0, std::min<int64_t>(fileBytes, 64));
  refuseLfsPointer(path, asText(start));
  return within(path.string(), [&] {
    if (!isSafetensors(asText(start)))
      throw Error("not a safetensors file; download or copy it again");
    const int64_t length = headerBytesOf(asText(start), fileBytes);
    const int64_t firstDataByte = length + int64_t{sizeof length};
    return FileHeader{parseJson(asText(readFileRange(path, sizeof length, length)), "its header"),
                      firstDataByte, fileBytes - firstDataByte};
  });
}

/// Otherwise a small file could stand for endless weights.
void requireApart(const std::map<std::string, TensorInFile> &tensors) {
  std::vector<std::tuple<int64_t, int64_t, std::string_view>> ranges;
  ranges.reserve(tensors.size());
  for (const auto &[name, tensor] : tensors)
    ranges.emplace_back(tensor.firstByte, tensor.bytes, name);
  std::ranges::sort(ranges);
  int64_t end = 0;
  for (const auto &[first, bytes, name] : ranges) {
    if (bytes > 0 && first < end)
      throw Error("the tensor '{:.200}' overlaps another, so the file is damaged", name);
    end = std::max(end, first + bytes);
  }
}

} // namespace

// The header's length as 64 bits, of which the upper 32 are zero in any real file, then JSON.
bool isSafetensors(std::string_view file) {
  return file.size() > sizeof(uint64_t) && file.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

SafetensorsLatent parseSafetensors(std::string_view file) {
  if (!isSafetensors(file))
    throw Error("not a safetensors file; save the latent with safetensors, or as .npy");
  const int64_t length = headerBytesOf(file, file.size());
  file.remove_prefix(sizeof length);
  Json header = parseJson(file.substr(0, length), "its header");
  header.erase(kMetadata);
  const bool isComfyUi = header.contains(kComfyUiLatent);
  if (!isComfyUi && header.size() != 1)
    throw Error("it holds {} tensors; save the latent alone, or name it {}", header.size(),
                kComfyUiLatent);
  file.remove_prefix(length);
  const TensorInFile tensor =
      readEntry(isComfyUi ? header[kComfyUiLatent] : header.front(), std::ssize(file));
  return {decodeTensor(tensor, file.substr(tensor.firstByte, tensor.bytes)),
          isComfyUi && !header.contains(kComfyUiVersion)};
}

void writeSafetensorsLatent(const std::filesystem::path &path, const FloatArray &latent) {
  const std::string_view data = asText(std::as_bytes(std::span(latent.values)));
  const auto entry = [](const Shape &shape, size_t bytes) {
    return Json{{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {0, bytes}}};
  };
  std::string header =
      Json{{kComfyUiVersion, entry({0}, 0)}, {kComfyUiLatent, entry(latent.shape, data.size())}}
          .dump();
  const uint64_t length = roundUp(std::ssize(header), 8);
  header.resize(length, ' ');
  header.insert(0, asText(std::as_bytes(std::span(&length, 1))));
  replaceFile(path, asBytes(header.append(data)));
}

FloatArray TensorInFile::read() const {
  return decodeTensor(*this, asText(MappedFile(file, firstByte, bytes).bytes()));
}

std::shared_ptr<const float> TensorInFile::view() const {
  if (dtype == "F32" && firstByte % alignof(float) == 0 &&
      uncheckedElementCount(shape) * sizeof(float) == static_cast<double>(bytes)) {
    const auto mapped = std::make_shared<MappedFile>(file, firstByte, bytes);
    return {mapped, reinterpret_cast<const float *>(mapped->bytes().data())};
  }
  const auto decoded = std::make_shared<FloatArray>(read());
  return {decoded, decoded->values.data()};
}

std::map<std::string, TensorInFile> listSafetensors(const std::filesystem::path &path) {
  FileHeader header = readHeader(path);
  header.entries.erase(kMetadata);
  return within(path.string(), [&] {
    std::map<std::string, TensorInFile> tensors;
    for (const auto &item : header.entries.items()) {
      TensorInFile &tensor = tensors[item.key()];
      tensor = within(fmt::format("'{:.200}'", item.key()),
                      [&] { return readEntry(item.value(), header.dataBytes); });
      tensor.file = path;
      tensor.firstByte += header.firstDataByte;
    }
    requireApart(tensors);
    return tensors;
  });
}

std::optional<std::string> safetensorsMetadata(const std::filesystem::path &path,
                                               const std::string &key) {
  const Json entries = readHeader(path).entries;
  if (!entries.contains(kMetadata) || !entries[kMetadata].contains(key))
    return std::nullopt;
  return within(path.string(), [&] { return stringAt(entries[kMetadata], key); });
}

} // namespace npuvae
