// Only tensors leave a branch or a trip of a loop, so a sequence goes as some.

#ifndef RABBET_IMPORT_ONNX_PASSAGE_H
#define RABBET_IMPORT_ONNX_PASSAGE_H

#include "ControlFlow.h"
#include "Sequence.h"

namespace rabbet::onnx {

/// "float32 [2, 3]", "a sequence of float32 [2, 3] and ...".
std::string describe(const NamedValue &value);

/// The one form in which several values pass the same place. Lists that agree
/// in their length and their tensors' kinds stay lists; others are packed.
class Passage {
public:
  explicit Passage(const NamedValue &first);

  enum class Fit { Fits, Widened, Never };
  /// Lets `other` pass too. Symbols from `firstInner` on mean nothing outside.
  /// It is for the caller to compare two tensors.
  Fit admit(const NamedValue &other, const Symbols &symbols, size_t firstInner);

  /// Appends the tensors of an admitted value; a null one after an error.
  void split(Emitter &emit, const NamedValue &value, Tensors &tensors) const;
  /// Takes as many from the front of `tensors`.
  NamedValue restore(llvm::ArrayRef<mlir::Value> &tensors) const;

private:
  NamedValue first;
  std::optional<SequencePacking> packing;
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_PASSAGE_H
