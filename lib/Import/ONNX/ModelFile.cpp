#include "ModelFile.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

namespace rabbet::onnx {

/// What is wrong with bytes that hold no model.
static StringRef diagnose(StringRef bytes) {
  if (bytes.empty())
    return "is empty";
  if (bytes.starts_with("version https://git-lfs"))
    return "is a Git LFS pointer, not an ONNX model; fetch the model with "
           "`git lfs pull`";
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02"))
    return "is a zip archive or a PyTorch checkpoint, not an ONNX model; "
           "export one with torch.onnx.export";
  if (bytes.substr(4).starts_with("TFL3"))
    return "is a TFLite model, not an ONNX model; convert it first";
  // Writers start with the tag of the field `ir_version`.
  if (bytes.front() == '\x08')
    return "is cut short or damaged: it starts like an ONNX model, but is not "
           "a whole one";
  return "is not an ONNX model";
}

LogicalResult parseModel(StringRef bytes, StringRef subject, Location location,
                         proto::ModelProto &model) {
  if (bytes.size() > INT32_MAX)
    return emitError(location)
           << subject
           << " is over 2 GB, which no ONNX file can be; save the model with "
              "external data";
  if (!model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !model.has_graph())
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
