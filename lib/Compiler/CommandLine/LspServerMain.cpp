#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "rabbet/Compiler/Tools.h"
#include "rabbet/Pipeline/Registry.h"

int rabbet::lspServerMain(int argc, char **argv) {
  return failed(
      mlir::MlirLspServerMain(argc, argv, Registry::create()->dialects));
}
