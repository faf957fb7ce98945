#include "rabbet/Support/Weights.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

int64_t rabbet::getElementBytes(Type elementType) {
  return (elementType.getIntOrFloatBitWidth() + 7) / 8;
}

static ElementsAttr getInlineAttr(ShapedType type, ArrayRef<char> bytes) {
  if (!type.getElementType().isInteger(1))
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  auto flags = llvm::map_to_vector(bytes, [](char byte) { return byte != 0; });
  return DenseElementsAttr::get(type, ArrayRef<bool>(flags));
}

ElementsAttr rabbet::getWeightAttr(ShapedType type, AsmResourceBlob data) {
  ArrayRef<char> bytes = data.getData();
  if (type.getNumElements() <= maxInlineElements)
    return getInlineAttr(type, bytes);

  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(
      {reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()});
  std::string name =
      llvm::formatv("w{0:x-16}{1:x-16}", hash.high64, hash.low64);
  auto &manager =
      DenseResourceElementsHandle::getManagerInterface(type.getContext());
  DialectResourceBlobManager::BlobEntry *entry =
      manager.getBlobManager().lookup(name);
  if (!entry)
    return DenseResourceElementsAttr::get(type, name, std::move(data));
  if (!entry->getBlob() || entry->getBlob()->getData().empty())
    entry->setBlob(std::move(data));
  auto *dialect = type.getContext()->getLoadedDialect<BuiltinDialect>();
  return DenseResourceElementsAttr::get(
      type, DenseResourceElementsHandle(entry, dialect));
}

FailureOr<ArrayRef<char>>
rabbet::getWeightBytes(ElementsAttr weight, SmallVectorImpl<char> &storage) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(weight)) {
    ArrayRef<char> bytes = resource.getData();
    if (std::ssize(bytes) !=
        weight.getNumElements() * getElementBytes(weight.getElementType()))
      return failure();
    return bytes;
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(weight);
  if (!dense)
    return failure();
  storage.clear();
  if (dense.getElementType().isInteger(1))
    llvm::append_range(storage, dense.getValues<bool>());
  else if (!dense.isSplat())
    return dense.getRawData();
  else
    for (int64_t i = 0; i < dense.getNumElements(); ++i)
      llvm::append_range(storage, dense.getRawData());
  return ArrayRef<char>(storage);
}

void rabbet::releaseWeight(ElementsAttr weight) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(weight))
    resource.getRawHandle().getResource()->setBlob({});
}
