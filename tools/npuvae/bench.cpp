#include "support/error.h"
#include "support/json.h"
#include "support/printable.h"
#include "tools/bench/case_result.h"
#include "tools/common/file_type.h"
#include "tools/common/tuning.h"
#include "tools/npuvae/commands.h"

#include <nlohmann/json.hpp>

#include <set>

namespace npuvae::tool {
namespace {

std::vector<meta::ConvCase> selectCases(const BenchArguments &arguments) {
  std::vector<meta::ConvCase> cases;
  std::set<std::string> keys;
  for (const std::string &file : arguments.files) {
    if (hasExtension(file, ".json"))
      std::ranges::move(meta::readConvCases(file), std::back_inserter(cases));
    else
      for (const meta::ConvProblem &problem : meta::readConvProblems(file))
        if (keys.insert(problem.key()).second)
          cases.push_back(meta::ConvCase::of(problem));
  }
  const size_t all = cases.size();
  std::erase_if(cases, [&](const meta::ConvCase &conv) {
    return conv.preset != arguments.preset.value_or(conv.preset) ||
           conv.name.find(arguments.name.value_or("")) == std::string::npos;
  });
  if (cases.empty())
    throw Error("--preset and --name leave none of the {} cases", all);
  return cases;
}

std::optional<double> cpuGigaflops(const meta::ConvCase &conv, const CaseResult &result) {
  if (!result.measuredCpuMs)
    return std::nullopt;
  return conv.operations() / *result.measuredCpuMs / 1e6;
}

constexpr std::string_view kBenchRow = "{:<6}  {:>8}  {:>8}  {:>11}  {:>11}  {}\n";

void printBenchHeadings() {
  fmt::print(kBenchRow, "", "cpu SNR,", "sim SNR,", "cpu GFLOP/s", "NPU ms", "");
  fmt::print(kBenchRow, "Result", "dB", "dB", "(measured)", "(modelled)", "Case");
}

void printBenchRow(const meta::ConvCase &conv, const CaseResult &result) {
  const auto number = [](std::optional<double> value, int digits) {
    return value ? fmt::format("{:.{}f}", *value, digits) : "-";
  };
  const auto snr = [&](const std::optional<Accuracy> &accuracy) {
    return accuracy ? number(accuracy->snrDb, 1) : "-";
  };
  std::string remark = result.error.empty() ? result.whyNoNpuPlan.value_or("") : result.error;
  std::erase(remark, '\n');
  fmt::print(kBenchRow, result.passed ? "ok" : "FAILED", snr(result.cpu), snr(result.sim),
             number(cpuGigaflops(conv, result), 1), number(result.modelledNpuMs, 3),
             printable(remark.empty() ? conv.name : conv.name + ": " + remark));
  std::fflush(stdout);
}

nlohmann::ordered_json benchEntry(const meta::ConvCase &conv, const CaseResult &result) {
  nlohmann::ordered_json entry = {{"name", conv.name},
                                  {"preset", conv.preset},
                                  {"passed", result.passed},
                                  {"operations", conv.operations()},
                                  {"has_npu_plan", result.hasNpuPlan}};
  if (!result.error.empty())
    entry["error"] = result.error;
  if (result.whyNoNpuPlan)
    entry["why_no_npu_plan"] = *result.whyNoNpuPlan;
  if (result.modelledNpuMs)
    entry["npu_modelled_ms"] = *result.modelledNpuMs;
  for (const auto &[name, accuracy] : {std::pair{"cpu", result.cpu}, {"sim", result.sim}})
    if (accuracy)
      entry[name] = {{"snr_db", accuracy->snrDb}, {"largest_error", accuracy->largestError}};
  if (const auto rate = cpuGigaflops(conv, result))
    entry["cpu"]["measured_gflops"] = *rate;
  return entry;
}

} // namespace

ExitStatus bench(const BenchArguments &arguments) {
  const std::vector<meta::ConvCase> cases = selectCases(arguments);
  const meta::TuningDb tuning = openTuningDb(arguments.tuningDb);
  const bool asText = arguments.format == "text";
  const Progress progress = logProgress("running cases");
  nlohmann::ordered_json report;
  size_t passed = 0;
  if (asText)
    printBenchHeadings();
  for (const meta::ConvCase &conv : cases) {
    const CaseResult result = runCase(conv, arguments.cases, tuning);
    passed += result.passed ? 1 : 0;
    report["cases"].push_back(benchEntry(conv, result));
    if (asText)
      printBenchRow(conv, result);
    else
      progress(static_cast<double>(report["cases"].size()) / static_cast<double>(cases.size()));
  }
  logTuningUses(tuning);
  if (asText)
    fmt::print("{} of {} cases passed.\n", passed, cases.size());
  else
    fmt::print("{}\n", formatJson(report, 1));
  return passed == cases.size() ? ExitStatus::Fine : ExitStatus::Differs;
}

} // namespace npuvae::tool
