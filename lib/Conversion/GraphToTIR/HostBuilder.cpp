#include "HostBuilder.h"

#include "DeviceRegions.h"
#include "KernelBuilder.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/KeptConditions.h"
#include "rabbet/Support/RandomKeys.h"
#include "llvm/ADT/StringSet.h"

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

/// Whether `op` writes its results to buffers that it is given.
static bool hasKernel(Operation *op) {
  auto fusible = dyn_cast_if_present<graph::FusionOpInterface>(op);
  if (!fusible)
    return isa_and_present<graph::GroupOp, graph::IfOp, func::CallOp>(op);
  return fusible.getFusionKind() != graph::FusionKind::Source &&
         fusible.getFusionKind() != graph::FusionKind::Reshape;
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

HostBuilder::HostBuilder(func::FuncOp model, func::FuncOp host,
                         const SymbolTable &functions)
    : model(model), host(host), functions(functions),
      e(model.getLoc(), host.addEntryBlock()),
      sizes([this](StringRef name) { return getSymbol(name); }), scopes(1) {}

LogicalResult HostBuilder::build() {
  if (failed(bindArguments()) ||
      failed(graph::forEachKeptCondition(
          model, std::bind_front(&HostBuilder::check, this))))
    return failure();
  SmallVector<Result> outputs;
  for (Value tensor : model.front().getTerminator()->getOperands())
    outputs.push_back({tensor, [this, index = outputs.size()](Value output) {
                         return e.emit<tir::OutputOp>(getBufferType(output),
                                                      index,
                                                      e.values(sizes(output)));
                       }});
  if (failed(convertBlock(model.front(), outputs)))
    return failure();
  e.emit<func::ReturnOp>();
  if (!undefinedSymbol.empty())
    return model.emitError("no input has the size \"")
           << undefinedSymbol << "\", and no op defines it before it is used";
  return success();
}

LogicalResult HostBuilder::bindArguments() {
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
      if (findSymbol(*name))
        continue;
      scopes.back().symbols[*name] =
          e.index(host.front().addArgument(e.getIndexType(), e.getLoc()));
      inputSymbols.push_back(e.getStringAttr(*name));
    }
  }
  auto bind = [&](Value input) {
    scopes.back().buffers[input] =
        host.front().addArgument(getBufferType(input), e.getLoc());
  };
  Value randomKeys;
  for (BlockArgument input : model.getArguments()) {
    if (!model.getArgAttr(input.getArgNumber(), randomKeysAttrName)) {
      bind(input);
      continue;
    }
    Type type = getRandomKeysType(model.getContext());
    if (std::exchange(randomKeys, input) || input.getType() != type)
      return emitError() << "the random keys must be one argument, of " << type;
  }
  if (randomKeys)
    bind(randomKeys);
  host.setFunctionType(e.getFunctionType(host.front().getArgumentTypes(), {}));
  if (randomKeys)
    host.setArgAttr(host.getNumArguments() - 1, randomKeysAttrName,
                    e.getUnitAttr());
  return success();
}

LogicalResult HostBuilder::convertBlock(Block &block,
                                        MutableArrayRef<Result> results) {
  Scope &scope = scopes.back();
  checkOps(block);
  for (Result &result : results) {
    if (hasKnownSizes(result.tensor))
      result.buffer = result.destination(result.tensor);
    Value tensor = skipReshapes(result.tensor);
    if (tensor.getParentBlock() == &block && hasKernel(tensor.getDefiningOp()))
      scope.claims.try_emplace(tensor, &result);
  }
  for (Operation &op : block.without_terminator())
    if (failed(convert(&op)))
      return failure();
  for (Result &result : results)
    if (!result.isInPlace &&
        failed(emitCopy(result.tensor,
                        result.buffer ? result.buffer
                                      : result.destination(result.tensor))))
      return failure();
  for (StringRef symbol : scope.waitingChecks.keys())
    getSymbol(symbol);
  return success();
}

LogicalResult HostBuilder::convert(Operation *op) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return emitLibraryCall(call);
  if (graph::definesSymbols(op))
    return convertDefinition(op);
  if (!isa<graph::FusionOpInterface, graph::GroupOp, graph::RequireOp>(op))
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

