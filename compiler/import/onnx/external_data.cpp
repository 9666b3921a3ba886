#include "compiler/import/onnx/external_data.h"

#include "support/error.h"
#include "support/foreign_files.h"

namespace npuvae::importer {
namespace {

namespace fs = std::filesystem;

bool isInside(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

uint64_t numberIn(const std::map<std::string, std::string> &entries, const std::string &key,
                  uint64_t otherwise) {
  uint64_t number = otherwise;
  const auto entry = entries.find(key);
  if (entry != entries.end() && llvm::StringRef(entry->second).getAsInteger(10, number))
    throw Error("its external data has the {} '{}', which is not a number", key, entry->second);
  return number;
}

} // namespace

std::unique_ptr<llvm::MemoryBuffer> mapFile(const fs::path &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path.string(), /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    throw Error("cannot read {}: {}", path.string(), buffer.getError().message());
  return std::move(*buffer);
}

llvm::StringRef ExternalData::read(const std::map<std::string, std::string> &entries,
                                   uint64_t size) {
  if (model_.empty())
    throw Error(
        "it has external data, which a model in memory cannot reach; give the model's file");
  if (!entries.contains("location"))
    throw Error("its external data has no location");
  const std::string &location = entries.at("location");
  const uint64_t offset = numberIn(entries, "offset", 0),
                 length = numberIn(entries, "length", size);
  const llvm::StringRef file = contents(location);
  if (offset > file.size() || length > file.size() - offset)
    throw Error("it takes {} bytes at offset {} of {}, which has only {} bytes", length, offset,
                location, file.size());
  return file.substr(offset, length);
}

llvm::StringRef ExternalData::contents(const std::string &location) {
  if (!files_.contains(location)) {
    const fs::path folder = fs::canonical(fs::absolute(model_).parent_path());
    std::error_code failure;
    const fs::path file = fs::weakly_canonical(folder / location, failure);
    if (failure)
      throw Error("cannot read {}: {}", location, failure.message());
    // In a Hugging Face cache the model and its data are both links into one other folder.
    if (!isInside(file, folder) && !isInside(file, fs::canonical(model_).parent_path()))
      throw Error("its external data, {}, lies outside the model's folder; export it again",
                  location);
    if (fs::file_size(file, failure) == static_cast<uintmax_t>(-1))
      throw Error("cannot read {}: {}; its external data must be copied along with the model",
                  file.string(), failure.message());
    std::unique_ptr<llvm::MemoryBuffer> mapped = mapFile(file);
    refuseLfsPointer(file, mapped->getBuffer());
    files_[location] = std::move(mapped);
  }
  return files_[location]->getBuffer();
}

} // namespace npuvae::importer
