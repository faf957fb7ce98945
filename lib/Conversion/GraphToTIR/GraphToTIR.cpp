// Builds the host function, and a kernel for each group or lone op. A
// call to another target's region becomes a library call.

#include "DeviceRegions.h"
#include "KernelBuilder.h"
#include "NodeReport.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Conversion/Passes.h"
#include "rabbet/Dialect/Graph/IR/KeptConditions.h"
#include "llvm/ADT/StringSet.h"

#include <set>

namespace rabbet {
#define GEN_PASS_DEF_GRAPHTOTIR
#include "rabbet/Conversion/Passes.h.inc"
} // namespace rabbet

using namespace mlir;
using namespace rabbet;
using graph::Size;
using tir::Index;

/// Buffers are flat, so a reshape shares its input's.
static Value skipReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<graph::ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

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

/// The arithmetic of the direct algorithm, counting only contractions.
static Size countFlops(Operation *op) {
  if (!isa<graph::ConvOp, graph::MatmulOp, graph::AttentionOp>(op))
    return 0;
  graph::Shape shape = graph::getShape(op->getResult(0));
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return graph::product(shape) * 2 *
           graph::product(ArrayRef(conv.getLogicalKernelShape()).drop_front());
  if (auto matmul = dyn_cast<graph::MatmulOp>(op))
    return graph::product(shape) * graph::getShape(matmul.getLhs()).back() * 2;
  graph::Shape key = graph::getShape(cast<graph::AttentionOp>(op).getKey());
  return graph::product(ArrayRef(shape).drop_back()) * key.end()[-2] *
         (key.back() + shape.back()) * 2;
}

namespace {
class HostBuilder {
public:
  HostBuilder(func::FuncOp model, func::FuncOp host,
              const SymbolTable &functions)
      : model(model), host(host), functions(functions),
        e(model.getLoc(), host.addEntryBlock()),
        sizes([this](StringRef name) { return getSymbol(name); }) {}

  LogicalResult build() {
    if (failed(bindArguments()) ||
        failed(graph::forEachKeptCondition(
            model, std::bind_front(&HostBuilder::emitCheck, this))))
      return failure();
    emitChecks(model);
    ValueRange results = model.front().getTerminator()->getOperands();
    SmallVector<std::pair<Value, Value>> copies = reserveOutputs(results);
    for (Operation &op : model.front().without_terminator())
      if (failed(convert(&op)))
        return failure();
    for (auto [tensor, buffer] : copies)
      if (failed(emitCall("copy", tensor.getLoc(), {}, tensor, buffer)))
        return failure();
    e.emit<func::ReturnOp>();
    host.setFunctionType(
        e.getFunctionType(host.front().getArgumentTypes(), {}));
    describeInterface();
    if (unbound)
      return model.emitError("no input has the size ") << unbound;
    return success();
  }

private:
  Index getSymbol(StringRef name) {
    if (Value value = symbols.lookup(e.getStringAttr(name)))
      return e.index(value);
    unbound = e.getStringAttr(name);
    return 0;
  }

  LogicalResult bindArguments() {
    auto emitError = [&] { return model.emitError(); };
    for (Type type : model.getArgumentTypes()) {
      if (failed(graph::verifyTensorType(type, emitError)))
        return failure();
      for (const Size &size : graph::getShape(type)) {
        if (size.isConstant())
          continue;
        std::optional<StringRef> name = size.getSymbol();
        if (!name)
          return emitError() << "an input's size must be a constant or a "
                             << "symbol, not " << size.str();
        if (Value &value = symbols[e.getStringAttr(*name)]; !value)
          value = host.front().addArgument(e.getIndexType(), e.getLoc());
      }
    }
    for (Value input : model.getArguments())
      buffers[input] =
          host.front().addArgument(getBufferType(input), e.getLoc());
    return success();
  }

  void describeInterface() {
    auto getName = [&](Attribute name, const Twine &otherwise) {
      auto text = dyn_cast_if_present<StringAttr>(name);
      return text ? text : e.getStringAttr(otherwise);
    };
    SmallVector<Attribute> inputs, outputs;
    for (auto [i, type] : llvm::enumerate(model.getArgumentTypes()))
      inputs.push_back(getPort(getName(model.getArgAttr(i, graph::nameAttrName),
                                       "input_" + Twine(i)),
                               type));
    for (auto [i, type] : llvm::enumerate(model.getResultTypes()))
      outputs.push_back(
          getPort(getName(model.getResultAttr(i, graph::nameAttrName),
                          "output_" + Twine(i)),
                  type));
    Operation *module = model->getParentOp();
    module->setAttr(tir::symbolsAttrName,
                    e.getArrayAttr(SmallVector<Attribute>(symbols.keys())));
    module->setAttr(tir::inputsAttrName, e.getArrayAttr(inputs));
    module->setAttr(tir::outputsAttrName, e.getArrayAttr(outputs));
  }

