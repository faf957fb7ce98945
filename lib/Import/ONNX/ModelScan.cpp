#include "rabbet/Import/ONNX/ModelScan.h"

#include "Tensors.h"
#include "rabbet/Base/Protobuf.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace rabbet::onnx {
namespace {

enum class Message {
  Model,
  Function,
  Graph,
  Node,
  Attribute,
  SparseTensor,
  Tensor,
  ExternalDataEntry
};

struct Child {
  Message parent;
  uint64_t field;
  Message message;
};

/// The fields of onnx-ml.proto that lead to nodes or to tensors.
constexpr Child children[] = {
    {Message::Model, 7, Message::Graph},
    {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},
    {Message::Function, 11, Message::Attribute},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},
    {Message::Graph, 15, Message::SparseTensor},
    {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
    {Message::Attribute, 10, Message::Tensor},
    {Message::Attribute, 11, Message::Graph},
    {Message::Attribute, 22, Message::SparseTensor},
    {Message::Attribute, 23, Message::SparseTensor},
    {Message::SparseTensor, 1, Message::Tensor},
    {Message::SparseTensor, 2, Message::Tensor},
    {Message::Tensor, 13, Message::ExternalDataEntry},
};

void scanEntry(StringRef bytes, ModelScan &scan) {
  StringRef key, value;
  runtime::WireReader fields(bytes);
  while (std::optional<runtime::WireField> field = fields.nextField()) {
    if (field->number == 1)
      key = field->value;
    if (field->number == 2)
      value = field->value;
  }
  if (key == "location")
    scan.externalFiles.insert(value);
}

void scanMessage(Message message, StringRef bytes, size_t nesting,
                 ModelScan &scan) {
  if (message == Message::ExternalDataEntry)
    return scanEntry(bytes, scan);
  scan.nodes += message == Message::Node;
  scan.nesting = std::max(scan.nesting, nesting);

  runtime::WireReader fields(bytes);
  while (std::optional<runtime::WireField> field = fields.nextField()) {
    if (scan.nodes > maxNodes || scan.nesting > maxNesting)
      return;
    for (const Child &child : children) {
      if (child.parent != message || child.field != field->number ||
          field->type != runtime::WireType::Bytes)
        continue;
      bool isSubgraph =
          message == Message::Attribute && child.message == Message::Graph;
      scanMessage(child.message, field->value, nesting + isSubgraph, scan);
    }
  }
}

} // namespace

ModelScan scanModel(StringRef bytes) {
  ModelScan scan;
  scanMessage(Message::Model, bytes, 0, scan);
  return scan;
}

std::vector<std::string> listExternalFiles(StringRef path) {
  std::vector<std::string> files;
  auto model = MemoryBuffer::getFile(path, /*IsText=*/false,
                                     /*RequiresNullTerminator=*/false);
  if (!model)
    return files;
  for (StringRef location : scanModel((*model)->getBuffer()).externalFiles)
    if (std::optional<std::string> file =
            expectedToOptional(findExternalFile(location, path)))
      files.push_back(*file);
  return files;
}

} // namespace rabbet::onnx
