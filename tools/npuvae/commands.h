// Each command's arguments, and the function that carries it out or throws.
#pragma once

#include "tools/bench/case_result.h"

#include <optional>
#include <string>
#include <vector>

namespace npuvae::tool {

enum class ExitStatus : int { Fine = 0, Differs = 1, Error = 2 };

/// What `compile-model`, `tune` and `diff` share.
struct LoweringArguments {
  std::optional<std::string> size;
  /// Each is SHAPE or NAME=SHAPE.
  std::vector<std::string> inputShapes;
  std::string fusion = "full";
  std::optional<std::string> precision;
  std::vector<std::string> preciseNodes;

  friend bool operator==(const LoweringArguments &, const LoweringArguments &) = default;
};

/// How to read a latent, decode it and judge the picture.
struct PictureArguments {
  int threads = 0;
  std::optional<std::string> range;
  std::optional<double> latentScale;
  std::optional<double> latentShift;
  bool scaled = false;
  std::optional<std::string> family;
};

struct CompileModelArguments {
  std::string model;
  std::string bundle;
  std::optional<std::string> part;
  std::string step = "whole";
  std::optional<double> timestep;
  LoweringArguments lowering;
  std::optional<std::string> dumpIrFolder;
  std::optional<std::string> tuningDb;
  bool randomWeights = false;
  bool requireNpu = false;
  bool cpuOnly = false;
  std::optional<std::string> otherSize;
  /// Each is INPUT=OUTPUT.
  std::vector<std::string> state;
  std::optional<uint32_t> seed;
  /// The inputs go with the PSNR.
  std::optional<double> minPsnr;
  std::vector<std::string> inputs;
  PictureArguments picture;
};
ExitStatus compileModel(const CompileModelArguments &arguments);

struct VaeArguments : PictureArguments {
  /// A checkpoint, an ONNX file or a bundle.
  std::string model;
  std::string input;
  std::string output;
  std::string backend = "auto";
  std::optional<std::string> precision;
  /// For a clip that is written as Y4M.
  std::string fps = "16";
  std::optional<double> timestep;
};
ExitStatus decode(const VaeArguments &arguments);
ExitStatus encode(const VaeArguments &arguments);

struct DescribeArguments {
  std::string model;
  std::optional<std::string> part;
  std::optional<std::string> family;
  std::optional<std::string> output;
};
ExitStatus describe(const DescribeArguments &arguments);

struct CacheArguments {
  /// "list" or "clear".
  std::string action = "list";
};
ExitStatus cache(const CacheArguments &arguments);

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
  std::string fps = "16";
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
  /// "model" or "sim".
  std::string against = "model";
};
ExitStatus check(const CheckArguments &arguments);
/// It needs no model.
ExitStatus checkAgainstSim(const CheckArguments &arguments);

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

struct SetupNpuArguments {
  /// A folder to take the toolchain's wheels from, so that nothing is downloaded.
  std::optional<std::string> wheels;
  bool yes = false;
  bool careful = false;
  bool buildOnly = false;
};
ExitStatus setupNpu(const SetupNpuArguments &arguments);

struct DiffArguments {
  /// Two models, bundles or meta JSON files, or what git passes to a diff driver.
  std::vector<std::string> operands;
  std::optional<std::string> part;
  LoweringArguments lowering;
  bool all = false;
  std::string format = "text";
};
ExitStatus diff(const DiffArguments &arguments);

} // namespace npuvae::tool
