// Uses the provider from C++, and writes the model's result for a latent of ones to stdout.
//   onnxruntime_session LIBONNXRUNTIME PROVIDER MODEL
#include <onnxruntime_cxx_api.h>

#include <dlfcn.h>

#include <cstdio>

namespace {

/// The wheel's library has no name that a linker finds.
void loadOnnxRuntime(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library)
    throw std::runtime_error(dlerror());
  const auto getBase = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  Ort::InitApi(getBase()->GetApi(ORT_API_VERSION));
}

void decodeOnes(Ort::Env &env, const char *model) {
  std::vector<Ort::ConstEpDevice> devices = env.GetEpDevices();
  std::erase_if(devices, [](const Ort::ConstEpDevice &device) {
    return device.EpName() != std::string_view("NpuvaeExecutionProvider");
  });
  Ort::SessionOptions options;
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  const std::unordered_map<std::string, std::string> settings = {{"backend", "cpu"}};
  options.AppendExecutionProvider_V2(env, devices, settings);
  Ort::Session session(env, model, options);

  const std::array<int64_t, 4> shape = {1, 4, 5, 7};
  std::vector<float> ones(4 * 5 * 7, 1);
  const auto host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const Ort::Value latent =
      Ort::Value::CreateTensor(host, ones.data(), ones.size(), shape.data(), shape.size());
  const char *input = "latent", *output = "picture";
  const std::vector<Ort::Value> results = session.Run({}, &input, &latent, 1, &output, 1);
  std::fwrite(results[0].GetTensorRawData(), 1, results[0].GetTensorSizeInBytes(), stdout);
}

} // namespace

int main(int count, char **arguments) try {
  if (count != 4)
    throw std::invalid_argument("usage: onnxruntime_session LIBONNXRUNTIME PROVIDER MODEL");
  loadOnnxRuntime(arguments[1]);
  Ort::Env env;
  env.RegisterExecutionProviderLibrary("npuvae", arguments[2]);
  decodeOnes(env, arguments[3]);
  env.UnregisterExecutionProviderLibrary("npuvae");
} catch (const std::exception &failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
