#include "support/files.h"
#include "support/npy.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/common/picture.h"
#include "tools/inspect/trace.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/decoding.h"

#include <fmt/ranges.h>

#include <chrono>

namespace npuvae::tool {
namespace {

void writeStats(const std::filesystem::path &path, runtime::BackendKind backend,
                const std::vector<double> &wallMs) {
  const std::string json = fmt::format("{{\"backend\": \"{}\", \"wall_ms\": [{:.3f}]}}\n",
                                       nameOf(backend), fmt::join(wallMs, ", "));
  replaceFile(path, asBytes(json));
}

} // namespace

ExitStatus run(const RunArguments &arguments) {
  const bool wantsPng = hasExtension(arguments.output, ".png");
  if (!wantsPng && !hasExtension(arguments.output, ".npy"))
    throw Error("the output {} must end in .png or .npy", arguments.output);
  const PixelRange range = PixelRange::parse(arguments.decode.range);
  runtime::Decoder decoder = openDecoder(arguments.decode);
  if (wantsPng)
    requirePngShape(decoder.output());
  const std::vector<float> latent = readLatent(arguments.input, decoder.input(), arguments.decode);

  if (arguments.trace) {
    writeTrace(*arguments.trace, arguments.decode.bundle);
    logInfo("wrote the modelled timeline " + *arguments.trace);
  }

  std::vector<float> picture(elementCount(decoder.output().shape));
  std::vector<double> wallMs;
  const Progress progress = logProgress("decoding");
  for (int repeat = 0; repeat < arguments.repeat; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    decoder.decode(latent, picture,
                   [&](double fraction) { progress((repeat + fraction) / arguments.repeat); });
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    wallMs.push_back(took.count());
    logDebug(fmt::format("decoded in {:.1f} ms", took.count()));
  }

  std::vector<std::filesystem::path> written = {arguments.output};
  if (wantsPng)
    written = writePngs(arguments.output, decoder.output(), picture, range);
  else
    writeNpy(arguments.output, decoder.output().shape, picture);
  if (arguments.stats)
    writeStats(*arguments.stats, decoder.backend(), wallMs);
  for (const std::filesystem::path &path : written)
    logInfo("wrote " + path.string());
  return ExitStatus::Fine;
}

} // namespace npuvae::tool
