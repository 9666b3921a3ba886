// The library's entry points, and the factory that makes a provider for each session.
#include "integrations/onnxruntime/options.h"
#include "integrations/onnxruntime/provider.h"

namespace npuvae::ort {
namespace {

/// npuvae finds the NPU itself and works on host memory, so it is listed with the processor, which
/// every machine has.
size_t listDevices(OrtEpFactory &factory, std::span<const OrtHardwareDevice *const> devices,
                   std::span<OrtEpDevice *> listed) {
  for (const OrtHardwareDevice *each : devices) {
    Ort::ConstHardwareDevice device(each);
    if (device.Type() == OrtHardwareDeviceType_CPU && !listed.empty()) {
      listed[0] = Ort::EpDevice(factory, device).release();
      return 1;
    }
  }
  return 0;
}

template <typename Made>
OrtStatus *makeNone(Made **made) {
  *made = nullptr;
  return nullptr;
}

OrtEpFactory makeFactory() {
  OrtEpFactory factory{ORT_API_VERSION};
  factory.GetName = [](const OrtEpFactory *) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory *) noexcept { return "npuvae"; };
  factory.GetVendorId = [](const OrtEpFactory *) noexcept { return uint32_t(0); };
  factory.GetVersion = [](const OrtEpFactory *) noexcept { return npuvae_version(); };
  factory.GetSupportedDevices = [](OrtEpFactory *self, const OrtHardwareDevice *const *devices,
                                   size_t deviceCount, OrtEpDevice **listed, size_t room,
                                   size_t *count) noexcept {
    return statusOf([&] { *count = listDevices(*self, {devices, deviceCount}, {listed, room}); });
  };
  factory.CreateEp = [](OrtEpFactory *, const OrtHardwareDevice *const *,
                        const OrtKeyValuePairs *const *, size_t, const OrtSessionOptions *session,
                        const OrtLogger *logger, OrtEp **provider) noexcept {
    return statusOf(
        [&] { *provider = std::make_unique<Provider>(readOptions(session), logger).release(); });
  };
  factory.ReleaseEp = [](OrtEpFactory *, OrtEp *provider) noexcept {
    delete static_cast<Provider *>(provider);
  };
  // ONNX Runtime calls these without asking whether they are there.
  factory.CreateAllocator = [](OrtEpFactory *, const OrtMemoryInfo *, const OrtKeyValuePairs *,
                               OrtAllocator **made) noexcept { return makeNone(made); };
  factory.ReleaseAllocator = [](OrtEpFactory *, OrtAllocator *) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory *, OrtDataTransferImpl **made) noexcept {
    return makeNone(made);
  };
  factory.IsStreamAware = [](const OrtEpFactory *) noexcept { return false; };
  return factory;
}

} // namespace
} // namespace npuvae::ort

// NOLINTBEGIN(readability-identifier-naming): these names are ONNX Runtime's.

extern "C" OrtStatus *CreateEpFactories(const char *, const OrtApiBase *base, const OrtLogger *,
                                        OrtEpFactory **factories, size_t room, size_t *count) {
  const OrtApi *api = base->GetApi(ORT_API_VERSION);
  if (!api) {
    const std::string message = "npuvae's provider was built for ONNX Runtime 1." +
                                std::to_string(ORT_API_VERSION) + " or later, but this is " +
                                base->GetVersionString();
    return base->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
  }
  Ort::InitApi(api);
  return npuvae::ort::statusOf([&] {
    if (room == 0)
      throw std::invalid_argument("there is no room for npuvae's factory");
    factories[0] = new OrtEpFactory(npuvae::ort::makeFactory());
    *count = 1;
  });
}

extern "C" OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
  delete factory;
  return nullptr;
}

// NOLINTEND(readability-identifier-naming)
