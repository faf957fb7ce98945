// Reads and writes NumPy's .npy and .npz files, and reads ONNX's .pb tensors,
// without LLVM.

#ifndef RABBET_NPZ_NPZ_H
#define RABBET_NPZ_NPZ_H

#include "rabbet/Base/Array.h"

namespace rabbet::npz {

/// NumPy's own limit.
inline constexpr size_t maxRank = 64;

using runtime::Array;

/// Reads an .npz, .npy or .pb file, told apart by content, or a folder of
/// ONNX's test data.
runtime::Result<std::vector<Array>> read(const std::string &path);

/// The files that `read` opens.
std::vector<std::string> listFiles(const std::string &path);

/// Whether `path` is a folder of input_0.pb, input_1.pb and so on.
bool isTestDataFolder(const std::string &path);

/// As `read`. Messages call the bytes `name`.
runtime::Result<std::vector<Array>> parse(std::span<const char> bytes,
                                          const std::string &name);

/// Writes an uncompressed .npz file, all or not at all. NumPy has no bfloat16:
/// it is saved as two-byte voids, which is what `ml_dtypes` does.
runtime::Status write(const std::string &path,
                      std::span<const runtime::NamedTensor> tensors);

} // namespace rabbet::npz

#endif // RABBET_NPZ_NPZ_H
