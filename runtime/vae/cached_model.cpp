#include "runtime/vae/cached_model.h"

#include "meta/bundle/bundle_folder.h"
#include "meta/bundle/vae_conventions_json.h"
#include "runtime/status_error.h"
#include "runtime/vae/cache_folder.h"
#include "support/files.h"
#include "support/process.h"

#include <sstream>

namespace npuvae::runtime {
namespace fs = std::filesystem;
namespace {

fs::path installedCompiler() {
  std::error_code absent;
  fs::path compiler = fs::canonical(compilerPath(), absent);
  if (absent)
    throw StatusError(NPUVAE_COMPILE_FAILED,
                      "there is no compiler at {}, so only bundles can be opened",
                      compilerPath().string());
  return compiler;
}

/// All that tells this request's folder from those of the same file and part.
std::string variantOf(const ModelRequest &request) {
  std::string text = request.precision;
  if (request.step != meta::ClipStep::Whole)
    text += fmt::format(", {} step", nameOf(request.step));
  if (request.timestep != 0)
    text += fmt::format(", timestep {}", request.timestep);
  return text;
}

void tell(const Log &log, std::string_view message) {
  if (log)
    log(message);
}

} // namespace

CachedModel::CachedModel(ModelRequest request, Log log, Log warn)
    : request_(std::move(request)), log_(std::move(log)), warn_(std::move(warn)),
      cache_(sizeCacheFolder()) {
  if (cache_.empty() || !makeWritable(cache_)) {
    tell(warn_, "the user's cache cannot be written, so what is compiled now will not be kept");
    cache_ = temporary_.emplace().path();
  }
  key_ = fmt::format("{}\n{}\n{}\n{}\n{}", installedCompiler().string(), nameOf(request_.part),
                     variantOf(request_), request_.isCpuOnly,
                     request_.identity.empty() ? request_.path.string() : '#' + request_.identity);
  folder_ = cache_ / checksum(asBytes(key_));
  if (const auto lock = meta::FolderLock::forReading(cache_); loadRecord())
    return;
  if (const auto lock = meta::FolderLock::forWriting(cache_); !loadRecord())
    writeRecord();
}

bool CachedModel::loadRecord() {
  const Json record = readCurrentRecord(folder_, key_);
  if (record.is_null() || !record["families"].contains(request_.family))
    return false;
  conventions_ = meta::readConventions(record["families"][request_.family]);
  return true;
}

void CachedModel::writeRecord() {
  const TemporaryFolder scratch;
  const fs::path file = scratch.path() / "description.json";
  std::vector<std::string> options = {"-o", file};
  if (!request_.family.empty())
    options.push_back("--family=" + request_.family);
  runCompiler("describe", options);
  const Json description = readJsonFile(file);

  Json record = readCurrentRecord(folder_, key_);
  if (record.is_null()) {
    fs::remove_all(folder_);
    const std::string title =
        fmt::format("{} ({}{}{}){}", request_.path.string(), nameOf(request_.part),
                    request_.precision.empty() ? "" : ", ", variantOf(request_),
                    request_.isCpuOnly ? " for cpu" : "");
    record = {{"key", quote(key_)}, {"title", Json::parse(quote(title))}};
    record["files"] = {stamped(installedCompiler()), stamped(meta::TuningDb::defaultPath())};
    const fs::path base = is_directory(request_.path) ? request_.path : request_.path.parent_path();
    if (request_.identity.empty()) {
      for (const std::string &name : stringsAt(description, "files"))
        record["files"].push_back(stamped(base / name));
      // A name that is not UTF-8 does not survive the description.
      if (!is_directory(request_.path))
        record["files"].push_back(stamped(request_.path));
    }
  }
  record["families"][request_.family] = objectAt(description, "vae");
  conventions_ = meta::readConventions(record["families"][request_.family]);
  replaceFile(folder_ / kModelRecord, asBytes(record.dump()));
}

fs::path CachedModel::bundleOf(const Shape &inputShape) const {
  return folder_ / fmt::format("{}", fmt::join(inputShape, "x"));
}

void CachedModel::prepare(const Shape &inputShape) {
  const int64_t limitBytes = sizeCacheLimitBytes();
  const fs::path bundle = bundleOf(inputShape);
  if (const auto lock = meta::FolderLock::forReading(cache_); loadRecord() && fs::exists(bundle))
    return;
  const auto lock = meta::FolderLock::forWriting(cache_);
  if (!loadRecord())
    writeRecord();
  if (!fs::exists(bundle))
    compile(bundle);
  pruneSizeCache(cache_, limitBytes, bundle);
}

Decoder CachedModel::open(const Shape &inputShape, const DecoderOptions &options) {
  const int64_t limitBytes = sizeCacheLimitBytes();
  const fs::path bundle = bundleOf(inputShape);
  if (const auto lock = meta::FolderLock::forReading(cache_); loadRecord())
    if (std::optional<Decoder> decoder = openIfSound(bundle, options))
      return std::move(*decoder);

  // Processes that start together wait for the first, and do not all compile.
  const auto lock = meta::FolderLock::forWriting(cache_);
  if (loadRecord())
    if (std::optional<Decoder> decoder = openIfSound(bundle, options))
      return std::move(*decoder);
  if (loadRecord() && fs::exists(bundle)) {
    // The damage may lie in what all its sizes share.
    tell(warn_, fmt::format("{} is damaged, so the model is compiled again", bundle.string()));
    fs::remove_all(folder_);
  }
  if (!loadRecord())
    writeRecord();
  compile(bundle);
  pruneSizeCache(cache_, limitBytes, bundle);
  return Decoder(bundle, options);
}

std::optional<Decoder> CachedModel::openIfSound(const fs::path &bundle,
                                                const DecoderOptions &options) const {
  try {
    std::error_code onlyOrdersPruning;
    fs::last_write_time(bundle, fs::file_time_type::clock::now(), onlyOrdersPruning);
    return Decoder(bundle, options);
  } catch (const StatusError &error) {
    if (error.status() != NPUVAE_BAD_BUNDLE)
      throw;
    return std::nullopt;
  }
}

void CachedModel::compile(const fs::path &bundle) {
  const std::string shape = bundle.filename();
  tell(log_, fmt::format("compiling {} for {}", request_.path.string(), shape));
  const Staging staging(bundle);
  std::vector<std::string> options = {"-o", staging.path(), "--input-shape=" + shape};
  if (!request_.precision.empty())
    options.push_back("--precision=" + request_.precision);
  if (request_.isCpuOnly)
    options.emplace_back("--cpu-only");
  if (request_.step != meta::ClipStep::Whole)
    options.push_back(fmt::format("--step={}", nameOf(request_.step)));
  if (request_.timestep != 0)
    options.push_back(fmt::format("--timestep={}", request_.timestep));
  for (const CachedSize &other : listCachedSizes(cache_))
    if (other.bundle.parent_path() == folder_) {
      options.push_back("--share-weights-with=" + other.bundle.string());
      break;
    }
  runCompiler("compile-model", options);
  fs::rename(staging.path(), bundle);
  fs::last_write_time(bundle, fs::file_time_type::clock::now());
}

void CachedModel::runCompiler(const std::string &command,
                              const std::vector<std::string> &options) const {
  // The path is absolute, so it cannot be taken for an option.
  std::vector<std::string> words = {compilerPath(), "--log-level=warn", command, request_.path,
                                    fmt::format("--part={}", nameOf(request_.part))};
  words.insert(words.end(), options.begin(), options.end());
  const ProgramResult result =
      failingAs(NPUVAE_COMPILE_FAILED, [&] { return captureProgram(std::move(words)); });
  constexpr std::string_view kError = "error: ", kWarning = "warning: ";
  // The text tells of a failure even in a process that ignores SIGCHLD.
  const size_t error = ('\n' + result.output).find(fmt::format("\n{}", kError));
  if (error != std::string::npos || result.exitStatus != 0)
    throw StatusError(NPUVAE_COMPILE_FAILED, "{}",
                      result.output.substr(error == std::string::npos ? 0 : error + kError.size()));
  std::istringstream lines(result.output);
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with(kWarning))
      tell(warn_, line.substr(kWarning.size()));
}

} // namespace npuvae::runtime
