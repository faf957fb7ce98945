#include "ModelFile.h"

#include "mlir/IR/Diagnostics.h"
#include "rabbet/Base/FileFormats.h"
#include "rabbet/Import/ONNX/ModelScan.h"
#include "llvm/Support/MemoryBuffer.h"

#include <google/protobuf/io/coded_stream.h>

using namespace mlir;

namespace rabbet::onnx {

/// What is wrong with bytes that hold no model.
static std::string diagnose(StringRef bytes) {
  if (bytes.empty())
    return "is empty";
  if (auto format = runtime::identifyFormat({bytes.data(), bytes.size()}))
    return llvm::formatv("is {0}, not an ONNX model; {1}", format->name,
                         format->advice);
  if (bytes.size() > INT32_MAX)
    return "is over 2 GB, which no ONNX file can be; save the model with "
           "external data";
  if (runtime::looksLikeOnnxTensor({bytes.data(), bytes.size()}))
    return "is an ONNX tensor, not a model; give tensors to `rabbet run` with "
           "-i";
  // Writers start with the tag of the field `ir_version`.
  if (bytes.front() == '\x08')
    return "is cut short or damaged: it starts like an ONNX model, but is not "
           "a whole one";
  return "is not an ONNX model";
}

static LogicalResult checkLimits(StringRef bytes, StringRef subject,
                                 Location location) {
  ModelScan scan = scanModel(bytes);
  if (scan.nodes > maxNodes)
    return emitError(location)
           << subject << " has more nodes than the limit of " << maxNodes;
  if (scan.nesting > maxNesting)
    return emitError(location)
           << subject << " nests graphs deeper than the limit of "
           << maxNesting;
  return success();
}

static bool parseMessage(StringRef bytes, proto::ModelProto &model) {
  if (bytes.size() > INT32_MAX)
    return false;
  google::protobuf::io::CodedInputStream stream(bytes.bytes_begin(),
                                                static_cast<int>(bytes.size()));
  // A subgraph lies three messages below its parent: node, attribute, graph.
  stream.SetRecursionLimit(3 * maxNesting + 32);
  return model.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

LogicalResult parseModel(StringRef bytes, StringRef subject, Location location,
                         proto::ModelProto &model) {
  if (failed(checkLimits(bytes, subject, location)))
    return failure();
  if (!parseMessage(bytes, model) || !model.has_graph())
    return emitError(location) << subject << " " << diagnose(bytes);
  if (model.opset_import().empty())
    return emitError(location)
           << subject << " names no opset: it is cut short, or too old";
  return success();
}

LogicalResult readModel(StringRef path, Location location,
                        proto::ModelProto &model) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return emitError(location)
           << "cannot read '" << path << "': " << file.getError().message();
  return parseModel((*file)->getBuffer(), ("'" + path + "'").str(), location,
                    model);
}

} // namespace rabbet::onnx