  /// Null unless the call is to a function that a target has taken.
  func::FuncOp getRegion(func::CallOp call) const {
    auto region = functions.lookup<func::FuncOp>(call.getCallee());
    bool isRegion = region && region != model &&
                    region.getBody().hasOneBlock() &&
                    region->hasAttr(tir::targetAttrName);
    return isRegion ? region : nullptr;
  }

  /// Libraries too get only sizes that have been checked.
  void emitChecks(func::FuncOp function) {
    function.walk([&](Operation *op) {
      graph::forEachCondition(op,
                              std::bind_front(&HostBuilder::emitCheck, this));
      if (auto call = dyn_cast<func::CallOp>(op); call && function == model)
        if (func::FuncOp region = getRegion(call))
          emitChecks(region);
    });
  }

  void emitCheck(Location location, const graph::SizeCondition &condition) {
    using Relation = graph::SizeCondition::Relation;
    auto key = std::tuple(condition.relation, condition.lhs.str(),
                          condition.rhs.str());
    if (!checked.insert(key).second)
      return;
    Index lhs = sizes(condition.lhs);
    Index rhs = sizes(condition.rhs);
    Value holds = condition.relation == Relation::AtMost
                      ? e.emit<arith::CmpIOp>(arith::CmpIPredicate::sle,
                                              e.value(lhs), e.value(rhs))
                      : e.equal(lhs, rhs);
    if (condition.relation == Relation::EqualOrOne)
      holds = e.emit<arith::OrIOp>(holds, e.equal(lhs, 1));

    std::string message = condition.message;
    tir::Indices values{lhs, rhs};
    llvm::StringSet<> named;
    auto show = [&](StringRef symbol) {
      if (!named.insert(symbol).second)
        return;
      message +=
          (named.size() == 1 ? ", with " : " and ") + symbol.str() + " = {}";
      values.push_back(getSymbol(symbol));
    };
    condition.lhs.forEachSymbol(show);
    condition.rhs.forEachSymbol(show);
    rabbet::emitCheck(e, location, holds, message, values);
  }

  static MemRefType getBufferType(Value tensor) {
    return tir::getBufferType(getElementTypeOrSelf(tensor));
  }

  static bool hasKernel(Operation *op) {
    auto fusible = dyn_cast_if_present<graph::FusionOpInterface>(op);
    if (!fusible)
      return isa_and_present<graph::GroupOp, func::CallOp>(op);
    return fusible.getFusionKind() != graph::FusionKind::Source &&
           fusible.getFusionKind() != graph::FusionKind::Reshape;
  }

  /// Kernels write straight to the outputs. Returns those that need a copy.
  SmallVector<std::pair<Value, Value>> reserveOutputs(ValueRange results) {
    SmallVector<std::pair<Value, Value>> copies;
    for (auto [index, result] : llvm::enumerate(results)) {
      Value buffer = e.emit<tir::OutputOp>(getBufferType(result), index,
                                           e.values(sizes(result)));
      Value tensor = skipReshapes(result);
      if (!hasKernel(tensor.getDefiningOp()) ||
          !buffers.try_emplace(tensor, buffer).second)
        copies.emplace_back(tensor, buffer);
    }
    return copies;
  }

  Value allocate(Value tensor) {
    return e.emit<memref::AllocOp>(getBufferType(tensor),
                                   e.value(product(sizes(tensor))));
  }

  /// Sources get a buffer only once a kernel needs one.
  Value getBuffer(Value tensor) {
    tensor = skipReshapes(tensor);
    if (Value buffer = buffers.lookup(tensor))
      return buffer;
    Value buffer;
    if (auto constant = tensor.getDefiningOp<graph::ConstantOp>()) {
      buffer = tir::WeightOp::create(e, tensor.getLoc(), getBufferType(tensor),
                                     constant.getValue());
    } else {
      buffer = allocate(tensor);
      [[maybe_unused]] LogicalResult built =
          emitCall("source", tensor.getLoc(), {}, tensor, buffer);
      assert(succeeded(built) && "every source has a lowering");
    }
    return buffers[tensor] = buffer;
  }

