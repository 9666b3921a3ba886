#include "device/overlay.h"
#include "runtime/xrt/checks.h"
#include "runtime/xrt/xrt_backend.h"
#include "support/files.h"
#include "support/printable.h"
#include "tools/common/log.h"
#include "tools/doctor/self_test.h"
#include "tools/npuvae/commands.h"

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

/// Returns whether every rung held. Later rungs still run, since they may tell faults apart.
bool runSelfTest(const DoctorArguments &arguments, Report report) {
  using enum RungResult::Verdict;
  const auto save = [&] {
    const std::string text = report.dump(2, ' ', false, Report::error_handler_t::replace) + '\n';
    replaceFile(arguments.report, asBytes(text));
  };
  fmt::print("\nSelf-test on {}:\n", arguments.backend);
  const runtime::BackendKind backend = runtime::parseBackendKind(arguments.backend);
  try {
    if (backend == runtime::BackendKind::Xrt)
      runtime::Npu::find();
  } catch (const Error &error) {
    fmt::print("No rung can run: {}\n", printable(error.what()));
    report["rungs"] = Report::array();
    save();
    logInfo("wrote " + arguments.report);
    return false;
  }
  std::string conclusion;
  for (const Rung &rung : makeLadder()) {
    Report &entry = report["rungs"].emplace_back(Report{{"name", rung.name},
                                                        {"adds", rung.adds},
                                                        {"shape", rung.outputShape},
                                                        {"kernel_sets", rung.program.kernelSets},
                                                        {"verdict", "unfinished"}});
    save();
    const RungResult result = climb(rung, backend);
    entry["verdict"] = verdictName(result.verdict);
    std::string finding = result.reason;
    if (finding.empty()) {
      entry["simulator"] = agreementReport(result.withSimulator);
      entry["reference"] = agreementReport(result.withReference);
      finding = fmt::format("simulator: {}; reference: {}", agreementText(result.withSimulator),
                            agreementText(result.withReference));
    } else {
      entry["reason"] = finding;
    }
    printFinding(rung.name, verdictName(result.verdict), finding);
    if (conclusion.empty() && (result.verdict == Differs || result.verdict == Failed))
      conclusion =
          fmt::format("The first rung to go wrong is {}, which adds: {}.\n", rung.name, rung.adds);
  }
  save();
  fmt::print("{}", conclusion);
  logInfo("wrote " + arguments.report);
  return conclusion.empty();
}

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
  if (arguments.selfTest)
    fine = runSelfTest(arguments, std::move(report));
  return fine ? ExitStatus::Fine : ExitStatus::Differs;
}

} // namespace npuvae::tool
