// Turns an ONNX model into a module of the `graph` dialect.

#ifndef RABBET_IMPORT_ONNX_IMPORT_H
#define RABBET_IMPORT_ONNX_IMPORT_H

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace rabbet {

/// Arrays of names on the module, so that a run that feeds one is told why not.
inline constexpr llvm::StringLiteral initializersAttrName =
    "rabbet.initializers";
inline constexpr llvm::StringLiteral constantInputsAttrName =
    "rabbet.constant_inputs";

struct ImportOptions {
  /// Overrides the shapes of inputs, by name. Each size is a number, a symbol's
  /// name, or -1 for what the model has. A number in place of a symbol also
  /// pins that symbol wherever the model's own size stays.
  std::map<std::string, std::vector<std::variant<int64_t, std::string>>>
      inputShapes;
  /// Inputs that become constants; see `getWeightAttr`. They are named and
  /// converted as for a run.
  std::map<std::string, mlir::ElementsAttr> constantInputs;
};

/// Gives a module with the function `@main`, or null after reporting errors to
/// the context's diagnostic handler. Errors about a node have its location.
mlir::OwningOpRef<mlir::ModuleOp>
importOnnxFile(llvm::StringRef path, mlir::MLIRContext &context,
               const ImportOptions &options = {});

/// The same for a serialised model, which cannot have external data.
mlir::OwningOpRef<mlir::ModuleOp>
importOnnxBytes(llvm::StringRef bytes, mlir::MLIRContext &context,
                const ImportOptions &options = {});

} // namespace rabbet

#endif // RABBET_IMPORT_ONNX_IMPORT_H
