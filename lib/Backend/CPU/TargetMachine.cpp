#include "TargetMachine.h"

#include "../LLVMTargets.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Support/Errors.h"
#include "llvm/MC/TargetRegistry.h"

using namespace mlir;

llvm::Expected<const llvm::Target *>
rabbet::cpu::lookupBackend(const llvm::Triple &triple) {
  registerLLVMTargets();
  std::string error;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, error);
  bool isServed = triple.getArch() == llvm::Triple::x86_64 ||
                  triple.getArch() == llvm::Triple::aarch64;
  if (!backend || !isServed || !triple.isOSBinFormatELF() || triple.isX32() ||
      triple.getEnvironment() == llvm::Triple::GNUILP32)
    return makeError("cannot generate code for '" + triple.str() +
                     "'; use an x86_64 or aarch64 Linux triple");
  return backend;
}

std::unique_ptr<llvm::TargetMachine>
rabbet::cpu::createTargetMachine(Operation *op, llvm::CodeGenOptLevel level) {
  tir::TargetAttr target = tir::getTarget(op);
  if (!target) {
    emitError(op->getLoc(), "the module has no target in 'tir.targets'");
    return nullptr;
  }
  auto getOption = [&](StringRef name) {
    auto value = target.getOptions().getAs<StringAttr>(name);
    return value ? value.getValue() : StringRef();
  };

  llvm::Triple triple(llvm::Triple::normalize(getOption("mtriple")));
  const llvm::Target *backend = nullptr;
  if (llvm::Error error = lookupBackend(triple).moveInto(backend)) {
    emitError(op->getLoc(), toString(std::move(error)));
    return nullptr;
  }
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, getOption("mcpu"), getOption("mattr"), llvm::TargetOptions(),
      llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}
