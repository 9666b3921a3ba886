#include "compiler/driver/compile.h"
#include "meta/bundle/bundle.h"
#include "support/huge_pages.h"
#include "support/printable.h"
#include "tools/check/check_report.h"
#include "tools/common/file_type.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"
#include "tools/npuvae/decoding.h"
#include "tools/npuvae/model_file.h"
#include "tools/npuvae/output_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace npuvae::tool {
namespace {

void requireSameOutputs(const std::string &model, const std::vector<FloatArray> &expected,
                        const std::vector<meta::Port> &ports) {
  if (expected.size() != ports.size())
    throw Error("{} has {} output(s) and the bundle {}, so the bundle is of another model", model,
                expected.size(), ports.size());
  for (size_t index = 0; index < ports.size(); ++index)
    if (expected[index].shape != ports[index].shape)
      throw Error("{} gives {} and the bundle {}, so the bundle is of another model", model,
                  fmt::join(expected[index].shape, "x"), fmt::join(ports[index].shape, "x"));
}

void compareOutput(CheckReport &report, const meta::Port &port, std::span<const float> expected,
                   std::span<const float> actual) {
  report.range = report.range.of(port);
  report.shape = port.storedShape;
  report.shape.front() *= port.frames;
  // Tokens are shown as one row.
  if (report.shape.size() == 3)
    report.shape.insert(report.shape.begin() + 1, 1);
  report.expected = port.toStoredOrder(expected);
  report.actual = port.toStoredOrder(actual);
  report.fidelity = compare(report.expected, report.actual, report.range);
}

/// The report is that of the output with this index.
void compareLayers(CheckReport &report, size_t output, LayerComparison &layers,
                   const meta::ModelInterface &interface, const std::vector<FloatArray> &inputs,
                   const ComparisonOptions &options) {
  // Each layer allocates several large tensors, whose fresh pages would cost more than its work.
  keepFreedMemory();
  LayerErrors errors = layers.measure(storedInputsOf(interface, inputs), options,
                                      logProgress("comparing the layers"));
  const meta::Port &port = interface.outputs[output];
  std::vector<float> exact;
  for (const std::vector<float> &frame :
       std::span(errors.exactOutputs)
           .subspan(firstTensorOf(interface.outputs, output), port.frames))
    for (const float value : frame)
      exact.push_back(port.delivered(value));
  report.layers = std::move(errors.layers[0]);
  report.rewritesDb = compare(report.expected, exact, report.range).snrDb;
}

std::optional<std::string> findFault(const Fidelity &fidelity, std::optional<double> minPsnr) {
  if (!std::isfinite(fidelity.largestError))
    return "a picture holds NaN or infinite values";
  if (minPsnr && !(fidelity.psnrDb >= *minPsnr))
    return fmt::format("the PSNR is below {} dB", *minPsnr);
  return std::nullopt;
}

} // namespace

ExitStatus check(const CheckArguments &arguments) {
  if (arguments.html && !hasExtension(*arguments.html, ".html"))
    throw Error("the page {} must end in .html", *arguments.html);
  if (arguments.html)
    OutputFiles().claim(*arguments.html);
  std::optional<runtime::Decoder> decoder = openDecoder(arguments.decode);
  const meta::ModelInterface interface = decoder->interface();
  const meta::VaeConventions conventions = decoder->conventions();
  const PixelRange range = rangeOf(arguments.decode, conventions);
  const ModelFile model = openModelOfBundle(arguments.model, conventions);
  const importer::ModelSource &source = *model.source;
  const CheckReport blank{.model = arguments.model,
                          .bundle = arguments.decode.bundle,
                          .backend = std::string(nameOf(decoder->backend())),
                          .range = range};
  const std::vector<FloatArray> inputs =
      readInputs(interface, conventions, arguments.inputs, arguments.decode, IfAbsent::UseNoise);

  // Made before the slow work, since it refuses a bundle with other layers.
  std::optional<LayerComparison> layers;
  if (arguments.perLayer || arguments.html)
    layers.emplace(source, interface, std::vector{meta::Bundle(blank.bundle).loadOpList()});

  const int threads = arguments.decode.threads;
  const std::vector<FloatArray> expected =
      compiler::evaluate(source, inputs, threads, logProgress("evaluating in fp32"));
  requireSameOutputs(arguments.model, expected, interface.outputs);
  DecodeBuffers buffers(interface, inputs);
  buffers.decode(*decoder, logProgress("decoding"));
  decoder.reset();

  const std::vector<size_t> passed = interface.passedOutputs();
  std::vector<CheckReport> reports;
  ExitStatus status = ExitStatus::Fine;
  for (const size_t index : passed) {
    const meta::Port &port = interface.outputs[index];
    compareOutput(reports.emplace_back(blank), port, expected[index].values,
                  buffers.outputAsFloats(index));
    const bool isNamed = passed.size() > 1;
    if (isNamed)
      fmt::print("Output '{}'\n", printable(port.name));
    for (const auto &[name, value] : figuresOf(reports.back()))
      fmt::print("{}{}: {}\n", isNamed ? "  " : "", name, value);
    if (const auto fault = findFault(reports.back().fidelity, arguments.minPsnr)) {
      logError(isNamed ? fmt::format("output '{}': {}", port.name, *fault) : *fault);
      status = ExitStatus::Differs;
    }
  }

  CheckReport &report = reports.front();
  if (layers) {
    compareLayers(report, passed.front(), *layers, interface, inputs,
                  {rangesOf(interface, range), threads});
    fmt::print("\n{}", formatLayersAsText(report));
  }
  if (arguments.html) {
    replaceFile(*arguments.html, asBytes(formatAsPage(report)));
    logInfo("wrote " + *arguments.html);
  }
  return status;
}

} // namespace npuvae::tool
