#include "Machine.h"

#include "../TargetMachine.h"
#include "llvm/MC/MCSubtargetInfo.h"

using namespace mlir;
using namespace rabbet::cpu;

FailureOr<Machine> rabbet::cpu::describeMachine(Operation *op) {
  std::unique_ptr<llvm::TargetMachine> target = createTargetMachine(op);
  if (!target)
    return failure();
  if (!target->getTargetTriple().isX86())
    return Machine{.lanes = 4, .registers = 32};
  const llvm::MCSubtargetInfo &cpu = *target->getMCSubtargetInfo();
  if (cpu.checkFeatures("+avx512f"))
    return Machine{.lanes = 16, .registers = 32};
  // Without fused multiply-add, each product passes through a register.
  return Machine{.lanes = cpu.checkFeatures("+avx") ? 8 : 4,
                 .registers = cpu.checkFeatures("+fma") ? 16 : 15};
}