  /// One of the model's outputs, or else a temporary.
  Value getDestination(Value tensor) {
    if (!buffers.contains(tensor))
      buffers[tensor] = allocate(tensor);
    return buffers.at(tensor);
  }

  Value emitFlops(ArrayRef<Operation *> ops) {
    Size flops = 0;
    for (Operation *op : ops)
      flops = flops + countFlops(op);
    return flops == 0 ? Value() : e.value(sizes(flops));
  }

  LogicalResult emitLibraryCall(func::CallOp call) {
    func::FuncOp region = getRegion(call);
    if (!region)
      return call.emitOpError("must call a region: a function of one block, "
                              "with a '")
             << tir::targetAttrName << "'";
    SmallVector<Operation *> ops;
    SmallVector<Location> locations;
    for (Operation &op : region.front().without_terminator()) {
      if (op.getNumOperands() == 0)
        continue;
      ops.push_back(&op);
      locations.push_back(op.getLoc());
    }

    tir::Values allSizes, inputs, outputs;
    for (Value tensor : call.getOperands()) {
      llvm::append_range(allSizes, e.values(sizes(tensor)));
      inputs.push_back(getBuffer(tensor));
    }
    for (Value tensor : call.getResults()) {
      llvm::append_range(allSizes, e.values(sizes(tensor)));
      outputs.push_back(getDestination(tensor));
    }
    tir::LibraryCallOp::create(e, e.getFusedLoc(locations), call.getCallee(),
                               allSizes, inputs, outputs, emitFlops(ops));
    return success();
  }

  LogicalResult convert(Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op))
      return emitLibraryCall(call);
    if (!isa<graph::FusionOpInterface, graph::GroupOp>(op))
      return op->emitOpError("cannot be part of a model");
    if (!hasKernel(op))
      return success();
    SmallVector<Operation *> members{op};
    Value tensor = op->getResult(0);
    Value computed = tensor;
    if (auto group = dyn_cast<graph::GroupOp>(op)) {
      members = llvm::to_vector(
          llvm::make_pointer_range(group.getBody()->without_terminator()));
      computed = group.getBody()->getTerminator()->getOperand(0);
    }
    Operation *namesake = members.empty() ? op : members.back();
    for (Operation *member : members)
      if (cast<graph::FusionOpInterface>(member).getFusionKind() ==
          graph::FusionKind::Anchor)
        namesake = member;
    return emitCall(namesake->getName().stripDialect(), op->getLoc(), members,
                    computed, getDestination(tensor));
  }

  LogicalResult emitCall(StringRef stem, Location location,
                         ArrayRef<Operation *> members, Value tensor,
                         Value buffer) {
    OpBuilder beforeHost(host);
    auto kernel = tir::KernelOp::create(
        beforeHost, location, (stem + "_" + Twine(kernelCount++)).str());
    KernelBuilder builder(kernel, members, tensor);
    if (failed(builder.build()))
      return failure();
    bool isOnDevice = !members.empty() && inheritDevice(kernel, members[0]);
    if (isOnDevice)
      forEachDeviceLimit(members,
                         std::bind_front(&HostBuilder::emitCheck, this));
    auto pass = [&](Value tensor, Value buffer) {
      return isOnDevice ? noteLength(e, buffer, product(sizes(tensor)))
                        : buffer;
    };
    tir::Values symbolValues, inputs;
    for (StringAttr name : builder.getSymbols())
      symbolValues.push_back(e.value(getSymbol(name)));
    for (Value input : builder.getInputs())
      inputs.push_back(pass(input, getBuffer(input)));
    buffer = pass(tensor, buffer);
    tir::CallOp::create(e, location, kernel.getSymName(), symbolValues, inputs,
                        buffer, emitFlops(members));
    return success();
  }

  func::FuncOp model, host;
  const SymbolTable &functions;
  tir::Emitter e;
  SizeEmitter sizes;
  llvm::MapVector<StringAttr, Value> symbols;
  StringAttr unbound;
  DenseMap<Value, Value> buffers;
  std::set<std::tuple<graph::SizeCondition::Relation, std::string, std::string>>
      checked;
  unsigned kernelCount = 0;
};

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
    warnOfWideSums(model);
    inlineDeviceRegions(model);
    SymbolTable functions(module);
    OpBuilder builder(model);
    auto host =
        func::FuncOp::create(builder, model.getLoc(), tir::hostFunctionName,
                             builder.getFunctionType({}, {}));
    if (failed(HostBuilder(model, host, functions).build()))
      return signalPassFailure();
    model.erase();
  }
};
} // namespace
