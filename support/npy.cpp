#include "support/npy.h"

#include "support/files.h"
#include "support/integer_math.h"
#include "support/limits.h"

#include <fmt/ranges.h>

#include <cstring>
#include <sstream>

namespace npuvae {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;

struct Header {
  std::string dtype;
  bool fortranOrder;
  Shape shape;
};

/// The header is a Python dictionary. Gives what follows `key`, between `open` and `close`.
std::string_view valueOf(std::string_view header, std::string_view key, std::string_view open,
                         std::string_view close) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find_first_of(open, colon);
  const size_t end = start == header.npos ? start : header.find_first_of(close, start + 1);
  if (end == header.npos)
    throw Error("its header has no {}", key);
  return header.substr(start + 1, end - start - 1);
}

Header parseHeader(std::string_view text) {
  Header header{std::string(valueOf(text, "descr", "'\"", "'\"")),
                valueOf(text, "fortran_order", ":", ",}").find("True") != text.npos};
  const std::string_view shape = valueOf(text, "shape", "(", ")");
  std::istringstream extents{std::string(shape)};
  while (!(extents >> std::ws).eof()) {
    if (!(extents >> header.shape.emplace_back()) || header.shape.back() <= 0)
      throw Error("its shape ({}) must be positive whole numbers", shape);
    if (std::ssize(header.shape) > limits::kRank)
      throw Error("it has more than {} axes", limits::kRank);
    extents.ignore(shape.size(), ',');
  }
  return header;
}

std::vector<float> convert(std::string_view data, const Header &header) {
  const std::endian order = header.dtype.starts_with('>') ? std::endian::big : std::endian::little;
  if (header.dtype == "<f2" || header.dtype == ">f2")
    return decodeFloats<_Float16>(data, header.shape, order);
  if (header.dtype == "<f4" || header.dtype == ">f4")
    return decodeFloats<float>(data, header.shape, order);
  if (header.dtype == "<f8" || header.dtype == ">f8")
    return decodeFloats<double>(data, header.shape, order);
  throw Error("its dtype is {}; save it as float16, float32 or float64", header.dtype);
}

std::vector<float> toRowMajor(const std::vector<float> &columnMajor, const Shape &shape) {
  std::vector<float> values(columnMajor.size());
  for (int64_t from = 0; from < std::ssize(values); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    values[to] = columnMajor[from];
  }
  return values;
}

std::vector<float> convertUint8(std::string_view data, const Header &header) {
  if (header.dtype != "|u1")
    throw Error("its dtype is {}; save it as uint8", header.dtype);
  return decodeFloats<uint8_t>(data, header.shape);
}

FloatArray parse(std::string_view file, decltype(convert) &toFloats) {
  if (!file.starts_with(kMagic) || file.size() < kLengthOffset + sizeof(uint32_t))
    throw Error(
        "not a .npy file; save the latent with numpy.save, or name it .safetensors if it is that");
  const size_t lengthBytes = file[kMagic.size()] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, &file[kLengthOffset], lengthBytes);
  file.remove_prefix(kLengthOffset + lengthBytes);
  if (length > file.size())
    throw Error("it ends inside its header, so it is cut short");
  const Header header = parseHeader(file.substr(0, length));
  const std::vector<float> values = toFloats(file.substr(length), header);
  return {header.shape, header.fortranOrder ? toRowMajor(values, header.shape) : values};
}

void write(const std::filesystem::path &path, const Shape &shape, std::string_view dtype,
           std::span<const std::byte> data) {
  constexpr int64_t kHeaderOffset = kLengthOffset + sizeof(uint16_t);
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   dtype, fmt::join(shape, ", "), shape.empty() ? "" : ",");
  header.resize(roundUp(kHeaderOffset + std::ssize(header) + 1, 64) - kHeaderOffset, ' ');
  header.back() = '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  file += asText(data);
  replaceFile(path, asBytes(file));
}

} // namespace

FloatArray parseNpy(std::string_view file) {
  return parse(file, convert);
}

FloatArray parseUint8Npy(std::string_view file) {
  return parse(file, convertUint8);
}

void writeNpy(const std::filesystem::path &path, const Shape &shape,
              std::span<const uint8_t> values) {
  write(path, shape, "|u1", std::as_bytes(values));
}

void writeNpy(const std::filesystem::path &path, const Shape &shape,
              std::span<const float> values) {
  write(path, shape, "<f4", std::as_bytes(values));
}

} // namespace npuvae
