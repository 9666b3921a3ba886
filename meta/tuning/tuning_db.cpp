#include "meta/tuning/tuning_db.h"

#include "support/environment.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/files.h"
#include "support/parse_number.h"
#include "support/text_lines.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace npuvae::meta {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kTuningFormat = "npuvae-tuning", kTuningVersion = "1";
constexpr std::string_view kSpace = " \t";

double parseMilliseconds(std::string_view text) {
  const double value = parseNumber<double>(text).value_or(-1);
  if (!std::isfinite(value) || value < 0)
    throw Error("ms must be a number from 0 up, not \"{:.40}\"", text);
  return value;
}

/// name,parameter=1,...,ms=1.5,workspace=1024
TunedAlgorithm parseAlgorithm(std::string_view text) {
  const std::vector<std::string_view> fields = split(text, ",");
  TunedAlgorithm algorithm{.milliseconds = -1, .workspaceBytes = -1};
  for (size_t index = 1; index < fields.size(); ++index) {
    const std::vector<std::string_view> pair = split(fields[index], "=");
    if (pair.size() != 2)
      throw Error("\"{:.40}\" is not a name and a value", fields[index]);
    if (pair[0] == "ms")
      algorithm.milliseconds = parseMilliseconds(pair[1]);
    else if (pair[0] == "workspace")
      algorithm.workspaceBytes = parseCount(pair[0], pair[1]);
    else
      algorithm.parameters[std::string(pair[0])] = parseCount(pair[0], pair[1]);
  }
  if (algorithm.milliseconds < 0 || algorithm.workspaceBytes < 0)
    throw Error("\"{:.60}\" lacks ms or workspace", text);
  algorithm.name = fields[0];
  return algorithm;
}

TuningRecord parseRecord(std::string_view line) {
  const std::vector<std::string_view> fields = split(line, kSpace);
  if (fields.size() < 4)
    throw Error("it needs a problem, a device, a revision and an algorithm");
  TuningRecord record{std::string(fields[0]), std::string(fields[1]), std::string(fields[2])};
  for (const std::string_view field : std::span(fields).subspan(3))
    record.ranking.push_back(parseAlgorithm(field));
  return record;
}

std::string formatRecord(const TuningRecord &record) {
  std::string line = fmt::format("{} {} {}", record.problem, record.device, record.revision);
  for (const TunedAlgorithm &algorithm : record.ranking)
    line += fmt::format(" {},ms={:.6g},workspace={}", algorithm.describe(), algorithm.milliseconds,
                        algorithm.workspaceBytes);
  return line;
}

std::string_view revisionNumber(std::string_view revision) {
  return revision.substr(revision.rfind('.') + 1);
}

struct Contents {
  std::vector<std::string> lines;
  size_t firstRecord;
};

/// A file that is missing or blank reads as a header alone.
Contents readContents(const fs::path &path) {
  std::vector<std::string> lines;
  if (std::error_code unknown; fs::exists(path, unknown))
    lines = readLines(path);
  const size_t header = std::ranges::find_if(lines, hasContent) - lines.begin();
  if (header == lines.size())
    lines.push_back(fmt::format("{} {}", kTuningFormat, kTuningVersion));
  const std::vector<std::string_view> fields = split(lines[header], kSpace);
  if (fields.size() != 2 || fields[0] != kTuningFormat)
    throw Error("{} is not a tuning database, which starts with \"{} {}\"", path.string(),
                kTuningFormat, kTuningVersion);
  if (fields[1] != kTuningVersion)
    throw Error("{} is a tuning database of version {:.20}, and this npuvae knows version {}",
                path.string(), fields[1], kTuningVersion);
  return {std::move(lines), header + 1};
}

/// Opens the file, and makes a system call on it. It stays open while the result lives.
FileDescriptor openAnd(const fs::path &path, int flags, int (*call)(int file)) {
  FileDescriptor file(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!file.isOpen() || call(file.number()) < 0)
    throw Error("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  return file;
}

} // namespace

std::string TunedAlgorithm::describe() const {
  std::string text = name;
  for (const auto &[parameter, value] : parameters)
    text += fmt::format(",{}={}", parameter, value);
  return text;
}

TuningDb::TuningDb(fs::path path, Warn warn) : path_(std::move(path)), warn_(std::move(warn)) {
  Contents contents{};
  try {
    contents = readContents(path_);
  } catch (const Error &error) {
    warn_(fmt::format("going on without tuning: {}", error.what()));
  }
  for (size_t index = contents.firstRecord; index < contents.lines.size(); ++index) {
    if (!hasContent(contents.lines[index]))
      continue;
    try {
      const TuningRecord record = parseRecord(contents.lines[index]);
      entries_.insert_or_assign({record.problem, record.device}, Entry{record, index + 1});
    } catch (const Error &error) {
      warn_(fmt::format("{}:{}: passing over a damaged record: {}", path_.string(), index + 1,
                        error.what()));
    }
  }
}

bool TuningDb::consult(const std::string &problem, const std::string &device,
                       const std::string &revision,
                       const std::function<void(const TunedAlgorithm &)> &use) const {
  const auto found = entries_.find({problem, device});
  if (found == entries_.end() || found->second.isRejected)
    return false;
  const Entry &entry = found->second;
  const bool isStale = revisionNumber(entry.record.revision) != revisionNumber(revision);
  try {
    if (isStale)
      throw Error("it is for revision {}, and this is {}", entry.record.revision, revision);
    use(entry.record.ranking.front());
    ++uses_;
    return true;
  } catch (const Error &error) {
    entry.isRejected = true;
    warn_(fmt::format("{}:{}: passing over {} record: {}; `npuvae tune` replaces it",
                      path_.string(), entry.line, isStale ? "a stale" : "an illegal",
                      error.what()));
    return false;
  }
}

void TuningDb::store(const fs::path &path, std::span<const TuningRecord> records) {
  if (path.empty())
    throw Error("there is no home folder for the tuning database; name a file for it");
  if (fs::exists(path) && !fs::is_regular_file(path))
    throw Error("the tuning database {} must be a file", path.string());
  // The database itself is replaced, so it cannot hold the lock.
  const fs::path lockPath = resolveDestination(path) += ".lock";
  std::error_code reportedByOpen;
  fs::create_directories(lockPath.parent_path(), reportedByOpen);
  const FileDescriptor turn =
      openAnd(lockPath, O_RDWR | O_CREAT, [](int file) { return flock(file, LOCK_EX); });

  std::vector<std::string> lines = readContents(path).lines;
  for (const TuningRecord &record : records) {
    std::erase_if(lines, [&](const std::string &line) {
      if (!line.starts_with(record.problem))
        return false;
      const std::vector<std::string_view> fields = split(line, kSpace);
      return fields.size() > 1 && fields[0] == record.problem && fields[1] == record.device;
    });
    lines.push_back(formatRecord(record));
  }
  std::string text;
  for (const std::string &line : lines)
    text += line + '\n';

  Staging staging(path);
  writeFile(staging.path(), asBytes(text));
  openAnd(staging.path(), O_WRONLY, fsync);
  staging.commit();
}

fs::path TuningDb::defaultPath() {
  if (const auto named = environmentValue("NPUVAE_TUNING_DB"))
    return *named;
  const fs::path cache = userCacheFolder();
  return cache.empty() ? cache : cache / "tuning.txt";
}

} // namespace npuvae::meta
