// The job of a linear attention. A task takes one head, and goes over its tokens twice.
#include "runtime/cpu/jobs.h"

namespace npuvae::cpu {
namespace {

/// The tokens that one product takes.
constexpr int64_t kRunTokens = PackedShape::kSlab;

/// The values get a last column of ones, so that the same products also sum the weights.
class AttendingHead {
public:
  AttendingHead(const AttentionStage &stage, const Addresses &addresses, int64_t head,
                float *scratch)
      : stage_(stage), addresses_(addresses), depth_(stage.depth()), firstChannel_(head * depth_),
        summary_(scratch), left_(summary_ + roomFor(depth_)), right_(left_ + roomFor(depth_)),
        sums_(right_ + roomFor(depth_)) {}

  /// Each of the four matrices fits this many floats.
  static int64_t roomFor(int64_t depth) {
    const int64_t side = std::max(depth + 1, kRunTokens);
    return padded(depth + 1) * scratchStride(side) + kLine * side;
  }

  void run() const {
    const int64_t tokens = stage_.result.rows;
    std::fill_n(summary_, summaryShape().size(), 0.0F);
    for (int64_t first = 0; first < tokens; first += kRunTokens)
      addToSummary(first, std::min(kRunTokens, tokens - first));
    for (int64_t first = 0; first < tokens; first += kRunTokens)
      answerQueries(first, std::min(kRunTokens, tokens - first));
  }

private:
  PackedShape summaryShape() const { return {depth_, depth_ + 1}; }

  Bf16 *channelsOf(const Matrix &matrix, int64_t token) const {
    return addresses_.row(matrix, token) + firstChannel_;
  }

  static float rectified(Bf16 value) { return std::max(value.toFloat(), 0.0F); }

  /// Calls `visit(element, column)` along a row of a packed matrix, its padding included.
  static void forEachInRow(float *packed, const PackedShape &shape, int64_t row,
                           const auto &visit) {
    const int64_t panel = panelWidth(), columns = padded(shape.columns);
    for (int64_t first = 0; first < columns; first += panel) {
      float *elements = packed + shape.offset(row, first, panel);
      for (int64_t column = first; column < std::min(first + panel, columns); ++column)
        visit(elements[column - first], column);
    }
  }

  void addToSummary(int64_t first, int64_t count) const {
    const Rows keys{left_, depth_, count}, sums{sums_, depth_, depth_ + 1};
    const PackedShape shape{count, depth_ + 1};
    for (int64_t token = 0; token < count; ++token) {
      const Bf16 *key = channelsOf(stage_.keys, first + token);
      for (int64_t channel = 0; channel < depth_; ++channel)
        keys[channel][token] = rectified(key[channel]);
      const Bf16 *value = channelsOf(stage_.values, first + token);
      forEachInRow(right_, shape, token, [&](float &element, int64_t column) {
        element = column < depth_ ? value[column].toFloat() : 1;
      });
    }
    multiply(keys, right_, shape, nullptr, sums);
    for (int64_t row = 0; row < depth_; ++row)
      forEachInRow(summary_, summaryShape(), row,
                   [&](float &element, int64_t column) { element += sums[row][column]; });
  }

  void answerQueries(int64_t first, int64_t count) const {
    const Rows queries{left_, count, depth_}, sums{sums_, count, depth_ + 1};
    for (int64_t token = 0; token < count; ++token) {
      const Bf16 *query = channelsOf(stage_.queries, first + token);
      std::transform(query, query + depth_, queries[token], rectified);
    }
    multiply(queries, summary_, summaryShape(), nullptr, sums);
    for (int64_t token = 0; token < count; ++token) {
      const float total = sums[token][depth_] + stage_.attention.epsilon;
      std::transform(sums[token], sums[token] + depth_, channelsOf(stage_.result, first + token),
                     [=](float sum) { return Bf16::from(sum / total); });
    }
  }

  const AttentionStage &stage_;
  const Addresses &addresses_;
  int64_t depth_;
  int64_t firstChannel_;
  /// The keys, transposed, times the values.
  float *summary_;
  float *left_;
  float *right_;
  float *sums_;
};

} // namespace

Job makeJob(const AttentionStage &stage, const Addresses &addresses, int /*threads*/) {
  const int64_t depth = stage.depth();
  return {.tasks = stage.attention.heads,
          .scratchFloats = 4 * AttendingHead::roomFor(depth),
          .cost = (2 * depth + 4 * kCostPerValue) * stage.result.rows * stage.result.channels,
          .run = [&stage, &addresses](int64_t head, float *scratch) {
            AttendingHead(stage, addresses, head, scratch).run();
          }};
}

} // namespace npuvae::cpu
