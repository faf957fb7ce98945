#include "rabbet/Backend/Backends.h"

#include "rabbet/Backend/CPU/Passes.h"
#include "rabbet/Backend/CPU/TargetKind.h"
#include "rabbet/Backend/DNNL/TargetKind.h"

void rabbet::registerBackendPasses() { cpu::registerCPUPasses(); }

void rabbet::addBackends(PassTable &passes, TargetRegistry &targets) {
  passes.addRegisteredPasses({
#include "rabbet/Backend/CPU/PassNames.inc"
  });
  cantFail(targets.add(cpu::getTargetKind()));
  cantFail(targets.add(onednn::getTargetKind()));
}
