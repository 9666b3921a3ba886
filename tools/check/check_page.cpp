#include "tools/check/check_report.h"
#include "tools/common/deviation.h"
#include "tools/common/html.h"

#include <fmt/ranges.h>
#include <llvm/Support/Base64.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace npuvae::tool {
namespace {

using Colour = std::array<double, 3>;

/// For a pixel that is NaN or infinite. The error map's ramp never comes near it.
constexpr Colour kNotFinite = {0, 1, 1};

/// From black through red and yellow to white.
Colour heat(double fraction) {
  return {std::clamp(3 * fraction, 0.0, 1.0), std::clamp(3 * fraction - 1, 0.0, 1.0),
          std::clamp(3 * fraction - 2, 0.0, 1.0)};
}

/// The model's picture, the bundle's and the error map, for one image of the batch.
class Pictures {
public:
  Pictures(const CheckReport &report, int64_t image)
      : report_(report), pixels_(report.shape[1] * report.shape[2]), channels_(report.shape[3]),
        first_(image * pixels_ * channels_) {}

  std::string markup() const {
    double largest = 0;
    for (int64_t pixel = 0; pixel < pixels_; ++pixel)
      if (const double error = errorAt(pixel); std::isfinite(error))
        largest = std::max(largest, error);
    const auto errorColour = [&](int64_t pixel) {
      const double error = errorAt(pixel);
      return std::isfinite(error) ? heat(error > 0 ? error / largest : 0) : kNotFinite;
    };
    return fmt::format(
        "<div class=\"pictures\">\n{}{}{}</div>\n",
        figure("The model, in fp32", [&](int64_t at) { return colourAt(report_.expected, at); }),
        figure("The bundle, on " + report_.backend,
               [&](int64_t at) { return colourAt(report_.actual, at); }),
        figure(fmt::format("Each pixel's largest error, from 0 (black) to {:.3g} (white)", largest),
               errorColour));
  }

private:
  double errorAt(int64_t pixel) const {
    Deviation deviation;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const int64_t at = first_ + pixel * channels_ + channel;
      deviation.add(report_.expected[at], report_.actual[at]);
    }
    return deviation.largestError;
  }

  Colour colourAt(const std::vector<float> &values, int64_t pixel) const {
    Colour colour{};
    for (size_t channel = 0; channel < colour.size(); ++channel) {
      const float value = values[first_ + pixel * channels_ + (channels_ < 3 ? 0 : channel)];
      if (!std::isfinite(value))
        return kNotFinite;
      colour[channel] = report_.range.normalize(value);
    }
    return colour;
  }

  std::string figure(std::string_view caption,
                     const std::function<Colour(int64_t pixel)> &colourOf) const {
    std::vector<uint8_t> bytes;
    for (int64_t pixel = 0; pixel < pixels_; ++pixel)
      for (const double level : colourOf(pixel))
        bytes.push_back(std::lround(255 * level));
    const Bytes png = encodePng(bytes.data(), report_.shape[1], report_.shape[2], 3);
    return fmt::format("<figure><img alt=\"{0}\" src=\"data:image/png;base64,{1}\">"
                       "<figcaption>{0}</figcaption></figure>\n",
                       escapeHtml(caption), llvm::encodeBase64(asText(png)));
  }

  const CheckReport &report_;
  int64_t pixels_;
  int64_t channels_;
  int64_t first_;
};

std::string pictures(const CheckReport &report) {
  std::string markup;
  for (int64_t image = 0; image < report.shape[0]; ++image)
    markup += Pictures(report, image).markup();
  if (const int64_t channels = report.shape[3]; channels != 1 && channels != 3)
    markup += fmt::format("<p class=\"note\">The pictures show the first {} of {} channels.</p>\n",
                          channels < 3 ? 1 : 3, channels);
  if (!std::isfinite(report.fidelity.largestError))
    markup += "<p class=\"note\">Cyan pixels are NaN or infinite.</p>\n";
  return markup;
}

