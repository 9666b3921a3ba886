#include "support/text_lines.h"

#include "support/error.h"
#include "support/parse_number.h"

#include <zlib.h>

#include <array>
#include <memory>

namespace npuvae {
namespace {

std::string readUnzipped(const std::filesystem::path &path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file)
    throw Error("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  std::string text;
  std::array<char, 1 << 14> chunk;
  for (int size = 0; (size = gzread(file.get(), chunk.data(), chunk.size())) > 0;)
    text.append(chunk.data(), size);
  int status = Z_OK;
  if (const char *reason = gzerror(file.get(), &status); status != Z_OK)
    throw Error("cannot read {}", reason);
  return text;
}

} // namespace

std::vector<std::string> readLines(const std::filesystem::path &path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF", kSpace = " \t";
  const std::string text = readUnzipped(path);
  // UTF-16 shows in the first line. A later zero spoils only its own line.
  if (text.find('\0') < text.find('\n'))
    throw Error("{} is not UTF-8 text; save it as that", path.string());
  std::vector<std::string> lines;
  for (size_t start = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
       start < text.size();) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    std::string &line = lines.emplace_back(text, start, end - start);
    line.erase(line.find_last_not_of(kSpace) + 1).erase(0, line.find_first_not_of(kSpace));
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return lines;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start)
      parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

int64_t parseCount(std::string_view role, std::string_view text) {
  const int64_t count = parseNumber<int64_t>(text).value_or(-1);
  if (count < 0)
    throw Error("{} must be a whole number from 0 up, not \"{:.40}\"", role, text);
  return count;
}

} // namespace npuvae
