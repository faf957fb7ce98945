// How much a model's calls of functions expand to, found without expanding.

#ifndef RABBET_IMPORT_ONNX_EXPANSIONSIZE_H
#define RABBET_IMPORT_ONNX_EXPANSIONSIZE_H

#include "rabbet/Import/ONNX/onnx-ml.pb.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace rabbet::onnx {

/// Both saturate.
struct ExpansionSize {
  uint64_t nodes = 0, bytes = 0;
};

/// Null for a node that calls no function.
using CalleeFinder =
    llvm::function_ref<const proto::FunctionProto *(const proto::NodeProto &)>;

/// At least what the calls in `graph` add to it. It leaves out how names grow,
/// and calls that are recursive or nested too deeply.
ExpansionSize measureExpansion(const proto::GraphProto &graph,
                               CalleeFinder findCallee);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_EXPANSIONSIZE_H
