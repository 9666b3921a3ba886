#include "compiler/support/pointwise.h"

namespace npuvae::compiler {
namespace {

const ops::PointwiseRow *findPointwise(llvm::StringRef kind) {
  return findRow(ops::kPointwiseTable, &ops::PointwiseRow::name, kind);
}

} // namespace

mlir::DictionaryAttr parametersOf(const ops::Pointwise &function, mlir::Builder &builder) {
  mlir::NamedAttrList parameters;
  for (const auto [parameter, value] : llvm::zip(function.row().parameters(), function.arguments))
    parameters.append(parameter.name, builder.getF32FloatAttr(value));
  return parameters.empty() ? nullptr : parameters.getDictionary(builder.getContext());
}

llvm::LogicalResult verifyPointwise(mlir::Operation *op, llvm::StringRef kind,
                                    mlir::DictionaryAttr parameters) {
  const ops::PointwiseRow *row = findPointwise(kind);
  if (!row)
    return op->emitOpError("has the unknown kind '") << kind << "'";
  const mlir::NamedAttrList given(parameters);
  const auto isGiven = [&](const ops::PointwiseParameter &parameter) {
    return llvm::isa_and_present<mlir::FloatAttr>(given.get(parameter.name));
  };
  if (given.getAttrs().size() != row->parameters().size() ||
      !llvm::all_of(row->parameters(), isGiven))
    return op->emitOpError("must have a float for each parameter of ") << kind << ", and no other";
  // The importer passes this message on to the user, so it does not name the op.
  const std::optional<std::string> violation = pointwiseOf(kind, parameters).findViolation();
  return violation ? op->emitError(*violation) : llvm::success();
}

ops::Pointwise pointwiseOf(llvm::StringRef kind, mlir::DictionaryAttr parameters) {
  ops::Pointwise function{findPointwise(kind)->kind};
  for (auto [parameter, value] : llvm::zip(function.row().parameters(), function.arguments))
    value =
        static_cast<float>(parameters.getAs<mlir::FloatAttr>(parameter.name).getValueAsDouble());
  return function;
}

} // namespace npuvae::compiler
