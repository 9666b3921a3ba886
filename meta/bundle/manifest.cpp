#include "meta/bundle/manifest.h"

#include "device/argument_names.h"
#include "meta/bundle/interface_json.h"
#include "meta/bundle/vae_conventions_json.h"
#include "meta/dd/op_list_meta.h"
#include "ops/op_rules.h"
#include "support/error_context.h"
#include "support/files.h"
#include "support/json.h"

namespace npuvae::meta {
namespace {

constexpr const char *kFormatName = "npuvae-bundle";
/// A simple interface without bindings keeps the first version, which every release reads.
constexpr int64_t kSimpleFormatVersion = 1;
constexpr int64_t kFormatVersion = 2;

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

void addHostLayouts(Json &device, const std::string &role,
                    const std::vector<device::HostLayout> &layouts, bool isSimple) {
  if (isSimple)
    device[role] = toJson(layouts.at(0));
  else
    for (const device::HostLayout &layout : layouts)
      device[role + "s"].push_back(toJson(layout));
}

std::vector<device::HostLayout> readHostLayouts(const Json &device, const std::string &role,
                                                bool isSimple) {
  if (isSimple)
    return {readHostLayout(objectAt(device, role))};
  std::vector<device::HostLayout> layouts;
  for (const Json &json : arrayAt(device, role + "s"))
    layouts.push_back(readHostLayout(json));
  return layouts;
}

constexpr const char *kConventionsKey = "vae";
constexpr const char *kBindingsKey = "bindings";

Json toJson(const std::vector<device::Binding> &bindings) {
  Json json = Json::array();
  for (const auto [buffer, firstByte] : bindings)
    json.push_back({{"buffer", overlay::nameOf(buffer)}, {"first_byte", firstByte}});
  return {{"arguments", json}};
}

std::vector<device::Binding> readBindings(const Json &run) {
  std::vector<device::Binding> bindings;
  for (const Json &json : arrayAt(run, "arguments")) {
    const std::string name = stringAt(json, "buffer");
    const std::optional<overlay::Argument> buffer = overlay::findArgument(name);
    if (!buffer)
      throw Error("a run is bound to {}, which is no host buffer", quote(name));
    bindings.push_back({*buffer, countAt(json, "first_byte")});
  }
  return bindings;
}

/// Taken over the compact form with sorted keys, so white space and key order do not count.
std::string checksumOf(Json json) {
  json.erase("crc32");
  return checksum(asBytes(json.dump()));
}

Manifest fromJson(const Json &json) {
  const int64_t version = countAt(json, "format_version");
  const bool isSimple = version == kSimpleFormatVersion;
  if (!isSimple && version != kFormatVersion)
    throw Error(
        "the bundle has format version {}, and this npuvae reads up to version {}; use a newer "
        "npuvae, or compile the model again",
        version, kFormatVersion);
  if (stringAt(json, "crc32") != checksumOf(json))
    throw Error("it does not match its checksum, so it is damaged; compile the model again");

  Manifest manifest{readInterface(json, isSimple)};
  if (json.contains("device")) {
    const Json &device = objectAt(json, "device");
    manifest.device = device::DeviceProgram{.overlay = stringAt(device, "overlay"),
                                            .scratchBytes = countAt(device, "scratch_bytes"),
                                            .inputs = readHostLayouts(device, "input", isSimple),
                                            .outputs = readHostLayouts(device, "output", isSimple)};
    if (device.contains("kernel_sets"))
      manifest.device->kernelSets = stringsAt(device, "kernel_sets");
    if (!isSimple && device.contains(kBindingsKey))
      for (const Json &run : arrayAt(device, kBindingsKey))
        manifest.device->bindings.push_back(readBindings(run));
  } else {
    manifest.whyNoDevice = stringAt(json, "why_no_device");
  }
  if (json.contains(kConventionsKey))
    manifest.conventions = readConventions(objectAt(json, kConventionsKey));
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
  const bool isSimple =
      manifest.interface.isSimple() && (!manifest.device || manifest.device->bindings.empty());
  Json json = toJson(manifest.interface, isSimple);
  json.update({{"format", kFormatName},
               {"format_version", isSimple ? kSimpleFormatVersion : kFormatVersion},
               {"files", manifest.checksums}});
  if (const auto &device = manifest.device) {
    json["device"] = {{"overlay", device->overlay},
                      {"kernel_sets", device->kernelSets},
                      {"scratch_bytes", device->scratchBytes}};
    addHostLayouts(json["device"], "input", device->inputs, isSimple);
    addHostLayouts(json["device"], "output", device->outputs, isSimple);
    for (const std::vector<device::Binding> &run : device->bindings)
      json["device"][kBindingsKey].push_back(toJson(run));
  } else {
    // It quotes names from the model, which need not be valid UTF-8.
    json["why_no_device"] = Json::parse(quote(manifest.whyNoDevice));
  }
  if (manifest.conventions != VaeConventions())
    json[kConventionsKey] = toJson(manifest.conventions);
  json["crc32"] = checksumOf(json);
  return formatJson(json, 2) + '\n';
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
