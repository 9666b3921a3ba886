#include "compiler/driver/compile.h"
#include "meta/bundle/bundle.h"
#include "tools/check/check_report.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/decoding.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace npuvae::tool {
namespace {

std::vector<float> randomLatent(const meta::Port &port) {
  logInfo("no --input, so the latent is seeded normal noise");
  std::mt19937 engine(0);
  std::normal_distribution<float> normal;
  std::vector<float> latent(elementCount(port.shape));
  std::ranges::generate(latent, [&] { return normal(engine); });
  return latent;
}

ExitStatus judge(const Fidelity &fidelity, std::optional<double> minPsnr) {
  if (!std::isfinite(fidelity.largestError))
    logError("a picture holds NaN or infinite values");
  else if (minPsnr && !(fidelity.psnrDb >= *minPsnr))
    logError(fmt::format("the PSNR is below {} dB", *minPsnr));
  else
    return ExitStatus::Fine;
  return ExitStatus::Differs;
}

} // namespace

ExitStatus check(const CheckArguments &arguments) {
  if (arguments.html && !hasExtension(*arguments.html, ".html"))
    throw Error("the page {} must end in .html", *arguments.html);
  CheckReport report{.model = arguments.model,
                     .bundle = arguments.decode.bundle,
                     .range = PixelRange::parse(arguments.decode.range)};
  std::optional<runtime::Decoder> decoder = openDecoder(arguments.decode);
  const meta::Port input = decoder->input(), output = decoder->output();
  report.backend = nameOf(decoder->backend());
  report.shape = output.channelsLastShape();
  const compiler::FloatTensor latent{
      input.shape, arguments.input ? readLatent(*arguments.input, input, arguments.decode)
                                   : randomLatent(input)};

  // Made before the slow work, since it refuses a bundle with other layers.
  std::optional<LayerComparison> layers;
  if (arguments.perLayer || arguments.html)
    layers.emplace(arguments.model, input.shape,
                   std::vector{meta::Bundle(report.bundle).loadOpList()});

  const int threads = arguments.decode.threads;
  const compiler::FloatTensor expected =
      compiler::evaluateOnnx(arguments.model, latent, threads, logProgress("evaluating in fp32"));
  if (expected.shape != output.shape)
    throw Error("{} gives {} and the bundle {}, so the bundle is of another model", arguments.model,
                fmt::join(expected.shape, "x"), fmt::join(output.shape, "x"));
  std::vector<float> actual(expected.values.size());
  decoder->decode(latent.values, actual, logProgress("decoding"));
  decoder.reset();

  report.expected = output.withChannelsLast(expected.values);
  report.actual = output.withChannelsLast(actual);
  report.fidelity = compare(report.expected, report.actual, report.range);
  for (const auto &[name, value] : figuresOf(report))
    fmt::print("{}: {}\n", name, value);

  if (layers) {
    LayerErrors errors =
        layers->measure(input.withChannelsLast(latent.values), {report.range, threads},
                        logProgress("comparing the layers"));
    report.layers = std::move(errors.layers[0]);
    report.rewritesDb = compare(report.expected, errors.exactOutput, report.range).snrDb;
    fmt::print("\n{}", formatLayersAsText(report));
  }
  if (arguments.html) {
    replaceFile(*arguments.html, asBytes(formatAsPage(report)));
    logInfo("wrote " + *arguments.html);
  }
  return judge(report.fidelity, arguments.minPsnr);
}

} // namespace npuvae::tool
