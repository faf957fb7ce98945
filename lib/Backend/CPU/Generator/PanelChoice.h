// Chooses how each product on the CPU keeps its right operand. It changes no
// IR.

#ifndef RABBET_LIB_BACKEND_CPU_GENERATOR_PANELCHOICE_H
#define RABBET_LIB_BACKEND_CPU_GENERATOR_PANELCHOICE_H

#include "PanelFormat.h"
#include "rabbet/Dialect/TIR/Transforms/Staging.h"

namespace rabbet::cpu {

struct PanelChoice {
  tir::ProductSite site;
  PanelFormat format;
};

/// One for each of the host's products that is not packed yet. They are chosen
/// together, since Winograd's larger weights share a budget.
std::vector<PanelChoice> choosePanelFormats(mlir::ModuleOp module,
                                            const Machine &machine);

} // namespace rabbet::cpu

#endif // RABBET_LIB_BACKEND_CPU_GENERATOR_PANELCHOICE_H
