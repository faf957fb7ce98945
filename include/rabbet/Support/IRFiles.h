// Reads and writes IR so that its weights and node names survive.

#ifndef RABBET_SUPPORT_IRFILES_H
#define RABBET_SUPPORT_IRFILES_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/MemoryBuffer.h"

namespace rabbet {

enum class IRFormat {
  Text,
  Bytecode,
  /// Text without the weights' data: to read, not to compile.
  Outline,
};

/// Bytecode for a name that ends in `.mlirbc`, and otherwise text.
IRFormat getIRFormat(llvm::StringRef path);

/// If `reproducerPipeline` is given, `rabbet-opt --run-reproducer` runs it.
void printIR(mlir::Operation *op, llvm::raw_ostream &os, IRFormat format,
             llvm::StringRef reproducerPipeline = {});

/// Leaves an earlier file at `path` as it was, unless all could be written.
llvm::Error writeIRFile(mlir::Operation *op, llvm::StringRef path,
                        IRFormat format,
                        llvm::StringRef reproducerPipeline = {});

/// Reads a file, or standard input for "-", aligned as the weights in bytecode
/// need it.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readIRFile(llvm::StringRef path);

/// A copy with that alignment, which messages call `name`.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
copyIR(llvm::StringRef bytes, llvm::StringRef name);

} // namespace rabbet

#endif // RABBET_SUPPORT_IRFILES_H
