#include "rabbet/Dialect/Graph/IR/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace rabbet::graph;

std::string Layout::getDataLetters(size_t spatialRank) {
  return ("NC" + StringRef("DHW").take_back(spatialRank)).str();
}

std::string Layout::getKernelLetters(size_t spatialRank) {
  return ("OI" + StringRef("DHW").take_back(spatialRank)).str();
}

Layout Layout::getIdentity(unsigned rank) {
  Layout layout;
  for (unsigned logical = 0; logical < rank; ++logical)
    layout.axes.push_back({logical});
  return layout;
}

std::optional<Layout> Layout::parse(StringRef name, StringRef letters) {
  if (name.size() < letters.size() ||
      !std::ranges::is_permutation(name.take_front(letters.size()), letters))
    return std::nullopt;
  Layout layout;
  for (char letter : name.take_front(letters.size()))
    layout.axes.push_back({static_cast<unsigned>(letters.find(letter))});
  for (name = name.drop_front(letters.size()); !name.empty();
       name = name.drop_front()) {
    int32_t block = 0;
    if (name.consumeInteger(10, block) || block < 2 || name.empty() ||
        !isLower(name.front()))
      return std::nullopt;
    size_t logical = letters.find(toUpper(name.front()));
    if (logical == StringRef::npos || layout.getBlock(logical) != 1)
      return std::nullopt;
    layout.axes.push_back({static_cast<unsigned>(logical), block});
  }
  return layout;
}

std::string Layout::getName(StringRef letters) const {
  std::string name;
  for (Axis axis : axes) {
    if (axis.block)
      name += std::to_string(axis.block) + toLower(letters[axis.logical]);
    else
      name += letters[axis.logical];
  }
  return name;
}

unsigned Layout::getLogicalRank() const {
  return llvm::count_if(axes, [](Axis axis) { return axis.block == 0; });
}

int64_t Layout::getBlock(unsigned logical) const {
  for (Axis axis : axes)
    if (axis.logical == logical && axis.block)
      return axis.block;
  return 1;
}

unsigned Layout::getPosition(unsigned logical) const {
  return llvm::find(axes, Axis{logical}) - axes.begin();
}

Layout Layout::dropBlocks(function_ref<bool(Axis)> drop) const {
  Layout layout = *this;
  llvm::erase_if(layout.axes,
                 [&](Axis axis) { return axis.block && drop(axis); });
  return layout;
}

Layout Layout::fitTo(ArrayRef<Size> logical) const {
  return dropBlocks([&](Axis axis) {
    return !logical[axis.logical].isMultipleOf(axis.block);
  });
}

std::optional<Shape> Layout::getLogicalShape(ArrayRef<Size> stored) const {
  if (stored.size() != axes.size())
    return std::nullopt;
  Shape logical(getLogicalRank(), 1);
  for (auto [axis, size] : llvm::zip(axes, stored)) {
    if (axis.block && size != axis.block)
      return std::nullopt;
    logical[axis.logical] = logical[axis.logical] * size;
  }
  return logical;
}

std::optional<Shape> Layout::getStoredShape(ArrayRef<Size> logical) const {
  if (logical.size() != getLogicalRank())
    return std::nullopt;
  Shape stored;
  for (Axis axis : axes) {
    int64_t block = getBlock(axis.logical);
    const Size &size = logical[axis.logical];
    if (!size.isMultipleOf(block))
      return std::nullopt;
    stored.push_back(axis.block ? Size(block) : size.floorDiv(block));
  }
  return stored;
}
