// Places buffers of known sizes and lifetimes in one range of memory.

#ifndef RABBET_LIB_DIALECT_TIR_TRANSFORMS_BUFFERPACKING_H
#define RABBET_LIB_DIALECT_TIR_TRANSFORMS_BUFFERPACKING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace rabbet::tir {

/// A buffer that is live from step `begin` up to, but not at, step `end`.
struct LiveBuffer {
  int64_t begin;
  int64_t end;
  int64_t bytes;
};

/// Offsets at which buffers that are live together do not overlap. The largest
/// buffer goes first, and each takes the lowest gap that it fits, so that
/// successive steps keep using the same memory.
llvm::SmallVector<int64_t> packBuffers(llvm::ArrayRef<LiveBuffer> buffers);

} // namespace rabbet::tir

#endif // RABBET_LIB_DIALECT_TIR_TRANSFORMS_BUFFERPACKING_H
