#include "rabbet/Support/IRFiles.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "rabbet/Base/Abi.h"
#include "rabbet/Base/Files.h"
#include "rabbet/Support/Errors.h"
#include "rabbet/Support/Weights.h"

using namespace mlir;

namespace rabbet {
namespace {

class SinkStream : public raw_ostream {
public:
  explicit SinkStream(const runtime::ByteSink &sink) : sink(sink) {}
  ~SinkStream() override { flush(); }

private:
  void write_impl(const char *bytes, size_t size) override {
    sink({bytes, size});
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  const runtime::ByteSink &sink;
  uint64_t position = 0;
};

/// `writer` is an `AsmState` or a `BytecodeWriterConfig`.
void attachReproducer(auto &writer, StringRef pipeline) {
  if (pipeline.empty())
    return;
  writer.attachResourcePrinter("mlir_reproducer",
                               [=](Operation *, AsmResourceBuilder &builder) {
                                 builder.buildString("pipeline", pipeline);
                               });
}

} // namespace

IRFormat getIRFormat(StringRef path) {
  return path.ends_with(".mlirbc") ? IRFormat::Bytecode : IRFormat::Text;
}

void printIR(Operation *op, raw_ostream &os, IRFormat format,
             StringRef reproducerPipeline) {
  if (format == IRFormat::Bytecode) {
    BytecodeWriterConfig config;
    attachReproducer(config, reproducerPipeline);
    // It fails only when asked for a version that it does not have.
    (void)writeBytecodeToFile(op, os, config);
    return;
  }
  OpPrintingFlags flags;
  flags.enableDebugInfo();
  if (format == IRFormat::Outline)
    flags.elideLargeElementsAttrs(maxInlineElements)
        .elideLargeResourceString(0);
  AsmState state(op, flags);
  attachReproducer(state, reproducerPipeline);
  op->print(os, state);
}

llvm::Error writeIRFile(Operation *op, StringRef path, IRFormat format,
                        StringRef reproducerPipeline) {
  runtime::Status status =
      runtime::writeFile(path.str(), [&](const runtime::ByteSink &sink) {
        SinkStream os(sink);
        printIR(op, os, format, reproducerPipeline);
      });
  return status.ok() ? llvm::Error::success() : makeError(status.message);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readIRFile(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return makeError("cannot read '" + path +
                     "': " + file.getError().message());
  StringRef bytes = (*file)->getBuffer();
  if (!isBytecode(**file) ||
      llvm::isAddrAligned(llvm::Align(abi::alignment), bytes.data()))
    return std::move(*file);
  return copyIR(bytes, (*file)->getBufferIdentifier());
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> copyIR(StringRef bytes,
                                                           StringRef name) {
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      bytes.size(), name, llvm::Align(abi::alignment));
  if (!copy)
    return makeError("cannot read '" + name + "': out of memory");
  llvm::copy(bytes, copy->getBufferStart());
  return copy;
}

} // namespace rabbet
