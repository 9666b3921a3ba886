// What `npuvae tune` has found, as text with a record a line. See docs/convolutions.md.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace npuvae::meta {

/// One way to compute a problem, with the best parameters that were found for it.
struct TunedAlgorithm {
  std::string name;
  std::map<std::string, int64_t> parameters;
  double milliseconds;
  int64_t workspaceBytes;

  /// The name and the parameters, as in "gather,task=48".
  std::string describe() const;

  friend bool operator==(const TunedAlgorithm &, const TunedAlgorithm &) = default;
};

/// None of its strings is empty or holds white space.
struct TuningRecord {
  std::string problem;
  std::string device;
  /// Names the code that was timed, as NUMBER or OVERLAY.NUMBER. A record with another number is
  /// stale. One for another overlay is not, since most changes to that leave the ranking alone.
  std::string revision;
  /// The fastest first. Never empty.
  std::vector<TunedAlgorithm> ranking;

  friend bool operator==(const TuningRecord &, const TuningRecord &) = default;
};

class TuningDb {
public:
  using Warn = std::function<void(const std::string &message)>;

  /// Tuning only makes things faster, so nothing here fails. A missing file has no records, and a
  /// file or line that cannot be understood is passed over with a warning.
  TuningDb(std::filesystem::path path, Warn warn);

  /// Calls `use` with the fastest algorithm on record for the problem, if there is one. A stale
  /// record, or one for which `use` throws an Error, is passed over with a warning.
  /// Gives whether a record was used.
  bool consult(const std::string &problem, const std::string &device, const std::string &revision,
               const std::function<void(const TunedAlgorithm &)> &use) const;

  /// How often consult() has used a record.
  int64_t uses() const { return uses_; }

  /// Adds the records to the file, in place of those for the same problem and device, and keeps
  /// every other line. Writers take turns, and one that dies leaves the file as it was.
  /// Throws if the file is no database of this version.
  static void store(const std::filesystem::path &path, std::span<const TuningRecord> records);

  /// $NPUVAE_TUNING_DB, or npuvae/tuning.txt in the user's cache folder. Empty without a home.
  static std::filesystem::path defaultPath();

private:
  struct Entry {
    TuningRecord record;
    size_t line;
    /// A model may have many layers of one problem, and needs one warning.
    mutable bool isRejected = false;
  };

  std::filesystem::path path_;
  Warn warn_;
  mutable int64_t uses_ = 0;
  /// By problem and device.
  std::map<std::pair<std::string, std::string>, Entry> entries_;
};

} // namespace npuvae::meta
