#include "support/npy.h"

#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"
#include "support/integer_math.h"
#include "support/limits.h"
#include "support/piped_input.h"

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
  int64_t dataOffset = 0;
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

Header headerOf(std::string_view file) {
  if (!isNpy(file) || file.size() < kLengthOffset + sizeof(uint32_t))
    throw Error(
        "not a .npy file; save the latent with numpy.save, or name it .safetensors if it is that");
  const size_t lengthBytes = file[kMagic.size()] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, &file[kLengthOffset], lengthBytes);
  file.remove_prefix(kLengthOffset + lengthBytes);
  if (length > file.size())
    throw Error("it ends inside its header, so it is cut short");
  Header header = parseHeader(file.substr(0, length));
  header.dataOffset = static_cast<int64_t>(kLengthOffset + lengthBytes + length);
  return header;
}

FloatArray parse(std::string_view file, decltype(convert) &toFloats) {
  const Header header = headerOf(file);
  const std::vector<float> values = toFloats(file.substr(header.dataOffset), header);
  return {header.shape, header.fortranOrder ? toRowMajor(values, header.shape) : values};
}

/// Of a dtype that one of the conversions takes.
int64_t elementBytes(std::string_view dtype) {
  return dtype.back() - '0';
}

template <typename Element>
void write(const std::filesystem::path &path, const Shape &shape, std::span<const Element> values) {
  std::string file = npyHeader<Element>(shape);
  file += asText(std::as_bytes(values));
  replaceFile(path, asBytes(file));
}

} // namespace

bool isNpy(std::string_view file) {
  return file.starts_with(kMagic);
}

FloatArray parseNpy(std::string_view file) {
  return parse(file, convert);
}

FloatArray parseUint8Npy(std::string_view file) {
  return parse(file, convertUint8);
}

NpyFile::NpyFile(const std::filesystem::path &path, bool isUint8) : path_(path), isUint8_(isUint8) {
  constexpr int64_t kMostHeaderBytes = 1 << 17;
  const auto toFloats = isUint8 ? convertUint8 : convert;
  if (is_regular_file(path)) {
    const auto size = static_cast<int64_t>(file_size(path));
    const Bytes start = readFileRange(path, 0, std::min(size, kMostHeaderBytes));
    refuseLfsPointer(path, asText(start));
    const Header header = within(path.string(), [&] { return headerOf(asText(start)); });
    within(path.string(), [&] {
      // Converting no elements checks the dtype.
      toFloats({}, {.dtype = header.dtype, .shape = {0}});
      requireDataBytes(size - header.dataOffset, header.shape, elementBytes(header.dtype));
    });
    dtype_ = header.dtype;
    dataOffset_ = header.dataOffset;
    whole_.shape = header.shape;
    if (!header.fortranOrder)
      return;
  }
  const Bytes bytes = readFileOrPipe(path);
  whole_ = within(path.string(), [&] { return parse(asText(bytes), *toFloats); });
}

std::vector<float> NpyFile::read(int64_t first, int64_t count) const {
  if (!whole_.values.empty())
    return {whole_.values.begin() + first, whole_.values.begin() + first + count};
  const int64_t each = elementBytes(dtype_);
  const Bytes bytes = readFileRange(path_, dataOffset_ + first * each, count * each);
  return (isUint8_ ? convertUint8 : convert)(asText(bytes), {.dtype = dtype_, .shape = {count}});
}

template <typename Element>
std::string npyHeader(const Shape &shape) {
  constexpr int64_t kHeaderOffset = kLengthOffset + sizeof(uint16_t);
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   std::is_same_v<Element, float> ? "<f4" : "|u1",
                                   fmt::join(shape, ", "), shape.empty() ? "" : ",");
  header.resize(roundUp(kHeaderOffset + std::ssize(header) + 1, 64) - kHeaderOffset, ' ');
  header.back() = '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return file + header;
}

template std::string npyHeader<float>(const Shape &);
template std::string npyHeader<uint8_t>(const Shape &);

void writeNpy(const std::filesystem::path &path, const Shape &shape,
              std::span<const uint8_t> values) {
  write(path, shape, values);
}

void writeNpy(const std::filesystem::path &path, const Shape &shape,
              std::span<const float> values) {
  write(path, shape, values);
}

} // namespace npuvae
