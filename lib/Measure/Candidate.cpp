#include "Candidate.h"

#include "NominalSizes.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/Transforms/ConstantQuery.h"
#include "rabbet/Support/IRFiles.h"
#include "rabbet/Target/Placement.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::measure {
namespace {

class Extractor {
public:
  explicit Extractor(ArrayRef<Layer> layers) {
    for (const Layer &layer : layers)
      for (Operation *op : layer.ops)
        if (!isCopiedOnDemand(op))
          members.insert(op);
    for (Operation *op : members)
      for (Value result : op->getResults())
        if (result.use_empty() ||
            !llvm::all_of(result.getUsers(), [&](Operation *user) {
              return members.contains(user);
            }))
          outputs.push_back(result);
    // The ops that compute the weights join `members` during this loop.
    for (size_t index = 0; index < members.size(); ++index) {
      for (Value operand : members[index]->getOperands()) {
        Operation *producer = operand.getDefiningOp();
        if (producer && isCopiedOnDemand(producer))
          members.insert(producer);
        else if (!members.contains(producer))
          inputs.insert(operand);
      }
    }
  }

  /// Adds the values of the symbols that it makes up to `sizes`.
  void build(ModuleOp module, SymbolValues &sizes) {
    auto builder = OpBuilder::atBlockEnd(module.getBody());
    Location location = builder.getUnknownLoc();
    auto function = func::FuncOp::create(builder, location, entryName,
                                         builder.getFunctionType({}, {}));
    Block *body = function.addEntryBlock();
    builder.setInsertionPointToEnd(body);

    // The ops may use any of the model's symbols, and only inputs bind them.
    for (const std::string &symbol : llvm::make_first_range(sizes))
      body->addArgument(
          getTensorType({Size::symbol(symbol)}, builder.getI8Type()), location);
    IRMapping copies;
    for (Value input : inputs)
      copies.map(input, addInput(builder, input, sizes));

    for (Operation *op : topologicalSort(members))
      builder.clone(*op, copies);
    auto results = llvm::map_to_vector(
        outputs, [&](Value output) { return copies.lookup(output); });
    func::ReturnOp::create(builder, location, results);
    function.setType(builder.getFunctionType(body->getArgumentTypes(),
                                             ValueRange(results).getTypes()));
  }

private:
  /// Constants, and what follows from them, are copied if a member reads them.
  bool isCopiedOnDemand(Operation *op) {
    return isa<FusionOpInterface>(op) &&
           (op->getNumOperands() == 0 ||
            constants.isConstant(op->getResult(0)));
  }

  /// An input's size cannot be an expression, so that becomes a new symbol.
  static Value addInput(OpBuilder &builder, Value input, SymbolValues &sizes) {
    Shape shape = getShape(input);
    for (Size &size : shape) {
      if (size.isConstant() || size.getSymbol())
        continue;
      std::string symbol = "[" + size.str() + "]";
      sizes.emplace(symbol, evaluate(size, sizes));
      size = Size::symbol(symbol);
    }
    Location location = builder.getUnknownLoc();
    Value argument = builder.getBlock()->addArgument(
        getTensorType(shape, getElementTypeOrSelf(input)), location);
    return buildReshape(builder, location, argument, getShape(input));
  }

  ConstantQuery constants;
  llvm::SetVector<Operation *> members;
  llvm::SetVector<Value> inputs;
  SmallVector<Value> outputs;
};

} // namespace

Candidate Candidate::getWhole(ModuleOp module, const SymbolValues &sizes) {
  Candidate candidate{{}, sizes};
  llvm::raw_string_ostream os(candidate.bytecode);
  printIR(module, os, IRFormat::Bytecode);
  return candidate;
}

Candidate Candidate::extract(func::FuncOp model, ArrayRef<Layer> layers,
                             const SymbolValues &sizes) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(model.getLoc());
  (*module)->setAttrs(model->getParentOp()->getAttrDictionary());
  SymbolValues allSizes = sizes;
  Extractor(layers).build(*module, allSizes);
  return getWhole(*module, allSizes);
}

/// A splat or a few indices can decide what code is made; weights do not.
static bool affectsTime(NamedAttribute attribute) {
  if (isa<DenseResourceElementsAttr>(attribute.getValue()))
    return false;
  if (auto weight = dyn_cast<DenseFPElementsAttr>(attribute.getValue()))
    return weight.isSplat();
  return attribute.getName() != placementReasonsAttrName;
}

std::string describeStructure(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream os(text);
  DenseMap<Value, size_t> numbers;
  auto describe = [&](ValueRange values) {
    for (Value value : values)
      os << " %" << numbers.try_emplace(value, numbers.size()).first->second
         << ':' << value.getType();
  };
  module.getBody()->walk([&](Operation *op) {
    os << op->getName();
    describe(op->getOperands());
    describe(op->getResults());
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (affectsTime(attribute))
        os << ' ' << attribute.getName() << '=' << attribute.getValue();
    os << '\n';
  });
  return text;
}

} // namespace rabbet::measure
