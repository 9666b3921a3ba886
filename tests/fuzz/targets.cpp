#include "tests/fuzz/targets.h"

#include "compiler/import/checkpoint/checkpoint.h"
#include "compiler/import/onnx/sources.h"
#include "device/host_access.h"
#include "meta/bundle/bundle.h"
#include "meta/bundle/layers_json.h"
#include "meta/bundle/shared_weights.h"
#include "meta/dd/op_list_meta.h"
#include "meta/diff/diff.h"
#include "meta/tuning/conv_cases.h"
#include "runtime/cpu/tuning.h"
#include "runtime/host_image.h"
#include "runtime/sim/simulator.h"
#include "runtime/vae/cache_folder.h"
#include "support/json.h"
#include "support/npy.h"
#include "support/safetensors.h"
#include "tools/common/clip_reader.h"
#include "tools/common/picture_reader.h"

namespace npuvae::fuzz {
namespace {

namespace fs = std::filesystem;

const fs::path kStoredBundle = NPUVAE_SOURCE_DIR "/tests/stored/bundle_v1";

/// A copy of the stored bundle, whose files the targets replace.
const fs::path &workFolder() {
  static const Staging kFolder(fs::temp_directory_path() / "npuvae-fuzz");
  if (!fs::exists(kFolder.path()))
    fs::copy(kStoredBundle, kFolder.path(), fs::copy_options::recursive);
  return kFolder.path();
}

fs::path saved(const char *name, std::string_view bytes) {
  writeFile(workFolder() / name, asBytes(bytes));
  return workFolder() / name;
}

/// What comes before the first zero byte, and what comes after it.
std::pair<std::string_view, std::string_view> cutAtZero(std::string_view bytes) {
  const size_t zero = std::min(bytes.find('\0'), bytes.size());
  return {bytes.substr(0, zero), bytes.substr(std::min(zero + 1, bytes.size()))};
}

/// Runs every part, whatever the ones before have refused.
template <typename... Parts>
void attempt(const Parts &...parts) {
  const auto run = [](const auto &part) {
    try {
      part();
    } catch (const Error &) {                // NOLINT(bugprone-empty-catch): refusing is fine.
    } catch (const fs::filesystem_error &) { // NOLINT(bugprone-empty-catch): and so is this.
    }
  };
  (run(parts), ...);
}

void readMeta(std::string_view bytes) {
  static const meta::DdMeta kStored = meta::readDdMeta(kStoredBundle / "meta.json");
  meta::DdMeta read = meta::readDdMeta(saved("other.json", bytes));
  attempt([&] { meta::diff(kStored, read); }, [&] { meta::refreshChecksums(read, workFolder()); },
          [&] { meta::toDdMeta(meta::toOpList(read, workFolder())); });
}

/// The bytes are a manifest, a zero and layers.json. The checksums are mended, or they would stop
/// every input at the door.
void openBundle(std::string_view bytes) {
  const auto [text, layers] = cutAtZero(bytes);
  Json manifest = parseJson(text, "the manifest");
  if (manifest.contains("files") && manifest["files"].is_object()) {
    manifest["files"]["layers.json"] = checksum(asBytes(layers));
    manifest.erase("crc32");
    manifest["crc32"] = checksum(asBytes(manifest.dump()));
  }
  saved("manifest.json", manifest.dump());
  saved("layers.json", layers);
  const meta::Bundle bundle(workFolder());
  attempt([&] { bundle.loadOpList(); },
          [&] {
            const device::DeviceProgram program = bundle.loadDeviceProgram();
            const runtime::HostImages images(program.inputs,
                                             storedShapesOf(bundle.interface().inputs));
            runtime::requireRunnable(program);
            runtime::kernelSetsOf(program);
          });
}

const device::BufferSizes &storedBufferSizes() {
  static const device::BufferSizes kSizes =
      device::bufferSizesOf(meta::Bundle(kStoredBundle).loadDeviceProgram());
  return kSizes;
}

/// The check before a real NPU.
bool passesChecker(std::string_view stream) {
  bool passes = false;
  attempt([&] {
    device::requireInsideBuffers(asBytes(stream), storedBufferSizes());
    passes = true;
  });
  return passes;
}

/// What the checker lets through must stay inside the buffers on the simulator.
void runStream(std::string_view bytes) {
  const device::BufferSizes &sizes = storedBufferSizes();
  const bool isSafe = passesChecker(bytes);
  std::array<Bytes, overlay::kMaxArguments> buffers;
  sim::HostBuffers host;
  for (size_t index = 0; index < sizes.size(); ++index)
    host[index] = buffers[index] = Bytes(sizes[index]);
  try {
    sim::Simulator(core::KernelSet::Attention, host, 1).run(asBytes(bytes));
  } catch (const Error &error) {
    const std::string_view message = error.what();
    if (isSafe && message.starts_with("out of bounds: descriptor") &&
        message.find("of shim") != message.npos && message.find("covers bytes") != message.npos)
      throw std::logic_error(error.what());
  }
}

void useTuning(std::string_view bytes) {
  static const ops::OpList kList = meta::Bundle(kStoredBundle).loadOpList();
  const fs::path file = saved("tuning.txt", bytes);
  const meta::TuningDb database(file, [](const std::string &) {});
  cpu::findTunedChoices(kList, 1, &database);
  attempt([&] { meta::readConvProblems(file); },
          [&] {
            for (const meta::ConvCase &conv : meta::readConvCases(file))
              conv.operations();
          });
}

void readPictures(std::string_view bytes) {
  constexpr tool::PixelRange kRange{-1, 1};
  attempt([&] { tool::decodePicture(asBytes(bytes), kRange); },
          [&] {
            const tool::ClipReader clip(saved("clip.npy", bytes), kRange);
            clip.read(clip.frames() - 1, 1);
          });
}

/// The bytes are a config, a zero and a safetensors file. That is read with the config and alone.
void readCheckpoint(std::string_view bytes) {
  const auto [config, weights] = cutAtZero(bytes);
  const fs::path folder = saved("checkpoint/config.json", config).parent_path();
  saved("checkpoint/diffusion_pytorch_model.safetensors", weights);
  for (const fs::path &path : {folder, saved("alone/vae.safetensors", weights)})
    for (const meta::VaePart part : {meta::VaePart::Decoder, meta::VaePart::Encoder})
      attempt([&] {
        const importer::Checkpoint checkpoint(path, part);
        checkpoint.conventions();
        const int64_t side = 2 * checkpoint.enlargement();
        importModel(checkpoint, {side, side});
      });
}

/// The bytes are a model's record, a zero and a delta of the stored bundle's weights.
void readCache(std::string_view bytes) {
  static const Bytes kBase = readFile(kStoredBundle / "weights.bin");
  const auto parts = cutAtZero(bytes);
  const fs::path model = saved("cache/00000000/model.json", parts.first).parent_path();
  const fs::path delta = saved("cache/00000000/1x4/weights.delta", parts.second);
  writeFile(delta.parent_path() / "weights.base", kBase);
  attempt([&] { runtime::readCurrentRecord(model, "key"); },
          [&] { runtime::listCachedSizes(model.parent_path()); },
          [&] { meta::readPackedWeights(delta.parent_path()); });
}

} // namespace

void feed(std::string_view target, std::string_view bytes) {
  if (target == "onnx")
    attempt([&] { importModel(importer::OnnxFile(saved("model.onnx", bytes)), {16, 16}); });
  else if (target == "meta")
    attempt([&] { readMeta(bytes); });
  else if (target == "bundle")
    attempt([&] { openBundle(bytes); });
  else if (target == "checker")
    passesChecker(bytes);
  else if (target == "stream")
    runStream(bytes);
  else if (target == "latent")
    attempt([&] { parseNpy(bytes); }, [&] { parseSafetensors(bytes); },
            [&] { listSafetensors(saved("weights.safetensors", bytes)); });
  else if (target == "tuning")
    useTuning(bytes);
  else if (target == "picture")
    readPictures(bytes);
  else if (target == "checkpoint")
    readCheckpoint(bytes);
  else if (target == "cache")
    readCache(bytes);
  else
    throw std::invalid_argument("there is no such target");
}

} // namespace npuvae::fuzz
