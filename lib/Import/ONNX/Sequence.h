// Sequences, which `graph` lacks. The importer holds one as a list of tensors
// while it knows the length, and else packs it into one or two tensors.

#ifndef RABBET_IMPORT_ONNX_SEQUENCE_H
#define RABBET_IMPORT_ONNX_SEQUENCE_H

#include "Emitter.h"
#include "Node.h"

namespace rabbet::onnx {

/// What all tensors of a packed sequence have in common.
struct SequencePacking {
  /// Null until a tensor has been admitted.
  mlir::Type elementType = {};
  /// Nothing for a size that may differ between them.
  llvm::SmallVector<std::optional<graph::Size>, 4> shape = {};

  bool isUniform() const { return !llvm::is_contained(shape, std::nullopt); }
  bool operator==(const SequencePacking &) const = default;

  /// Widens this so that it holds for the tensors of `sequence` too. False if
  /// one has another type or rank.
  bool admit(const Sequence &sequence);
};

struct Sequence {
  static Sequence ofList(llvm::ArrayRef<mlir::Value> tensors);
  /// The slices of `rows` along axis 0.
  static Sequence ofRows(mlir::Value rows);

  bool isPacked() const { return static_cast<bool>(rows); }
  graph::Size getLength() const;

  /// `wanted` must have admitted this sequence. Nothing after an error.
  std::optional<Sequence> pack(Emitter &emit,
                               const SequencePacking &wanted) const;

  NamedValue share() const {
    return {.sequence = std::make_shared<const Sequence>(*this)};
  }

  /// Unless it is packed.
  llvm::SmallVector<mlir::Value> list = {};

  SequencePacking packing = {};
  /// One for each tensor: the tensor itself if the packing is uniform, and
  /// else its sizes.
  mlir::Value rows = {};
  /// Unless the packing is uniform: those of all tensors, one after another.
  mlir::Value elements = {};
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_SEQUENCE_H
