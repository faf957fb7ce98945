// The user's data, on which builds are compared.

#ifndef RABBET_MEASURE_SAMPLES_H
#define RABBET_MEASURE_SAMPLES_H

#include "rabbet/Npz/Npz.h"
#include "llvm/Support/Error.h"

namespace rabbet::measure {

/// One set of inputs.
struct Sample {
  std::string path;
  std::vector<npz::Array> arrays;

  static llvm::Expected<Sample> read(const std::string &path);
};

/// `path` itself, or the samples in that folder, sorted: .npz, .npy and .pb
/// files, and folders of ONNX's test data.
llvm::Expected<std::vector<std::string>> listSamples(const std::string &path);

} // namespace rabbet::measure

#endif // RABBET_MEASURE_SAMPLES_H
