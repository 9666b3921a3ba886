#include "tools/npuvae/decoding.h"

#include "tools/npuvae/log.h"
#include "tools/npuvae/npy.h"
#include "tools/npuvae/tuning.h"

#include <fmt/ranges.h>

namespace npuvae::tool {

runtime::Decoder openDecoder(const DecodeArguments &arguments) {
  const runtime::BackendKind asked = runtime::parseBackendKind(arguments.backend);
  const meta::TuningDb tuning = openTuningDb(arguments.tuningDb);
  runtime::Decoder decoder(arguments.bundle, {asked, arguments.threads, &tuning});
  logTuningUses(tuning);
  if (!decoder.fallbackReason().empty())
    logWarning("the NPU is not used: " + decoder.fallbackReason());
  logInfo(fmt::format("using the {} back end{}", nameOf(decoder.backend()),
                      asked == decoder.backend() ? "" : ", chosen by auto"));
  logDebug(fmt::format("{} decodes {} to {}", arguments.bundle,
                       fmt::join(decoder.input().shape, "x"),
                       fmt::join(decoder.output().shape, "x")));
  return decoder;
}

std::vector<float> readLatent(const std::filesystem::path &path, const meta::Port &port) {
  NpyArray latent = readNpy(path);
  ops::Shape batched = latent.shape;
  if (batched.size() + 1 == port.shape.size())
    batched.insert(batched.begin(), 1);
  if (batched != port.shape)
    throw Error("{} has the shape ({}), but the bundle takes ({}), with the channels {}; for "
                "another size, compile the model with --size or --input-shape",
                path.string(), fmt::join(latent.shape, "x"), fmt::join(port.shape, "x"),
                port.channelsLast ? "last" : "first");
  return std::move(latent.values);
}

} // namespace npuvae::tool
