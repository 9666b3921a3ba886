#include "device/kernel_sets.h"
#include "device/overlay.h"
#include "runtime/xrt/checks.h"
#include "runtime/xrt/xrt_backend.h"
#include "support/files.h"
#include "support/json.h"
#include "support/printable.h"
#include "tools/common/log.h"
#include "tools/doctor/self_test.h"
#include "tools/doctor/timings.h"
#include "tools/npuvae/commands.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace npuvae::tool {
namespace {

using Report = nlohmann::ordered_json;

const char *verdictName(runtime::Verdict verdict) {
  return std::array{"ok", "warning", "failed", "skipped"}.at(static_cast<size_t>(verdict));
}

const char *verdictName(RungResult::Verdict verdict) {
  return std::array{"identical", "close", "differs", "failed", "skipped"}.at(
      static_cast<size_t>(verdict));
}

void printFinding(std::string_view subject, std::string_view verdict, const std::string &finding) {
  fmt::print("{:<13}{:<11}{}\n", subject, verdict, printable(finding));
  // If the next rung hangs the machine, this line is what is left.
  std::fflush(stdout);
}

std::string agreementText(const Agreement &agreement) {
  if (!agreement.first)
    return "the same bits";
  return fmt::format("{} values differ{}", agreement.differingValues,
                     agreement.snrDb ? fmt::format(", SNR {:.1f} dB, by at most {:.2g} RMS",
                                                   *agreement.snrDb, agreement.largestError)
                                     : "");
}

Report agreementReport(const Agreement &agreement) {
  Report report = {{"differing_values", agreement.differingValues}};
  if (agreement.snrDb) {
    report["snr_db"] = *agreement.snrDb;
    report["largest_error_in_rms"] = agreement.largestError;
  }
  if (const auto &first = agreement.first)
    report["first_difference"] = {{"pixel", first->pixel},
                                  {"channel", first->channel},
                                  {"expected_bits", fmt::format("{:#06x}", first->expected.bits)},
                                  {"actual_bits", fmt::format("{:#06x}", first->actual.bits)}};
  return report;
}

class SelfTest {
public:
  SelfTest(const DoctorArguments &arguments, Report report)
      : path_(arguments.report), backend_(runtime::parseBackendKind(arguments.backend)),
        report_(std::move(report)) {
    report_["rungs"] = Report::array();
  }

  /// Returns whether every rung held. Being slow is no failure.
  bool run() {
    fmt::print("\nSelf-test on {}:\n", nameOf(backend_));
    const bool held =
        backend_ == runtime::BackendKind::Xrt ? testNpu() : climbLadder(core::kInEverySet);
    save();
    logInfo("wrote " + path_);
    return held;
  }

private:
  void save() const { replaceFile(path_, asBytes(formatJson(report_, 2) + '\n')); }

  bool testNpu() {
    std::optional<runtime::Npu> npu;
    const core::KernelSets sets = runtime::setsWithOverlays();
    try {
      npu = runtime::Npu::find();
      if (sets == 0)
        runtime::requireOverlayFiles(core::kInEverySet);
    } catch (const Error &error) {
      fmt::print("No rung can run: {}\n", printable(error.what()));
      return false;
    }
    for (const core::KernelSet set : core::kKernelSets)
      if ((sets & only(set)) == 0)
        fmt::print("The kernel set {} has no overlay, so its rungs are left out.\n", nameOf(set));
    return climbLadder(sets) && time(*npu, sets);
  }

  /// Later rungs still run after a wrong one, since they may tell faults apart.
  bool climbLadder(core::KernelSets sets) {
    using enum RungResult::Verdict;
    std::string conclusion;
    std::vector<std::string> wrongKernels;
    bool coresRun = true;
    for (const Rung &rung : makeLadder(sets)) {
      Report &entry = report_["rungs"].emplace_back(Report{{"name", rung.name},
                                                           {"adds", rung.adds},
                                                           {"shape", rung.outputShape},
                                                           {"kernel_sets", rung.program.kernelSets},
                                                           {"verdict", "unfinished"}});
      save();
      // Each would wait for its own time-out.
      const RungResult result = rung.isKernelAlone() && !coresRun
                                    ? RungResult{Skipped, "it needs all that copy does"}
                                    : climb(rung, backend_);
      record(rung, result, entry);
      coresRun &= rung.name != "copy" || result.verdict != Failed;
      if (result.verdict != Differs && result.verdict != Failed)
        continue;
      if (conclusion.empty())
        conclusion =
            fmt::format("The first rung to go wrong is {}, which {}.\n", rung.name,
                        result.couldNotStart ? "could not start: " + printable(result.reason)
                                             : "adds: " + rung.adds);
      if (rung.isKernelAlone() && !result.couldNotStart)
        wrongKernels.push_back(rung.name);
    }
    fmt::print("{}", conclusion);
    if (!wrongKernels.empty())
      fmt::print("These go wrong even alone: {}.\n", fmt::join(wrongKernels, ", "));
    return conclusion.empty();
  }

