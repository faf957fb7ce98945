// Which version of each operator set a model uses, and what is in it.

#ifndef RABBET_IMPORT_ONNX_OPSETS_H
#define RABBET_IMPORT_ONNX_OPSETS_H

#include "rabbet/Import/ONNX/onnx-ml.pb.h"
#include "llvm/ADT/StringRef.h"

namespace rabbet::onnx {

using Opsets = google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto>;

bool isDefaultDomain(llvm::StringRef domain);

/// Of a domain that is imported more than once, the highest version counts.
std::optional<int64_t> findOpset(const Opsets &imports, llvm::StringRef domain);

/// The first opset that has this op of the default domain; 0 if every supported
/// opset has it, or none.
int64_t getFirstOpset(llvm::StringRef opType);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_OPSETS_H
