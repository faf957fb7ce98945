#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "rabbet/Compiler/Registration.h"
#include "rabbet/Compiler/Tools.h"

int rabbet::optMain(int argc, char **argv) {
  mlir::DialectRegistry dialects;
  registerDialects(dialects);
  registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs Rabbet's passes\n", dialects));
}
