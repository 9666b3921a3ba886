#include "compiler/dialect/dd/op_list_conversion.h"

#include "compiler/dialect/dd/dd.h"
#include "compiler/support/conv_attributes.h"
#include "compiler/support/diagnostics.h"

#include <fmt/format.h>
#include <llvm/ADT/StringSet.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace npuvae::dd {
namespace {

/// Builds the op for each kind of parameters.
struct OpFactory {
  mlir::OpBuilder &builder;
  mlir::Location location;
  mlir::Type type;
  mlir::ValueRange operands;

  template <typename Op>
  mlir::Value plain() const {
    return Op::create(builder, location, mlir::TypeRange(type), operands);
  }

  mlir::Value operator()(ops::Convert) const { return plain<ConvertOp>(); }
  mlir::Value operator()(ops::Affine) const { return plain<AffineOp>(); }
  mlir::Value operator()(ops::MatMul) const { return plain<MatMulOp>(); }
  mlir::Value operator()(ops::ActMatmul) const { return plain<ActMatmulOp>(); }
  mlir::Value operator()(ops::Softmax) const { return plain<SoftmaxOp>(); }
  mlir::Value operator()(ops::Upsample) const { return plain<UpsampleOp>(); }
  mlir::Value operator()(const ops::Conv &conv) const {
    return ConvOp::create(builder, location, mlir::TypeRange(type), operands,
                          compiler::convAttributes(conv, builder));
  }
  mlir::Value operator()(const ops::Pointwise &function) const {
    return PointwiseOp::create(builder, location, type, operands[0], function);
  }
  mlir::Value operator()(ops::Binary function) const {
    return BinaryOp::create(builder, location, type, operands[0], operands[1], function.row().name);
  }
  mlir::Value operator()(ops::DepthToSpace block) const {
    return DepthToSpaceOp::create(builder, location, type, operands[0], block.blockHeight,
                                  block.blockWidth);
  }
  mlir::Value operator()(const ops::GatherPixels &gather) const {
    return GatherPixelsOp::create(builder, location, type, operands[0], gather.rows.numbers(),
                                  gather.columns.numbers());
  }
  mlir::Value operator()(ops::LinearAttention attention) const {
    return LinearAttentionOp::create(builder, location, type, operands[0], operands[1], operands[2],
                                     attention.heads, llvm::APFloat(attention.epsilon));
  }
  mlir::Value operator()(ops::Exp) const { return plain<ExpOp>(); }
  mlir::Value operator()(ops::PixelNorm norm) const {
    return PixelNormOp::create(builder, location, type, operands[0], llvm::APFloat(norm.epsilon),
                               norm.centers);
  }
  mlir::Value operator()(ops::GroupNorm norm) const {
    return GroupNormOp::create(builder, location, type, operands[0], operands[1], operands[2],
                               norm.groups, llvm::APFloat(norm.epsilon), norm.silu);
  }
};

class UniqueNames {
public:
  /// `name` if it is free, else `name.qualifier`, numbered if that is taken too.
  std::string claim(const std::string &name, llvm::StringRef qualifier) {
    const std::string qualified = name + "." + qualifier.str();
    std::string candidate = name;
    while (!taken_.insert(candidate).second) {
      const int attempt = ++attempts_[qualified];
      candidate = attempt == 1 ? qualified : fmt::format("{}_{}", qualified, attempt);
    }
    return candidate;
  }

private:
  llvm::StringSet<> taken_;
  llvm::StringMap<int> attempts_;
};

std::string firstName(mlir::Location location, llvm::StringRef otherwise) {
  const std::vector<std::string> names = compiler::nodeNames(location);
  return names.empty() ? otherwise.str() : names.front();
}

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> importOpList(const ops::OpList &list,
                                               mlir::MLIRContext &context) {
  context.loadDialect<DdDialect, mlir::func::FuncDialect>();
  mlir::OpBuilder builder(&context);
  const auto named = [&](const std::string &name) -> mlir::Location {
    return mlir::NameLoc::get(builder.getStringAttr(name));
  };
  const auto typeOf = [&](ops::TensorId id) -> mlir::Type {
    return fromTensorType(list.tensors[id].type, &context);
  };

  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(module->getBody());
  auto function = mlir::func::FuncOp::create(
      builder, builder.getUnknownLoc(), "decoder",
      builder.getFunctionType(llvm::map_to_vector(list.inputs, typeOf),
                              llvm::map_to_vector(list.outputs, typeOf)));
  builder.setInsertionPointToEnd(function.addEntryBlock());

  std::vector<mlir::Value> values(list.tensors.size());
  for (auto [id, argument] : llvm::zip_equal(list.inputs, function.getArguments())) {
    argument.setLoc(named(list.tensors[id].name));
    values[id] = argument;
  }
  for (const ops::Op &op : list.ops) {
    llvm::SmallVector<mlir::Value> operands;
    for (const ops::TensorId id : op.inputs)
      operands.push_back(values[id]);
    for (const ops::TensorId id : op.constants) {
      if (!values[id])
        values[id] = createConstant(builder, named(op.name), list.tensors[id].name, typeOf(id),
                                    list.tensors[id].data);
      operands.push_back(values[id]);
    }
    values[op.output] =
        std::visit(OpFactory{builder, named(op.name), typeOf(op.output), operands}, op.params);
  }
  mlir::func::ReturnOp::create(
      builder, builder.getUnknownLoc(),
      llvm::map_to_vector(list.outputs, [&](ops::TensorId id) { return values[id]; }));
  return module;
}

ops::OpList exportOpList(mlir::ModuleOp module) {
  auto function = *module.getOps<mlir::func::FuncOp>().begin();
  ops::OpList list{};
  UniqueNames opNames;
  UniqueNames tensorNames;
  llvm::DenseMap<mlir::Value, ops::TensorId> ids;
  const auto addTensor = [&](mlir::Value value, const std::string &name,
                             std::vector<std::byte> data = {}) {
    list.tensors.push_back(
        {tensorNames.claim(name, "tensor"), toTensorType(value.getType()), std::move(data)});
    return ids[value] = list.tensors.size() - 1;
  };
  const auto idsOf = [&](mlir::OperandRange values) {
    std::vector<ops::TensorId> result;
    for (const mlir::Value value : values)
      result.push_back(ids.at(value));
    return result;
  };

  for (const mlir::Value input : function.getArguments())
    list.inputs.push_back(addTensor(input, firstName(input.getLoc(), "input")));
  for (mlir::Operation &op : function.front().without_terminator()) {
    if (auto constant = llvm::dyn_cast<ConstantOp>(op)) {
      addTensor(constant, constant.getName().str(), constant.bytes());
      continue;
    }
    const llvm::StringRef mnemonic = compiler::kindOf(&op);
    const std::string name = opNames.claim(firstName(op.getLoc(), mnemonic), mnemonic);
    list.ops.push_back({name, paramsOf(&op), idsOf(activationsOf(&op)), idsOf(constantsOf(&op)),
                        addTensor(op.getResult(0), name + ".out")});
  }
  list.outputs = idsOf(function.front().getTerminator()->getOperands());
  return list;
}

} // namespace npuvae::dd