  static void record(const Rung &rung, const RungResult &result, Report &entry) {
    entry["verdict"] = verdictName(result.verdict);
    entry["ran_core_code"] =
        rung.usesCores && !result.couldNotStart && result.verdict != RungResult::Verdict::Skipped;
    std::string finding = result.reason;
    if (finding.empty()) {
      entry["simulator"] = agreementReport(result.withSimulator);
      finding = "simulator: " + agreementText(result.withSimulator);
    } else {
      entry["reason"] = finding;
    }
    if (result.withReference) {
      entry["reference"] = agreementReport(*result.withReference);
      finding += "; reference: " + agreementText(*result.withReference);
    }
    printFinding(fmt::format("{:<{}}", rung.name, kNameColumns), verdictName(result.verdict),
                 finding);
  }

  /// Returns whether every run ended.
  bool time(const runtime::Npu &npu, core::KernelSets sets) {
    fmt::print("\n{:<{}}{:>10}{:>10}\n", "Timings", kNameColumns, "measured", "modelled");
    std::vector<std::string> slow;
    try {
      measureTimings(npu, sets, [&](const Measurement &each) {
        record(each);
        if (each.isSlow())
          slow.push_back(each.name);
      });
    } catch (const Error &error) {
      report_["timings_failure"] = error.what();
      fmt::print("The next timing failed: {}\n", printable(error.what()));
      return false;
    }
    if (!slow.empty())
      fmt::print("Far slower than `npuvae inspect` assumes: {}. A low power level, other programs "
                 "or a careful build can do that.\n",
                 fmt::join(slow, "; "));
    return true;
  }

  void record(const Measurement &timing) {
    Report &entry = report_["timings"].emplace_back(Report{{"name", timing.name},
                                                           {"unit", timing.unit},
                                                           {"measured", timing.measured},
                                                           {"modelled", timing.modelled},
                                                           {"slow", timing.isSlow()}});
    if (!timing.constant.empty())
      entry["constant"] = timing.constant;
    save();
    fmt::print("{:<{}}{:>10.2f}{:>10.2f}  {:<8}{:>6.2f} times as long{}{}\n", timing.name,
               kNameColumns, timing.measured, timing.modelled, timing.unit, timing.slowdown(),
               timing.constant.empty() ? "" : " as ", timing.constant);
    std::fflush(stdout);
  }

  static constexpr int kNameColumns = 27;

  std::string path_;
  runtime::BackendKind backend_;
  Report report_;
};

} // namespace

ExitStatus doctor(const DoctorArguments &arguments) {
  Report report = {
      {"npuvae", NPUVAE_VERSION}, {"overlay", overlay::identity()}, {"backend", arguments.backend}};
  bool fine = true;
  for (const auto &[subject, verdict, finding] : runtime::checkMachine()) {
    printFinding(subject, verdictName(verdict), finding);
    report["machine"].push_back(
        {{"subject", subject}, {"verdict", verdictName(verdict)}, {"finding", finding}});
    fine &= verdict != runtime::Verdict::Failed;
  }
  if (arguments.selfTest) {
    // The other back ends need nothing of the machine.
    fine |= runtime::parseBackendKind(arguments.backend) != runtime::BackendKind::Xrt;
    const bool held = SelfTest(arguments, std::move(report)).run();
    if (held && !fine)
      fmt::print(
          "The rungs hold, but a check of the machine has failed. Follow its remedy above.\n");
    fine &= held;
  }
  return fine ? ExitStatus::Fine : ExitStatus::Differs;
}

} // namespace npuvae::tool
