// Gives kernels, tasks and host functions the signatures of the ABI.

#include "Lowering.h"
#include "mlir/Transforms/RegionUtils.h"
#include "rabbet/Base/Abi.h"
#include "rabbet/Conversion/TIRToLLVM.h"
#include "rabbet/Support/RandomKeys.h"

using namespace mlir;
using namespace rabbet;

namespace {
struct OutlinedTasks {
  tir::TasksOp op;
  LLVM::LLVMFuncOp task;
  /// A placeholder whose operands are the captured values.
  UnrealizedConversionCastOp captures;
};
} // namespace

// A prefix keeps LLVM from taking a kernel called `exp` for the C function.
std::string lowering::getKernelSymbol(StringRef kernel) {
  return ("kernel." + kernel).str();
}

std::string rabbet::getEntryName(StringRef hostFunction) {
  return ("rabbet_" + hostFunction).str();
}

/// Leaves the insertion point in the new function's empty body.
static LLVM::LLVMFuncOp createFunction(lowering::Builder &b, StringRef name,
                                       Type result, ArrayRef<Type> arguments,
                                       LLVM::Linkage linkage) {
  auto function = LLVM::LLVMFuncOp::create(
      b, name, LLVM::LLVMFunctionType::get(result, arguments), linkage);
  function.setNoUnwind(true);
  function.setNoInline(true);
  b.setInsertionPointToStart(function.addEntryBlock(b));
  return function;
}

/// Moves the ops of `body` to the insertion point.
static void moveOps(lowering::Builder &b, Block *body) {
  b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                       body->getOperations());
}

/// A function of the host and `parameters`, which it takes lowered. `body`
/// moves into it.
static LLVM::LLVMFuncOp outline(lowering::Builder &b, StringRef name,
                                Type result, ValueRange parameters, Block *body,
                                LLVM::Linkage linkage) {
  SmallVector<Type> types = {b.getPointerType()};
  for (Value parameter : parameters)
    types.push_back(b.getLoweredType(parameter.getType()));
  LLVM::LLVMFuncOp function = createFunction(b, name, result, types, linkage);

  // Operands of a call overlap only if both are read, which `noalias` allows.
  // Nothing is known about a buffer that the kernel picks among others.
  bool areDistinct = llvm::all_of(parameters, [](Value parameter) {
    if (!isa<MemRefType>(parameter.getType()))
      return true;
    auto argument = dyn_cast<BlockArgument>(parameter);
    return argument ? isa<tir::KernelOp, tir::TasksOp>(
                          argument.getOwner()->getParentOp())
                    : isa<memref::AllocaOp>(parameter.getDefiningOp());
  });
  for (auto [index, parameter] : llvm::enumerate(parameters)) {
    if (areDistinct && isa<MemRefType>(parameter.getType()))
      function.setArgAttr(index + 1, LLVM::LLVMDialect::getNoAliasAttrName(),
                          b.getUnitAttr());
    replaceAllUsesInRegionWith(
        parameter, b.cast(function.getArgument(index + 1), parameter.getType()),
        *body->getParent());
  }
  moveOps(b, body);
  return function;
}

/// Copies constants and views into the tasks that use them: the former fold
/// into instructions, and the latter would hide which buffers are distinct.
static SetVector<Value> findCaptures(tir::TasksOp tasks) {
  while (true) {
    SetVector<Value> captures;
    getUsedValuesDefinedAbove(tasks.getRegion(), captures);
    bool copied = false;
    for (Value capture : captures) {
      Operation *op = capture.getDefiningOp();
      if (!op || !(op->hasTrait<OpTrait::ConstantLike>() ||
                   isa<ViewLikeOpInterface, vector::BroadcastOp>(op)))
        continue;
      Operation *copy = OpBuilder::atBlockBegin(tasks.getBody()).clone(*op);
      replaceAllUsesInRegionWith(capture, copy->getResult(0),
                                 tasks.getRegion());
      copied = true;
    }
    if (!copied)
      return captures;
  }
}

