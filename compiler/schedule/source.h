// A source gives a sweep its pieces. Each kind of source is one class in `sources`, which holds
// the source's own data and says how it is planned, routed and priced.
#pragma once

#include "compiler/schedule/memtile_plan.h"

#include <compare>
#include <concepts>
#include <memory>
#include <typeindex>

namespace npuvae::schedule {

struct Sweep;
struct SweepPlan;
struct Tiling;

/// What a source needs in each core's memory.
struct CoreNeeds {
  int64_t activationChunkBytes;
  /// This is 0 if the sweep takes no weights.
  int64_t weightChunkBytes;
  /// A chunk of results is one stored piece, or this if it is more.
  int64_t resultChunkBytes = 0;
  int64_t resultSlots;
  /// The work area has room for this many pieces of fp32 sums. The result slots lie on the first.
  int64_t workPieces;
  /// The source has this much to itself, from SweepPlan::ownAddress on.
  int64_t ownBytes = 0;
};

class Source {
public:
  virtual ~Source() = default;

  /// The tilings to try that have these rows, width and planes.
  virtual std::vector<Tiling> tilingsLike(const Tiling &shape) const = 0;

  /// How many grids the steps may add. Each is one more of the few fetches that a shim holds.
  virtual int64_t maxAddends() const { return 0; }

  /// Whether the source's kernels can do this sweep with this tiling.
  virtual bool suits(const Sweep &sweep, const Tiling &tiling) const = 0;

  /// Adds the source's fetches and weights to a plan that has its tiles, passes and store. Gives
  /// nothing if they cannot be cut into chunks.
  virtual std::optional<CoreNeeds> plan(SweepPlan &plan) const = 0;

  /// The memtile's program, or nothing if it lacks the memory, locks or descriptors.
  virtual std::optional<MemtileProgram> route(const SweepPlan &plan, int64_t stripTiles) const = 0;

  /// The cycles that a core spends on one tile, with the steps and the store.
  virtual double coreCycles(const SweepPlan &plan) const = 0;

  std::strong_ordering operator<=>(const Source &) const = default;
};

/// The search remembers its answers by source, so an inherited comparison would mix sources up.
template <typename Kind>
concept SourceKind = std::derived_from<Kind, Source> && requires {
  static_cast<std::strong_ordering (Kind::*)(const Kind &) const>(&Kind::operator<=>);
};

/// A source of any kind, as a value.
class AnySource {
public:
  AnySource() = default;

  template <SourceKind Kind>
  AnySource(Kind source)
      : source_(std::make_shared<const Kind>(std::move(source))),
        compare_([](const Source &a, const Source &b) {
          return static_cast<const Kind &>(a) <=> static_cast<const Kind &>(b);
        }) {}

  const Source *operator->() const { return source_.get(); }

  template <typename Kind>
  const Kind *getIf() const {
    return dynamic_cast<const Kind *>(source_.get());
  }

  template <typename Kind>
  const Kind &get() const {
    return dynamic_cast<const Kind &>(*source_);
  }

  std::strong_ordering operator<=>(const AnySource &other) const {
    const Source &a = *source_;
    const Source &b = *other.source_;
    const std::strong_ordering byKind = std::type_index(typeid(a)) <=> std::type_index(typeid(b));
    return std::is_eq(byKind) ? compare_(a, b) : byKind;
  }

  bool operator==(const AnySource &other) const { return std::is_eq(*this <=> other); }

private:
  std::shared_ptr<const Source> source_;
  std::strong_ordering (*compare_)(const Source &, const Source &) = nullptr;
};

} // namespace npuvae::schedule
