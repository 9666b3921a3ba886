#include "meta/bundle/manifest.h"

#include "meta/dd/op_list_meta.h"
#include "ops/op_rules.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/json.h"
#include "support/limits.h"

namespace npuvae::meta {
namespace {

constexpr const char *kFormatName = "npuvae-bundle";
constexpr int64_t kFormatVersion = 1;

constexpr std::pair<const char *, int64_t device::HostLayout::*> kLayoutFields[] = {
    {"buffer_bytes", &device::HostLayout::bufferBytes},
    {"first_byte", &device::HostLayout::firstByte},
    {"pixels_per_row", &device::HostLayout::pixelsPerRow},
    {"row_bytes", &device::HostLayout::rowBytes},
    {"channels_per_plane", &device::HostLayout::channelsPerPlane},
    {"plane_bytes", &device::HostLayout::planeBytes},
};

constexpr const char *kLowPartKey = "low_part_bytes";

Json toJson(const device::HostLayout &layout) {
  Json json;
  for (const auto &[key, field] : kLayoutFields)
    json[key] = layout.*field;
  if (layout.parts() > 1)
    json[kLowPartKey] = layout.lowPartBytes;
  return json;
}

device::HostLayout readHostLayout(const Json &json) {
  device::HostLayout layout{};
  for (const auto &[key, field] : kLayoutFields)
    layout.*field = countAt(json, key);
  if (json.contains(kLowPartKey))
    layout.lowPartBytes = countAt(json, kLowPartKey);
  return layout;
}

Json toJson(const Port &port) {
  return {{"shape", port.shape}, {"layout", port.channelsLast ? "NHWC" : "NCHW"}};
}

Port readPort(const Json &json) {
  Port port{countsAt(json, "shape"), stringAt(json, "layout") == "NHWC"};
  const double count = uncheckedElementCount(port.shape);
  if (port.shape.size() < 3 || port.shape.size() > 4 || count < 1 ||
      count > limits::kTensorElements)
    throw Error("the shape {:.60} holds no image", json["shape"].dump());
  return port;
}

/// Taken over the compact form with sorted keys, so white space and key order do not count.
std::string checksumOf(Json json) {
  json.erase("crc32");
  return checksum(asBytes(json.dump()));
}

Manifest fromJson(const Json &json) {
  if (const int64_t version = countAt(json, "format_version"); version != kFormatVersion)
    throw Error("the bundle has format version {}, and this npuvae reads version {}; use a newer "
                "npuvae, or compile the model again",
                version, kFormatVersion);
  if (stringAt(json, "crc32") != checksumOf(json))
    throw Error("it does not match its checksum, so it is damaged; compile the model again");

  Manifest manifest{{readPort(objectAt(json, "input")), readPort(objectAt(json, "output"))}};
  if (json.contains("device")) {
    const Json &device = objectAt(json, "device");
    manifest.device = device::DeviceProgram{.overlay = stringAt(device, "overlay"),
                                            .scratchBytes = countAt(device, "scratch_bytes"),
                                            .input = readHostLayout(objectAt(device, "input")),
                                            .output = readHostLayout(objectAt(device, "output"))};
    if (device.contains("kernel_sets"))
      manifest.device->kernelSets = stringsAt(device, "kernel_sets");
  } else {
    manifest.whyNoDevice = stringAt(json, "why_no_device");
  }
  const Json &files = objectAt(json, "files");
  for (const auto &item : files.items()) {
    const std::filesystem::path name = item.key();
    if (name.is_absolute() || std::ranges::count(name, "..") != 0)
      throw Error("it lists {}, which lies outside the bundle", quote(item.key()));
    manifest.checksums[item.key()] = stringAt(files, item.key());
  }
  return manifest;
}

bool namesOurFormat(const Json &json) {
  return json.contains("format") && json["format"] == kFormatName;
}

} // namespace

bool isBundleFileName(const std::filesystem::path &name) {
  constexpr std::array kOwnNames = {kManifestFile, kMetaFile, kConstantsFile, kWeightsFile,
                                    kLayersFile};
  const bool isNumbered = name.stem().string().find_first_not_of("0123456789") == std::string::npos;
  return std::ranges::count(kOwnNames, name.string()) != 0 ||
         (name.parent_path() == kStreamFolder && name.extension() == ".bin" && isNumbered);
}

std::string formatManifest(const Manifest &manifest) {
  Json json = {{"format", kFormatName},
               {"format_version", kFormatVersion},
               {"input", toJson(manifest.interface.input)},
               {"output", toJson(manifest.interface.output)},
               {"files", manifest.checksums}};
  if (const auto &device = manifest.device)
    json["device"] = {{"overlay", device->overlay},
                      {"kernel_sets", device->kernelSets},
                      {"scratch_bytes", device->scratchBytes},
                      {"input", toJson(device->input)},
                      {"output", toJson(device->output)}};
  else
    // It quotes names from the model, which need not be valid UTF-8.
    json["why_no_device"] = Json::parse(quote(manifest.whyNoDevice));
  json["crc32"] = checksumOf(json);
  return json.dump(2) + '\n';
}

Manifest readManifest(const std::filesystem::path &folder) {
  const std::filesystem::path path = folder / kManifestFile;
  if (!std::filesystem::exists(path))
    throw Error("{} is not a bundle: there is no {}; `npuvae compile-model` makes bundles",
                folder.string(), path.string());
  const Json json = readJsonFile(path);
  if (!namesOurFormat(json))
    throw Error("{} is not a bundle: its {} is not npuvae's", folder.string(), kManifestFile);
  return within(path.string(), [&] { return fromJson(json); });
}

bool isBundle(const std::filesystem::path &folder) {
  try {
    return namesOurFormat(readJsonFile(folder / kManifestFile));
  } catch (const Error &) {
    return false;
  }
}

} // namespace npuvae::meta
