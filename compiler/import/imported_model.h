#pragma once

#include "compiler/dialect/nn/nn.h"
#include "compiler/import/model_source.h"
#include "compiler/support/refusal.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

#include <map>

namespace npuvae::importer {

/// An integer attribute of the module. It counts the nodes whose inputs a refusal has left unknown.
constexpr llvm::StringLiteral kUnjudgedNodes = "nn.unjudged_nodes";

/// What a source builds.
struct ImportedModel {
  /// One function of primitive nn ops, each with a NameLoc for its node. nn/ports.h has the
  /// attributes of its arguments and results. An nn.unsupported stands for each refused node, and
  /// the function leaves out the results that it has left unknown.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Each node's type, by its name.
  std::map<std::string, std::string> opOfNode;
  /// What the user should know of how the model was read.
  std::vector<std::string> notes;
  /// Each is the name of an output, and of the input that it feeds in the next decode.
  std::vector<std::string> state;
  /// Whether the source has held itself to the shapes that were asked for. Otherwise its ports are
  /// compared with them.
  bool hasRequestedShapes = false;

  static ImportedModel from(const ModelSource &source, const ShapeRequest &shapes,
                            mlir::MLIRContext &context) {
    context.loadDialect<nn::NnDialect, mlir::func::FuncDialect>();
    return source.build(shapes, context);
  }

  mlir::func::FuncOp function() const { return *module.get().getOps<mlir::func::FuncOp>().begin(); }

  /// Throws a RefusedModel. The passes know a node's name, and this adds its type.
  [[noreturn]] void refuse(std::string_view heading,
                           std::vector<compiler::Refusal> refusals) const {
    for (compiler::Refusal &refusal : refusals)
      if (const auto found = opOfNode.find(refusal.node);
          !refusal.blamesOp && found != opOfNode.end())
        refusal.op = found->second;
    const auto unjudged = module.get()->getAttrOfType<mlir::IntegerAttr>(kUnjudgedNodes);
    throw compiler::RefusedModel(heading, refusals, unjudged ? unjudged.getInt() : 0);
  }
};

} // namespace npuvae::importer
