// ONNX's element types and stored tensors.

#ifndef RABBET_IMPORT_ONNX_TENSORS_H
#define RABBET_IMPORT_ONNX_TENSORS_H

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Diagnostics.h"
#include "rabbet/Support/ElementTypes.h"

namespace rabbet::onnx {

namespace proto {
class TensorProto;
} // namespace proto

/// Starts an error with the name of what it is about.
using EmitError = llvm::function_ref<mlir::InFlightDiagnostic()>;

/// The type for a `TensorProto::DataType`; null after an error.
mlir::Type convertElementType(int64_t dataType, mlir::MLIRContext *context,
                              EmitError emitError);

/// The real path of the external file `location`, which must lie in the model's
/// folder. If the model is a link, as in a download cache, the folder of its
/// target counts as its own too.
llvm::Expected<std::string> findExternalFile(llvm::StringRef location,
                                             llvm::StringRef modelPath);

class TensorReader {
public:
  /// External data lies beside `modelPath`, and is refused if that is empty.
  TensorReader(mlir::MLIRContext *context, llvm::StringRef modelPath)
      : context(context), modelPath(modelPath) {}

  /// Moves the data out of `tensor`. Null after an error.
  mlir::ElementsAttr take(proto::TensorProto &tensor,
                          EmitError emitError) const;

private:
  mlir::MLIRContext *context;
  llvm::StringRef modelPath;
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_TENSORS_H