/// Each layer's error against its signal, which is its SNR with the sign changed.
std::string chart(const std::vector<LayerError> &layers) {
  constexpr double kWidth = 1100, kHeight = 320, kLeft = 60, kTop = 10, kBottom = 46;
  constexpr int kLargestDb = 70, kDbPerLine = 10;
  constexpr size_t kMaxLabels = 20;
  const double step = (kWidth - kLeft) / layers.size();
  const auto x = [&](size_t index) { return kLeft + (index + 0.5) * step; };
  const auto y = [&](double decibels) {
    const double fraction = std::isnan(decibels) ? 0 : std::clamp(decibels / kLargestDb, 0.0, 1.0);
    return kTop + fraction * (kHeight - kTop - kBottom);
  };

  std::string shapes;
  for (int decibels = 0; decibels <= kLargestDb; decibels += kDbPerLine)
    shapes += fmt::format(R"(<path class="grid" d="M{0} {1:.1f}H{2}"/>)"
                          R"(<text x="{0}" y="{1:.1f}" dx="-6" dy="4" text-anchor="end">{3}</text>)"
                          "\n",
                          kLeft, y(decibels), kWidth, -decibels);
  std::string line;
  for (size_t index = 0; index < layers.size(); ++index) {
    const LayerError &error = layers[index];
    const double top = std::min(y(error.ownDb), y(kLargestDb) - 1);
    shapes += fmt::format(
        R"(<a href="#layer{0}"><rect class="{1}" fill="currentColor" x="{2:.1f}" y="{3:.1f}" )"
        R"(width="{4:.1f}" height="{5:.1f}"><title>{6}</title></rect></a>)"
        "\n",
        index + 1, error.standsOut() ? "alert" : "first", x(index) - 0.35 * step, top, 0.7 * step,
        y(kLargestDb) - top, escapeHtml(error.layer.nodes.front()));
    line += fmt::format("{:.1f},{:.1f} ", x(index), y(error.accumulatedDb));
    if (index % (layers.size() / kMaxLabels + 1) == 0)
      shapes += fmt::format(R"(<text x="{:.1f}" y="{}" dy="18" text-anchor="middle">{}</text>)",
                            x(index), y(kLargestDb), index + 1);
  }
  return fmt::format(R"(<figure><svg viewBox="0 0 {0} {1}" role="img" aria-label="Error by layer">
{2}<path class="alert" stroke="currentColor" stroke-dasharray="4" d="M{3} {4:.1f}H{0}"/>
<polyline class="second" fill="none" stroke="currentColor" stroke-width="2" points="{5}"/>
{6}</svg><figcaption><b class="first">A bar</b> is the error that one layer adds, and
<b class="second">the line</b> is all the error so far. An SNR of 40 dB is an error of -40 dB. A bar above
<b class="alert">the dashes</b> stands out.</figcaption></figure>
)",
                     kWidth, kHeight, shapes, kLeft, y(kStandsOutBelowDb), line,
                     axisTitles("Layer", "Error relative to the signal, dB", kWidth, kHeight));
}

std::string nodeList(const std::vector<std::string> &nodes) {
  if (nodes.size() == 1)
    return breakableName(nodes[0]);
  std::string markup = fmt::format("<details><summary>{}</summary>", breakableName(nodes[0]));
  for (const std::string &node : std::span(nodes).subspan(1))
    markup += fmt::format("<div>{}</div>", breakableName(node));
  return markup + "</details>";
}

std::string table(const std::vector<LayerError> &layers) {
  std::string markup = R"(<table><thead><tr><th class="number">Layer</th>
<th class="number">Own SNR, dB</th><th class="number">Accumulated SNR, dB</th>
<th class="number">Share of the picture's error, %</th>
<th>Kind</th><th>Result</th><th>ONNX nodes</th></tr></thead><tbody>
)";
  const std::vector<double> shares = sharesOf(layers);
  for (size_t index = 0; index < layers.size(); ++index) {
    const LayerError &error = layers[index];
    markup += fmt::format(
        R"(<tr id="layer{0}"{1}><td class="number">{0}</td><td class="number">{2}</td>)"
        R"(<td class="number">{3}</td><td class="number">{7:.1f}</td>)"
        R"(<td>{4}</td><td>{5}</td><td class="name">{6}</td></tr>)"
        "\n",
        index + 1, error.standsOut() ? R"( class="marked")" : "", formatSnr(error.ownDb),
        formatSnr(error.accumulatedDb), error.layer.kind, fmt::join(error.layer.shape, "x"),
        nodeList(error.layer.nodes), 100 * shares[index]);
  }
  return markup + "</tbody></table>\n";
}

} // namespace

std::string formatAsPage(const CheckReport &report) {
  std::string body = "<p>";
  for (const auto &[name, value] : figuresOf(report))
    body += fmt::format("{}: <b>{}</b>. ", name, escapeHtml(value));
  body += fmt::format(
      "</p>\n<p{}>{}</p>\n",
      std::ranges::any_of(report.layers, &LayerError::standsOut) ? R"( class="marked")" : "",
      withWholeOptions(verdictOf(report)));
  body += pictures(report);
  body += fmt::format(
      "<h2>Error by layer</h2>\n{}<p class=\"note\">{}</p>\n{}", chart(report.layers),
      escapeHtml(fmt::format("{}", fmt::join(methodOf(report), " "))), table(report.layers));
  return htmlPage(fmt::format("{} against {}", report.bundle, report.model), body);
}

} // namespace npuvae::tool
