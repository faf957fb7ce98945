// Replaces each call of a model-local function with the function's nodes.

#ifndef RABBET_IMPORT_ONNX_FUNCTIONS_H
#define RABBET_IMPORT_ONNX_FUNCTIONS_H

#include "mlir/IR/Location.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"

namespace rabbet::onnx {

/// The metadata in which PyTorch lists the modules around a node, as quoted
/// names.
inline constexpr llvm::StringLiteral scopesKey = "pkg.torch.onnx.name_scopes";

/// A node of a function is named `call/node`, and has the call as a scope.
mlir::LogicalResult expandFunctions(proto::ModelProto &model,
                                    mlir::Location location);

/// The default domain's version, for a node whose function names its own.
std::optional<int64_t> findFunctionOpset(const proto::NodeProto &node);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_FUNCTIONS_H