LogicalResult HostBuilder::convertDefinition(Operation *op) {
  SmallVector<std::string> symbols = graph::getNewSymbols(op);
  for (const std::string &symbol : symbols)
    if (findSymbol(symbol))
      return op->emitOpError("defines the symbol \"") << symbol << "\" again";
  if (auto bind = dyn_cast<graph::BindOp>(op))
    convertBind(bind);
  else if (failed(isa<graph::IfOp>(op) ? convertIf(cast<graph::IfOp>(op))
                                       : convertLoop(cast<graph::LoopOp>(op))))
    return failure();

  auto &waiting = scopes.back().waitingChecks;
  for (const std::string &symbol : symbols) {
    std::vector<Check> checks = std::move(waiting[symbol]);
    waiting.erase(symbol);
    for (const auto &[location, condition] : checks)
      check(location, condition);
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Symbols and checks
//===----------------------------------------------------------------------===//

std::optional<Index> HostBuilder::findSymbol(StringRef name) const {
  for (const Scope &scope : scopes)
    if (auto known = scope.symbols.find(name); known != scope.symbols.end())
      return known->second;
  return std::nullopt;
}

Index HostBuilder::getSymbol(StringRef name) {
  std::optional<Index> value = findSymbol(name);
  if (!value)
    undefinedSymbol = name;
  return value.value_or(0);
}

std::string HostBuilder::findUndefined(ArrayRef<Size> expressions) const {
  std::string undefined;
  for (const Size &size : expressions)
    size.forEachSymbol([&](StringRef name) {
      if (!findSymbol(name))
        undefined = name;
    });
  return undefined;
}

bool HostBuilder::hasKnownSizes(Value tensor) const {
  return findUndefined(graph::getShape(tensor)).empty();
}

/// Libraries too get only sizes that have been checked.
void HostBuilder::checkOps(Block &block) {
  // These are in the model's order, so the first to fail names the cause.
  for (graph::RequireOp required : block.getOps<graph::RequireOp>())
    graph::forEachCondition(required,
                            std::bind_front(&HostBuilder::check, this));
  for (Operation &op : block) {
    if (!isa<graph::RequireOp>(op))
      graph::forEachCondition(&op, std::bind_front(&HostBuilder::check, this));
    if (auto group = dyn_cast<graph::GroupOp>(op))
      checkOps(*group.getBody());
    auto call = dyn_cast<func::CallOp>(op);
    if (call && call->getParentOfType<func::FuncOp>() == model)
      if (func::FuncOp region = getRegion(call))
        checkOps(region.front());
  }
}

void HostBuilder::check(Location location,
                        const graph::SizeCondition &condition) {
  using Relation = graph::SizeCondition::Relation;
  if (std::string symbol = findUndefined({condition.lhs, condition.rhs});
      !symbol.empty())
    return scopes.back().waitingChecks[symbol].push_back({location, condition});
  auto key =
      std::tuple(condition.relation, condition.lhs.str(), condition.rhs.str());
  for (const Scope &scope : scopes)
    if (scope.checked.contains(key))
      return;
  scopes.back().checked.insert(key);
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
  values.resize(StringRef(message).count("{}"));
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
  emitCheck(e, location, holds, message, values);
}

//===----------------------------------------------------------------------===//
// Buffers and calls
//===----------------------------------------------------------------------===//

MemRefType HostBuilder::getBufferType(Value tensor) {
  return tir::getBufferType(getElementTypeOrSelf(tensor));
}

/// Sources get a buffer only once a kernel needs one.
Value HostBuilder::getBuffer(Value tensor) {
  tensor = skipReshapes(tensor);
  for (const Scope &scope : scopes)
    if (Value buffer = scope.buffers.lookup(tensor))
      return buffer;
  if (auto constant = tensor.getDefiningOp<graph::ConstantOp>())
    return scopes.back().buffers[tensor] = tir::WeightOp::create(
               e, tensor.getLoc(), getBufferType(tensor), constant.getValue());
  Value buffer = getDestination(tensor);
  [[maybe_unused]] LogicalResult built =
      emitCall("source", tensor.getLoc(), {}, tensor, buffer);
  assert(succeeded(built) && "every source has a lowering");
  return buffer;
}

/// Where the block must leave `tensor`, or else a temporary.
Value HostBuilder::getDestination(Value tensor) {
  Scope &scope = scopes.back();
  Result *claim = scope.claims.lookup(tensor);
  if (!claim || !hasKnownSizes(claim->tensor))
    return scope.buffers[tensor] = e.emit<memref::AllocOp>(
               getBufferType(tensor), e.value(product(sizes(tensor))));
  claim->isInPlace = true;
  return scope.buffers[tensor] =
             claim->buffer ? claim->buffer : claim->destination(claim->tensor);
}

/// Null unless the call is to a function that a target has taken.
func::FuncOp HostBuilder::getRegion(func::CallOp call) const {
  auto region = functions.lookup<func::FuncOp>(call.getCallee());
  bool isRegion = region && region != model && region.getBody().hasOneBlock() &&
                  region->hasAttr(tir::targetAttrName);
  return isRegion ? region : nullptr;
}

Value HostBuilder::emitFlops(ArrayRef<Operation *> ops) {
  Size flops = 0;
  for (Operation *op : ops)
    flops = flops + countFlops(op);
  return flops == 0 ? Value() : e.value(sizes(flops));
}

/// A library knows the symbols of the inputs, and must be told the others.
void HostBuilder::publishSymbols(func::FuncOp region) {
  std::set<std::string> names;
  region.walk([&](Operation *op) {
    graph::forEachUsedSymbol(op, [&](StringRef name) { names.emplace(name); });
  });
  for (const std::string &name : names)
    if (!llvm::is_contained(inputSymbols, e.getStringAttr(name)))
      e.emit<tir::PublishOp>(name, e.value(getSymbol(name)));
}

LogicalResult HostBuilder::emitLibraryCall(func::CallOp call) {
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
  publishSymbols(region);
  tir::LibraryCallOp::create(e, e.getFusedLoc(locations), call.getCallee(),
                             allSizes, inputs, outputs, emitFlops(ops));
  return success();
}

LogicalResult HostBuilder::emitCall(StringRef stem, Location location,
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
    forEachDeviceLimit(members, std::bind_front(&HostBuilder::check, this));
  auto pass = [&](Value tensor, Value buffer) {
    // A reshape's length is checked only if its branch is taken, and a copy may
    // come before that.
    return isOnDevice
               ? noteLength(e, buffer, product(sizes(skipReshapes(tensor))))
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

LogicalResult HostBuilder::emitCopy(Value tensor, Value buffer) {
  tensor = skipReshapes(tensor);
  return emitCall("copy", tensor.getLoc(), {}, tensor, buffer);
}
