#ifndef RABBET_DIALECT_GRAPH_IR_LAYOUT_H
#define RABBET_DIALECT_GRAPH_IR_LAYOUT_H

#include "rabbet/Dialect/Graph/IR/Size.h"

namespace rabbet::graph {

/// Where a tensor's logical axes are stored. In a name such as "NCHW4c", a
/// capital is an axis, and a number with a small letter is a block of that
/// axis, split off and stored further in. Blocks come last, one an axis.
struct Layout {
  struct Axis {
    unsigned logical;
    /// The size of the block, or zero for the axis itself. A block of one keeps
    /// a broadcast operand in step with a blocked one, and has no name.
    int64_t block = 0;
    bool operator==(const Axis &) const = default;
  };

  /// In stored order.
  llvm::SmallVector<Axis> axes;

  /// The logical axes of images ("NCW", "NCHW", "NCDHW") and of convolution
  /// weights ("OIW", ...), given one to three spatial axes.
  static std::string getDataLetters(size_t spatialRank);
  static std::string getKernelLetters(size_t spatialRank);

  /// Each axis in its logical place.
  static Layout getIdentity(unsigned rank);

  /// `letters` names the logical axes, in order.
  static std::optional<Layout> parse(llvm::StringRef name,
                                     llvm::StringRef letters);
  std::string getName(llvm::StringRef letters) const;

  unsigned getLogicalRank() const;
  /// One if the axis is not split.
  int64_t getBlock(unsigned logical) const;

  /// Where the axis itself is stored.
  unsigned getPosition(unsigned logical) const;
  bool hasBlocks() const { return axes.size() != getLogicalRank(); }
  bool isIdentity() const { return *this == getIdentity(axes.size()); }

  /// The same order, without the blocks for which `drop` holds.
  Layout dropBlocks(llvm::function_ref<bool(Axis)> drop) const;
  /// The same order, with only the blocks that divide their axis of `logical`.
  Layout fitTo(llvm::ArrayRef<Size> logical) const;

  /// Nothing if the shape does not fit: a wrong rank, or a broken block.
  std::optional<Shape> getLogicalShape(llvm::ArrayRef<Size> stored) const;
  std::optional<Shape> getStoredShape(llvm::ArrayRef<Size> logical) const;

  bool operator==(const Layout &) const = default;
};

} // namespace rabbet::graph

#endif // RABBET_DIALECT_GRAPH_IR_LAYOUT_H
