#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/driver/front_end.h"
#include "compiler/import/onnx/picture_size.h"
#include "compiler/support/diagnostics.h"
#include "ops/op_rules.h"
#include "tests/fuzz/targets.h"

#include <mlir/Pass/PassManager.h>

namespace npuvae::fuzz {

// As far as the op list, which is where the file's own structure ends.
void importOnnx(const std::filesystem::path &file) {
  const importer::OnnxModel model = importer::readOnnxModel(file);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const auto module = importer::importForPicture(model, compiler::PictureSize{16, 16}, context);
  const compiler::ErrorCollector errors(&context);
  mlir::PassManager passes(&context);
  compiler::buildFrontEndPipeline(passes);
  if (succeeded(passes.run(*module)))
    ops::validate(dd::exportOpList(*module));
}

} // namespace npuvae::fuzz
