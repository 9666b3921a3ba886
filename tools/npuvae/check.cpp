#include "compiler/compile.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/decoding.h"
#include "tools/npuvae/log.h"
#include "tools/npuvae/picture.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace npuvae::tool {
namespace {

std::vector<float> randomLatent(const meta::Port &port) {
  logInfo("no --input, so the latent is seeded normal noise");
  std::mt19937 engine(0); // NOLINT(bugprone-random-generator-seed): checks must repeat
  std::normal_distribution<float> normal;
  std::vector<float> latent(meta::countElements(port.shape));
  std::ranges::generate(latent, [&] { return normal(engine); });
  return latent;
}

} // namespace

ExitStatus check(const CheckArguments &arguments) {
  const PixelRange range = PixelRange::parse(arguments.decode.range);
  runtime::Decoder decoder = openDecoder(arguments.decode);
  const compiler::FloatTensor latent{decoder.input().shape,
                                     arguments.input ? readLatent(*arguments.input, decoder.input())
                                                     : randomLatent(decoder.input())};

  const compiler::FloatTensor expected = compiler::evaluateOnnx(
      arguments.model, latent, arguments.decode.threads, logProgress("evaluating in fp32"));
  if (expected.shape != decoder.output().shape)
    throw Error("{} gives {} and the bundle {}, so the bundle is of another model", arguments.model,
                fmt::join(expected.shape, "x"), fmt::join(decoder.output().shape, "x"));
  std::vector<float> actual(expected.values.size());
  decoder.decode(latent.values, actual, logProgress("decoding"));

  const Fidelity fidelity = compare(expected.values, actual, range);
  fmt::print("PSNR: {:.2f} dB (clipped to {})\nSNR: {:.2f} dB\nLargest error: {:.4g}\n",
             fidelity.psnrDb, arguments.decode.range, fidelity.snrDb, fidelity.largestError);
  if (!std::isfinite(fidelity.largestError))
    logError("a picture holds NaN or infinite values");
  else if (arguments.minPsnr && !(fidelity.psnrDb >= *arguments.minPsnr))
    logError(fmt::format("the PSNR is below {} dB", *arguments.minPsnr));
  else
    return ExitStatus::Fine;
  return ExitStatus::Differs;
}

} // namespace npuvae::tool
