// Replaces a model with a host function, and a kernel for each group or lone
// op.

#include "DeviceRegions.h"
#include "HostBuilder.h"
#include "NodeReport.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Conversion/Passes.h"
#include "rabbet/Support/RandomKeys.h"

namespace rabbet {
#define GEN_PASS_DEF_GRAPHTOTIR
#include "rabbet/Conversion/Passes.h.inc"
} // namespace rabbet

using namespace mlir;
using namespace rabbet;
using graph::Size;

static Attribute getPort(StringAttr name, Type type) {
  Builder builder(type.getContext());
  SmallVector<Attribute> sizes;
  for (const Size &size : graph::getShape(type)) {
    if (size.isConstant())
      sizes.push_back(builder.getI64IntegerAttr(size.getOffset()));
    else
      sizes.push_back(
          builder.getStringAttr(size.getSymbol().value_or(size.str())));
  }
  return tir::PortAttr::get(type.getContext(), name, getElementTypeOrSelf(type),
                            builder.getArrayAttr(sizes));
}

static void describeInterface(func::FuncOp model, ArrayRef<Attribute> symbols) {
  Builder builder(model);
  auto getName = [&](Attribute name, const Twine &otherwise) {
    auto text = dyn_cast_if_present<StringAttr>(name);
    return text ? text : builder.getStringAttr(otherwise);
  };
  SmallVector<Attribute> inputs, outputs;
  for (auto [i, type] : llvm::enumerate(model.getArgumentTypes()))
    if (!model.getArgAttr(i, randomKeysAttrName))
      inputs.push_back(getPort(getName(model.getArgAttr(i, graph::nameAttrName),
                                       "input_" + Twine(i)),
                               type));
  for (auto [i, type] : llvm::enumerate(model.getResultTypes()))
    outputs.push_back(
        getPort(getName(model.getResultAttr(i, graph::nameAttrName),
                        "output_" + Twine(i)),
                type));
  Operation *module = model->getParentOp();
  module->setAttr(tir::symbolsAttrName, builder.getArrayAttr(symbols));
  module->setAttr(tir::inputsAttrName, builder.getArrayAttr(inputs));
  module->setAttr(tir::outputsAttrName, builder.getArrayAttr(outputs));
}

namespace {
struct GraphToTIR : rabbet::impl::GraphToTIRBase<GraphToTIR> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto model = module.lookupSymbol<func::FuncOp>(graph::entryName);
    if (!model || !model.getBody().hasOneBlock() ||
        module->hasAttr(tir::inputsAttrName)) {
      module.emitError("graph-to-tir needs a model: a function @")
          << graph::entryName << " of one block, on tensors";
      return signalPassFailure();
    }
    module->setAttr(tir::nodesAttrName, reportNodes(model));
    inlineDeviceRegions(model);
    SymbolTable functions(module);
    OpBuilder builder(model);
    auto host =
        func::FuncOp::create(builder, model.getLoc(), tir::hostFunctionName,
                             builder.getFunctionType({}, {}));
    HostBuilder hostBuilder(model, host, functions);
    if (failed(hostBuilder.build()))
      return signalPassFailure();
    describeInterface(model, hostBuilder.getInputSymbols());
    model.erase();
  }
};
} // namespace
