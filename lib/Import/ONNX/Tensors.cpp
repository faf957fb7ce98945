#include "Tensors.h"

#include "mlir/IR/Builders.h"
#include "rabbet/Base/FileFormats.h"
#include "rabbet/Dialect/Graph/IR/ShapeFunction.h"
#include "rabbet/Import/ONNX/onnx-ml.pb.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Weights.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <bit>

using namespace mlir;
namespace fs = llvm::sys::fs;
namespace paths = llvm::sys::path;

namespace rabbet::onnx {

using proto::TensorProto;

static_assert(std::endian::native == std::endian::little,
              "ONNX data is little-endian, and is used as it lies");

Type convertElementType(int64_t dataType, MLIRContext *context,
                        EmitError emitError) {
  Builder builder(context);
  switch (dataType) {
  case TensorProto::BOOL:
    return builder.getI1Type();
  case TensorProto::FLOAT16:
    return builder.getF16Type();
  case TensorProto::BFLOAT16:
    return builder.getBF16Type();
  case TensorProto::FLOAT:
    return builder.getF32Type();
  case TensorProto::DOUBLE:
    return builder.getF64Type();
  case TensorProto::INT8:
    return builder.getIntegerType(8);
  case TensorProto::INT16:
    return builder.getIntegerType(16);
  case TensorProto::INT32:
    return builder.getIntegerType(32);
  case TensorProto::INT64:
    return builder.getIntegerType(64);
  case TensorProto::UINT8:
    return builder.getIntegerType(8, /*isSigned=*/false);
  case TensorProto::UINT16:
    return builder.getIntegerType(16, /*isSigned=*/false);
  case TensorProto::UINT32:
    return builder.getIntegerType(32, /*isSigned=*/false);
  case TensorProto::UINT64:
    return builder.getIntegerType(64, /*isSigned=*/false);
  default:
    break;
  }
  if (dataType > 0 && dataType <= TensorProto::DataType_MAX)
    emitError() << "the element type "
                << StringRef(TensorProto::DataType_Name(
                                 static_cast<TensorProto::DataType>(dataType)))
                       .lower()
                << " is not supported";
  else
    emitError() << dataType << " is not an ONNX element type";
  return {};
}

/// A blob of `bytes`, which keeps their `owner` alive. Misaligned bytes are
/// copied.
template <typename Owner>
static AsmResourceBlob adopt(StringRef bytes, std::unique_ptr<Owner> owner) {
  constexpr size_t alignment = alignof(int64_t);
  ArrayRef<char> data(bytes.data(), bytes.size());
  if (!llvm::isAddrAligned(llvm::Align(alignment), data.data()))
    return HeapAsmResourceBlob::allocateAndCopyWithAlign(data, alignment);
  return {data, alignment,
          [owner = std::move(owner)](void *, size_t, size_t) {},
          /*dataIsMutable=*/false};
}

/// The low `width` bytes of each element.
template <typename Elements>
static std::string narrow(const Elements &elements, size_t width) {
  std::string bytes;
  bytes.reserve(elements.size() * width);
  for (const auto &element : elements)
    bytes.append(reinterpret_cast<const char *>(&element), width);
  return bytes;
}

static std::string takeBytes(TensorProto &tensor, size_t width) {
  if (tensor.has_raw_data())
    return std::move(*tensor.mutable_raw_data());
  switch (tensor.data_type()) {
  case TensorProto::FLOAT:
    return narrow(std::exchange(*tensor.mutable_float_data(), {}), width);
  case TensorProto::DOUBLE:
    return narrow(tensor.double_data(), width);
  case TensorProto::INT64:
    return narrow(tensor.int64_data(), width);
  case TensorProto::UINT32:
  case TensorProto::UINT64:
    return narrow(tensor.uint64_data(), width);
  default:
    return narrow(tensor.int32_data(), width);
  }
}

static bool liesWithin(StringRef file, StringRef folder) {
  return std::mismatch(paths::begin(folder), paths::end(folder),
                       paths::begin(file), paths::end(file))
             .first == paths::end(folder);
}

llvm::Expected<std::string> findExternalFile(StringRef location,
                                             StringRef modelPath) {
  auto refuse = [&](const Twine &why) {
    return makeError("its external data '" + location + "' " + why);
  };
  constexpr StringLiteral escapes = "lies outside the model's folder";
  if (location.contains('\0'))
    return refuse("has a null character in its name");
  SmallString<128> relative(location);
  paths::remove_dots(relative, /*remove_dot_dot=*/true);
  if (paths::is_absolute(relative) ||
      llvm::is_contained(
          llvm::make_range(paths::begin(relative), paths::end(relative)), ".."))
    return refuse(escapes);

  SmallString<128> given(modelPath), folder, model, file;
  paths::remove_filename(given);
  std::error_code error =
      fs::real_path(given.empty() ? "." : given.str(), folder);
  if (!error)
    error = fs::real_path(modelPath, model);
  StringRef targetFolder = paths::parent_path(model);
  if (!error && fs::real_path(folder + "/" + relative, file))
    error = fs::real_path(targetFolder + "/" + relative, file);
  if (error)
    return refuse("cannot be read: " + error.message() +
                  "; keep that file beside the model");
  if (!liesWithin(file, folder) && !liesWithin(file, targetFolder))
    return refuse(escapes);
  if (!fs::is_regular_file(file))
    return refuse("is not a file");
  return std::string(file);
}

/// What a download has left in place of the file, if anything.
static std::optional<runtime::FileFormat> findStandIn(StringRef file,
                                                      uint64_t size) {
  constexpr uint64_t headBytes = 64;
  auto head =
      llvm::MemoryBuffer::getFileSlice(file, std::min(size, headBytes), 0);
  if (!head)
    return std::nullopt;
  auto format = runtime::identifyFormat(
      {(*head)->getBufferStart(), (*head)->getBufferSize()});
  return format && format->isStandIn ? format : std::nullopt;
}

static FailureOr<AsmResourceBlob> mapExternalData(const TensorProto &tensor,
                                                  uint64_t length,
                                                  StringRef modelPath,
                                                  EmitError emitError) {
  if (modelPath.empty())
    return emitError() << "its data is in an external file, so the model must "
                          "be given by its path";
  StringRef location;
  uint64_t offset = 0;
  for (const proto::StringStringEntryProto &entry : tensor.external_data()) {
    StringRef value = entry.value();
    if (entry.key() == "location")
      location = value;
    if ((entry.key() == "offset" && value.getAsInteger(10, offset)) ||
        (entry.key() == "length" && value.getAsInteger(10, length)))
      return emitError() << "the " << entry.key() << " '" << value
                         << "' of its external data is not a number of bytes";
  }
  llvm::Expected<std::string> file = findExternalFile(location, modelPath);
  if (!file)
    return emitError() << toString(file.takeError());

  uint64_t size = 0;
  if (std::error_code error = fs::file_size(*file, size))
    return emitError() << "cannot read its external data '" << location
                       << "': " << error.message();
  if (auto standIn = findStandIn(*file, size))
    return emitError() << "its external data '" << location << "' is "
                       << StringRef(standIn->name) << "; "
                       << StringRef(standIn->advice);
  if (offset > size || length > size - offset)
    return emitError() << "its external data '" << location
                       << "' is cut short: it has " << size << " bytes, but "
                       << length << " are needed from byte " << offset;
  auto buffer = llvm::MemoryBuffer::getFileSlice(*file, length, offset);
  if (!buffer)
    return emitError() << "cannot read its external data '" << location
                       << "': " << buffer.getError().message();
  StringRef bytes = (*buffer)->getBuffer();
  return adopt(bytes, std::move(*buffer));
}

static AsmResourceBlob toBlob(std::string bytes) {
  auto owner = std::make_unique<std::string>(std::move(bytes));
  StringRef data = *owner;
  return adopt(data, std::move(owner));
}

/// Whatever is not zero becomes 1, the only true that kernels know.
static AsmResourceBlob normalizeBooleans(ArrayRef<char> bytes) {
  std::string flags;
  for (char byte : bytes)
    flags.push_back(static_cast<char>(byte != 0));
  return toBlob(std::move(flags));
}

ElementsAttr TensorReader::take(TensorProto &tensor,
                                EmitError emitError) const {
  Type element = convertElementType(tensor.data_type(), context, emitError);
  if (!element)
    return {};
  graph::Shape shape(tensor.dims().begin(), tensor.dims().end());
  RankedTensorType type = graph::getTensorType(shape, element);
  if (failed(graph::verifyTensorType(type, emitError)))
    return {};

  size_t width = getElementBytes(element);
  size_t length = type.getNumElements() * width;
  FailureOr<AsmResourceBlob> blob =
      tensor.data_location() == TensorProto::EXTERNAL
          ? mapExternalData(tensor, length, modelPath, emitError)
          : toBlob(takeBytes(tensor, width));
  if (failed(blob))
    return {};
  if (blob->getData().size() != length) {
    emitError() << "a " << getTypeName(element) << " tensor of shape "
                << graph::toString(shape) << " takes " << length
                << " bytes, but its data has " << blob->getData().size();
    return {};
  }
  if (element.isInteger(1))
    return getWeightAttr(type, normalizeBooleans(blob->getData()));
  return getWeightAttr(type, std::move(*blob));
}

} // namespace rabbet::onnx
