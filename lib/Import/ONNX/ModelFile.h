#ifndef RABBET_IMPORT_ONNX_MODELFILE_H
#define RABBET_IMPORT_ONNX_MODELFILE_H

#include "mlir/IR/Location.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"

namespace rabbet::onnx {

/// Parses a model that has a graph and opsets, or says what `bytes` seem to be
/// instead. Messages call them `subject`.
mlir::LogicalResult parseModel(llvm::StringRef bytes, llvm::StringRef subject,
                               mlir::Location location,
                               proto::ModelProto &model);

mlir::LogicalResult readModel(llvm::StringRef path, mlir::Location location,
                              proto::ModelProto &model);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_MODELFILE_H
