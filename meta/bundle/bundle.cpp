#include "meta/bundle/bundle.h"

#include "meta/bundle/layers_json.h"
#include "meta/bundle/shared_weights.h"
#include "meta/dd/op_list_meta.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/foreign_files.h"

#include <algorithm>

namespace npuvae::meta {
namespace fs = std::filesystem;
namespace {

/// All numbers have one width, so that name order is run order.
std::string streamFile(size_t index, size_t count) {
  const size_t digits = std::max<size_t>(4, std::to_string(count).size());
  return fmt::format("{}/{:0{}}.bin", kStreamFolder, index, digits);
}

void writeContents(const fs::path &folder, const BundleContents &contents,
                   const std::optional<fs::path> &otherSize) {
  Manifest manifest{contents.interface, std::nullopt, contents.whyNoDevice, contents.conventions};
  const auto add = [&](const std::string &name, std::span<const std::byte> bytes) {
    writeFile(folder / name, bytes);
    manifest.checksums[name] = checksum(bytes);
  };

  const MetaFiles files = toDdMeta(contents.opList);
  add(kMetaFile, asBytes(formatDdMeta(files.meta)));
  if (!otherSize || !shareConstants(folder, *otherSize, files.constants))
    writePieces(folder / kConstantsFile, files.constants);
  manifest.checksums[kConstantsFile] = checksumOfPieces(files.constants);
  if (const auto &device = contents.device) {
    if (!otherSize || !sharePackedWeights(folder, *otherSize, device->weights))
      writeFile(folder / kWeightsFile, device->weights);
    manifest.checksums[kWeightsFile] = checksum(device->weights);
    add(kLayersFile, asBytes(formatLayerMap(device->layerMap)));
    for (size_t i = 0; i < device->streams.size(); ++i)
      add(streamFile(i, device->streams.size()), device->streams[i]);
    manifest.device = device::DeviceProgram{.overlay = device->overlay,
                                            .scratchBytes = device->scratchBytes,
                                            .inputs = device->inputs,
                                            .outputs = device->outputs,
                                            .kernelSets = device->kernelSets,
                                            .bindings = device->bindings};
  }
  writeFile(folder / kManifestFile, asBytes(formatManifest(manifest)));
}

} // namespace

void writeBundle(const fs::path &folder, const BundleContents &contents,
                 const std::optional<fs::path> &otherSize) {
  // An update moves only the files that the manifest lists.
  if (otherSize && fs::exists(folder))
    throw Error("{} exists, and only a new bundle can share weights", folder.string());
  replaceBundleFiles(folder,
                     [&](const fs::path &staging) { writeContents(staging, contents, otherSize); });
}

Bundle::Bundle(fs::path folder)
    : folder_(std::move(folder)), lock_(FolderLock::forReading(folder_)),
      manifest_(readManifest(folder_)) {
  for (const auto &[name, expected] : manifest_.checksums) {
    const fs::path path = folder_ / name;
    if (name == kWeightsFile && hasSharedWeights(folder_) &&
        checksumOfSharedWeights(folder_) == expected)
      continue;
    if (!fs::exists(path))
      throw Error("{} is missing; copy the bundle again, or compile the model again",
                  path.string());
    if (checksumOfFile(path) == expected)
      continue;
    refuseLfsPointer(path, asText(readFile(path)));
    throw Error("{} does not match its checksum, so it is damaged, edited or from another "
                "bundle; copy the bundle again, or compile the model again",
                path.string());
  }
}

std::string Bundle::contentKey() const {
  std::string key;
  for (const char *name : {kMetaFile, kConstantsFile, kWeightsFile}) {
    const auto listed = manifest_.checksums.find(name);
    if (listed == manifest_.checksums.end())
      throw Error("{} does not list {}", (folder_ / kManifestFile).string(), name);
    key += listed->second;
  }
  return key;
}

ops::OpList Bundle::loadOpList() const {
  const fs::path path = folder_ / kMetaFile;
  const DdMeta meta = readDdMeta(path);
  return within(path.string(), [&] {
    ops::OpList list = toOpList(meta, folder_);
    if (list.shapesOf(list.inputs) != storedShapesOf(interface().inputs) ||
        list.shapesOf(list.outputs) != storedShapesOf(interface().outputs))
      throw Error("its input and output are not those in {}", kManifestFile);
    return list;
  });
}

device::DeviceProgram Bundle::loadDeviceProgram() const {
  if (!manifest_.device)
    throw Error("{} runs on the cpu back end only: {}", folder_.string(), manifest_.whyNoDevice);
  device::DeviceProgram program = *manifest_.device;
  program.weights = readPackedWeights(folder_);
  program.layerMap = loadLayerMap();
  for (const auto &file : manifest_.checksums)
    if (fs::path(file.first).parent_path() == kStreamFolder)
      program.streams.push_back(readFile(folder_ / file.first));
  return program;
}

device::LayerMap Bundle::loadLayerMap() const {
  return readLayerMap(folder_ / kLayersFile);
}

} // namespace npuvae::meta
