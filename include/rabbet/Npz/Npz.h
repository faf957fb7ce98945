// Reads and writes NumPy's .npy and .npz files, without LLVM.

#ifndef RABBET_NPZ_NPZ_H
#define RABBET_NPZ_NPZ_H

#include "rabbet/Runtime/Buffer.h"
#include "rabbet/Runtime/Inputs.h"

namespace rabbet::npz {

/// Row-major and in this machine's byte order, whatever the file had.
struct Array {
  /// The key in an .npz file; empty for a lone .npy.
  std::string name;
  runtime::DType dtype = runtime::DType::Float32;
  std::vector<int64_t> sizes;
  runtime::Buffer data;

  runtime::TensorView view() const { return {dtype, sizes, data.data()}; }
};

/// Reads an .npz or an .npy file, told apart by content.
runtime::Result<std::vector<Array>> read(const std::string &path);

/// As `read`. Messages call the bytes `name`.
runtime::Result<std::vector<Array>> parse(std::span<const char> bytes,
                                          const std::string &name);

/// Writes an uncompressed .npz file, all or not at all. NumPy has no bfloat16:
/// it is saved as two-byte voids, which is what `ml_dtypes` does.
runtime::Status write(const std::string &path,
                      std::span<const runtime::NamedTensor> tensors);

} // namespace rabbet::npz

#endif // RABBET_NPZ_NPZ_H
