#include "compiler/dialect/dd/op_list_conversion.h"
#include "compiler/dialect/nn/transforms/passes.h"
#include "compiler/driver/front_end.h"
#include "compiler/driver/interface.h"
#include "compiler/import/imported_model.h"
#include "compiler/support/diagnostics.h"
#include "ops/op_rules.h"
#include "tests/fuzz/targets.h"

#include <mlir/Pass/PassManager.h>

namespace npuvae::fuzz {

// As far as the op list, which is where the file's own structure ends.
void importModel(const importer::ModelSource &source, compiler::PictureSize size) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const auto model = importer::ImportedModel::from(source, {size}, context);
  const compiler::ErrorCollector errors(&context);
  mlir::PassManager passes(&context);
  compiler::buildFrontEndPipeline(passes);
  if (failed(passes.run(*model.module)))
    return;
  compiler::interfaceOf(model.function());
  ops::validate(dd::exportOpList(*model.module));
}

} // namespace npuvae::fuzz
