// Each command's arguments, and the function that carries it out or throws.
#pragma once

#include "tools/bench/case_result.h"

#include <optional>
#include <string>
#include <vector>

namespace npuvae::tool {

enum class ExitStatus : int { Fine = 0, Differs = 1, Error = 2 };

/// What `compile-model` and `tune` share.
struct LoweringArguments {
  std::optional<std::string> size;
  /// Each is SHAPE or NAME=SHAPE.
  std::vector<std::string> inputShapes;
  std::string fusion = "full";
  std::optional<std::string> precision;
  std::vector<std::string> preciseNodes;
};

/// How to read a latent, decode it and judge the picture.
struct PictureArguments {
  int threads = 0;
  std::string range = "-1..1";
  std::optional<float> latentScale;
  float latentShift = 0;
};

struct CompileModelArguments {
  std::string model;
  std::string bundle;
  LoweringArguments lowering;
  std::optional<std::string> dumpIrFolder;
  std::optional<std::string> tuningDb;
  bool randomWeights = false;
  /// Each is INPUT=OUTPUT.
  std::vector<std::string> state;
  /// The last two go with the first.
  std::optional<double> minPsnr;
  std::vector<std::string> inputs;
  PictureArguments picture;
};
ExitStatus compileModel(const CompileModelArguments &arguments);

/// What `run` and `check` share.
struct DecodeArguments : PictureArguments {
  std::string bundle;
  std::string backend = "auto";
  std::optional<std::string> tuningDb;
};

struct RunArguments {
  DecodeArguments decode;
  /// Each is FILE or NAME=FILE.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  int repeat = 1;
  std::optional<std::string> stats;
  std::optional<std::string> trace;
};
ExitStatus run(const RunArguments &arguments);

struct CheckArguments {
  std::string model;
  DecodeArguments decode;
  std::vector<std::string> inputs;
  std::optional<double> minPsnr;
  bool perLayer = false;
  std::optional<std::string> html;
};
ExitStatus check(const CheckArguments &arguments);

struct InspectArguments {
  std::string bundle;
  std::string format = "text";
};
ExitStatus inspect(const InspectArguments &arguments);

struct BenchArguments {
  /// Manifests, or files of problem keys.
  std::vector<std::string> files;
  std::optional<std::string> preset;
  std::optional<std::string> name;
  CaseOptions cases;
  std::string format = "text";
  std::optional<std::string> tuningDb;
};
ExitStatus bench(const BenchArguments &arguments);

struct TuneArguments {
  /// A model, a bundle, or a file of problem keys.
  std::string source;
  LoweringArguments lowering;
  std::vector<std::string> devices = {"cpu", "npu"};
  int threads = 0;
  std::optional<std::string> tuningDb;
};
ExitStatus tune(const TuneArguments &arguments);

struct DisassembleArguments {
  /// A bundle, or one instruction stream.
  std::string path;
};
ExitStatus disassemble(const DisassembleArguments &arguments);

struct DoctorArguments {
  bool selfTest = false;
  std::string backend = "xrt";
  std::string report = "npuvae-self-test.json";
};
ExitStatus doctor(const DoctorArguments &arguments);

struct DiffArguments {
  /// Two files or bundles, or what git passes to a diff driver.
  std::vector<std::string> operands;
  std::string format = "text";
};
ExitStatus diff(const DiffArguments &arguments);

} // namespace npuvae::tool
