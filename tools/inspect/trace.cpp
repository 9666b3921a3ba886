#include "tools/inspect/trace.h"

#include "runtime/renewal.h"
#include "runtime/sim/cycle_model.h"
#include "support/files.h"
#include "support/json.h"
#include "tools/common/log.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

namespace npuvae::tool {
namespace {

/// Like spans that follow closer than this are drawn as one, or there would be tens of millions.
constexpr double kMergedGap = timing::fromMicroseconds(2);

/// The layers are one process, each column another, and a core or shim channel is a thread.
class Timeline {
public:
  Timeline() {
    text_ = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n";
    name("process_name", 0, 0, "NPU, modelled");
    name("thread_name", 0, 0, "layers");
    for (int column = 0; column < device::kColumns; ++column)
      name("process_name", column + 1, 0, fmt::format("column {}, modelled", column));
  }

  void addLayer(const std::string &layer, double start, double end) {
    slice(0, 0, quote(layer), start, end);
  }

  void add(const sim::Span &span) {
    const bool isShim = span.tile.kind() == device::TileKind::Shim;
    const auto [entry, isNew] = tracks_.try_emplace({span.tile.index(), isShim ? span.what : ""},
                                                    Track{std::ssize(tracks_) + 16, span});
    Track &track = entry->second;
    if (isNew)
      name("thread_name", span.tile.column + 1, track.id,
           isShim ? fmt::format("shim: {}", span.what) : span.tile.name());
    if (span.what == track.open.what && span.start - track.open.end < kMergedGap) {
      track.open.end = span.end;
    } else {
      close(track);
      track.open = span;
    }
  }

  std::string finish() {
    for (const auto &entry : tracks_)
      close(entry.second);
    return text_.substr(0, text_.rfind(',')) + "\n]}\n";
  }

private:
  struct Track {
    int64_t id;
    sim::Span open;
  };

  void name(std::string_view what, int process, int64_t thread, std::string_view value) {
    text_ += fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":"{}"}}}},)"
                         "\n",
                         what, process, thread, value);
  }

  void slice(int process, int64_t thread, std::string_view quotedName, double start, double end) {
    // Both ends are rounded alike, so that neighbours never overlap.
    const auto nanoseconds = [](double cycles) {
      return std::round(1e6 * timing::toMilliseconds(cycles));
    };
    text_ += fmt::format(R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}}},)"
                         "\n",
                         quotedName, process, thread, nanoseconds(start) / 1e3,
                         (nanoseconds(end) - nanoseconds(start)) / 1e3);
  }

  void close(const Track &track) {
    const auto &[tile, what, start, end] = track.open;
    slice(tile.column + 1, track.id, fmt::format("\"{}\"", what), start, end);
  }

  std::string text_;
  std::map<std::pair<int, std::string_view>, Track> tracks_;
};

} // namespace

void writeTrace(const std::filesystem::path &path, const std::filesystem::path &bundle) {
  const device::DeviceProgram program = runtime::loadRunnableProgram(meta::Bundle(bundle), logInfo);
  Timeline timeline;
  const sim::Timing timing =
      sim::modelTiming(program, {.onSpan = [&](const sim::Span &span) { timeline.add(span); }});
  double start = 0;
  for (size_t index = 0; index < timing.layers.size(); ++index) {
    const double end = start + timing.layers[index].cycles;
    timeline.addLayer(program.layerMap.layers[index].name, start, end);
    start = end;
  }
  replaceFile(path, asBytes(timeline.finish()));
}

} // namespace npuvae::tool