/// The body becomes a function of its captures, since only arguments can be
/// `noalias`. An `abi::Task` unpacks them and calls it.
static OutlinedTasks outlineTasks(tir::TasksOp tasks, const std::string &name) {
  SmallVector<Value> captures = findCaptures(tasks).takeVector();
  SmallVector<Value> parameters = {tasks.getTask(), tasks.getScratch()};
  llvm::append_range(parameters, captures);

  lowering::Builder b(tasks->getParentOp());
  Type none = LLVM::LLVMVoidType::get(b.getContext());
  LLVM::LLVMFuncOp body = outline(b, name + ".body", none, parameters,
                                  tasks.getBody(), LLVM::Linkage::Internal);
  LLVM::ReturnOp::create(b, ValueRange());

  b.setInsertionPointAfter(body);
  Type pointer = b.getPointerType();
  LLVM::LLVMFuncOp task =
      createFunction(b, name, none, {pointer, b.getI64Type(), pointer},
                     LLVM::Linkage::Internal);
  SmallVector<Type> fields = {pointer};
  llvm::append_range(fields, body.getArgumentTypes().drop_front(3));
  SmallVector<Value> arguments = b.unpack(task.getArgument(0), fields);
  arguments.insert(arguments.begin() + 1,
                   {task.getArgument(1), task.getArgument(2)});
  LLVM::CallOp::create(b, body, arguments);
  LLVM::ReturnOp::create(b, ValueRange());

  // Operands follow their values into the kernel's new function.
  b.setInsertionPoint(tasks);
  return {tasks, task,
          UnrealizedConversionCastOp::create(b, pointer, captures)};
}

static void launchTasks(OutlinedTasks outlined) {
  lowering::Builder b(outlined.op);
  SmallVector<Value> fields = {b.getHost()};
  llvm::append_range(fields, outlined.captures.getInputs());
  Value task = LLVM::AddressOfOp::create(b, outlined.task);
  b.returnOnFailure(b.callHost(offsetof(abi::Host, parallelFor), b.getI32Type(),
                               {task, b.pack(fields), outlined.op.getCount(),
                                outlined.op.getScratchBytes()}));
  outlined.captures.erase();
  outlined.op.erase();
}

/// An `alloca` anywhere else would grow the stack each time that it runs.
static void hoistAllocas(Block *entry) {
  for (Operation &op : llvm::make_early_inc_range(*entry))
    if (!isa<tir::TasksOp>(op))
      op.walk([&](memref::AllocaOp alloca) {
        if (alloca->getNumOperands() == 0)
          alloca->moveBefore(entry, entry->begin());
      });
}

static void convertKernel(tir::KernelOp kernel) {
  std::string name = lowering::getKernelSymbol(kernel.getSymName());
  SmallVector<OutlinedTasks> loops;
  for (auto tasks : kernel.getBody()->getOps<tir::TasksOp>()) {
    hoistAllocas(tasks.getBody());
    loops.push_back(
        outlineTasks(tasks, name + ".task" + std::to_string(loops.size())));
  }
  hoistAllocas(kernel.getBody());

  lowering::Builder b(kernel);
  outline(b, name, b.getI32Type(), kernel.getArguments(), kernel.getBody(),
          LLVM::Linkage::External)
      .setVisibility_(LLVM::Visibility::Hidden);
  LLVM::ReturnOp::create(b, b.i32(0));
  llvm::for_each(loops, launchTasks);
  kernel.erase();
}

static LogicalResult convertHostFunction(func::FuncOp function) {
  auto isPort = [](Type type) {
    return type.isIndex() || tir::isBufferType(type);
  };
  if (!function.getBody().hasOneBlock() || function.getNumResults() != 0 ||
      !llvm::all_of(function.getArgumentTypes(), isPort))
    return function.emitError("a host function is one block that takes sizes "
                              "and flat buffers, and returns nothing");
  lowering::saturateSizes(function);

  lowering::Builder b(function);
  Type pointer = b.getPointerType();
  LLVM::LLVMFuncOp entry = createFunction(
      b, getEntryName(function.getName()), b.getI32Type(),
      {pointer, pointer, pointer, pointer}, LLVM::Linkage::External);
  int64_t symbols = 0, inputs = 0;
  for (BlockArgument port : function.getArguments()) {
    Value value;
    if (port.getType().isIndex())
      value = b.load(b.getI64Type(), entry.getArgument(2), 8 * symbols++);
    else if (function.getArgAttr(port.getArgNumber(), randomKeysAttrName))
      value = b.callHost(offsetof(abi::Host, drawRandomKeys), pointer, {});
    else
      value = b.load(pointer, entry.getArgument(3), 8 * inputs++);
    port.replaceAllUsesWith(b.cast(value, port.getType()));
  }
  function.front().getTerminator()->erase();
  moveOps(b, &function.front());
  LLVM::ReturnOp::create(b, b.i32(0));
  function.erase();
  return success();
}

LogicalResult lowering::convertFunctions(ModuleOp module) {
  for (Operation &op : llvm::make_early_inc_range(module)) {
    if (auto kernel = dyn_cast<tir::KernelOp>(op))
      convertKernel(kernel);
    else if (auto function = dyn_cast<func::FuncOp>(op))
      if (failed(convertHostFunction(function)))
        return failure();
  }
  return success();
}
