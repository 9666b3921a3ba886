// What `check` found, and its two forms.
#pragma once

#include "tools/check/fidelity.h"
#include "tools/check/layer_errors.h"

namespace npuvae::tool {

struct CheckReport {
  std::string model;
  std::string bundle;
  /// The one that decoded the picture.
  std::string backend;
  PixelRange range;

  /// Both pictures of one output, as [batch, height, width, channels].
  Shape shape;
  std::vector<float> expected;
  std::vector<float> actual;
  Fidelity fidelity;

  /// Empty unless they were asked for.
  std::vector<LayerError> layers;
  /// The SNR of the layers in fp32 against the model as it is written, which tests the passes.
  double rewritesDb;
};

/// The figures of the whole picture, as names and values.
std::vector<std::pair<std::string, std::string>> figuresOf(const CheckReport &report);

/// Plain sentences that say what ran the layers, and what the layers' figures are held against.
std::vector<std::string> methodOf(const CheckReport &report);

/// Each layer's share of the picture's squared error. A layer whose error is not finite has all of
/// it.
std::vector<double> sharesOf(const std::vector<LayerError> &layers);

/// Plain sentences that name the first layer that stands out, or say that none does, and end with
/// the option that would gain most.
std::string verdictOf(const CheckReport &report);

/// With one decimal, or "exact", or "not finite".
std::string formatSnr(double decibels);

std::string formatLayersAsText(const CheckReport &report);

/// The report must have its layers.
std::string formatAsPage(const CheckReport &report);

} // namespace npuvae::tool
