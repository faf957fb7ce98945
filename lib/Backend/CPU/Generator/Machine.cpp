#include "Machine.h"

#include "../TargetMachine.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "llvm/MC/MCSubtargetInfo.h"

using namespace mlir;
using namespace rabbet::cpu;

bool rabbet::cpu::allowsHalfSums(Operation *product) {
  auto allowed = product->getAttrOfType<TypeAttr>("accumulation");
  return allowed && allowed.getValue().isF16();
}

template <typename Product>
static bool multipliesHalves(Product op) {
  auto getYielded = [](Region &region) {
    return region.front().getTerminator()->getOperand(0);
  };
  Value rhs = op.getRhs().empty() ? op.getPacked() : getYielded(op.getRhs());
  return getYielded(op.getLhs()).getType().isF16() && rhs &&
         getElementTypeOrSelf(rhs).isF16();
}

Machine Machine::forProduct(Operation *product) const {
  if (!hasHalfArithmetic || !allowsHalfSums(product))
    return *this;
  auto conv = dyn_cast<tir::ConvOp>(product);
  Machine machine = *this;
  if (conv ? multipliesHalves(conv)
           : multipliesHalves(cast<tir::MatmulOp>(product))) {
    machine.sumsInHalf = true;
    machine.lanes *= 2;
  }
  return machine;
}

Type Machine::getSumType(MLIRContext *context) const {
  if (sumsInHalf)
    return Float16Type::get(context);
  return Float32Type::get(context);
}

FailureOr<Machine> rabbet::cpu::describeMachine(Operation *op) {
  std::unique_ptr<llvm::TargetMachine> target = createTargetMachine(op);
  if (!target)
    return failure();
  const llvm::MCSubtargetInfo &cpu = *target->getMCSubtargetInfo();
  // Arm's little cores start one load a cycle, and share a chip, and so the
  // code, with the big ones.
  if (!target->getTargetTriple().isX86())
    return Machine{.lanes = 4,
                   .registers = 32,
                   .hasHalfArithmetic = cpu.checkFeatures("+fullfp16"),
                   .loadsPerCycle = 1,
                   .unrollsTiles = false};
  if (cpu.checkFeatures("+avx512f"))
    return Machine{.lanes = 16, .registers = 32};
  // Without fused multiply-add, each product passes through a register, and
  // SSE's instructions also overwrite an operand.
  if (!cpu.checkFeatures("+avx"))
    return Machine{.lanes = 4, .registers = 14, .unrollsTiles = false};
  return Machine{.lanes = 8, .registers = cpu.checkFeatures("+fma") ? 16 : 15};
}
