#include "BufferPacking.h"

#include "llvm/ADT/Sequence.h"

#include <map>

using namespace llvm;
using namespace rabbet::tir;

namespace {

/// A set of addresses, as ranges that neither overlap nor touch.
class AddressSet {
public:
  void insert(int64_t begin, int64_t end) {
    auto next = beginByEnd.lower_bound(begin);
    while (next != beginByEnd.end() && next->second <= end) {
      begin = std::min(begin, next->second);
      end = std::max(end, next->first);
      next = beginByEnd.erase(next);
    }
    beginByEnd.emplace_hint(next, end, begin);
  }

  /// The first address from `offset` on where `bytes` are outside the set.
  int64_t findGap(int64_t offset, int64_t bytes) const {
    for (auto next = beginByEnd.upper_bound(offset);
         next != beginByEnd.end() && next->second < offset + bytes; ++next)
      offset = next->first;
    return offset;
  }

private:
  std::map<int64_t, int64_t> beginByEnd;
};

/// Which addresses are taken when: a segment tree over the steps. A lifetime
/// meets a logarithmic number of sets, however many buffers are live in it.
class Occupancy {
public:
  explicit Occupancy(int64_t steps)
      : steps(static_cast<int64_t>(PowerOf2Ceil(steps))),
        nodes(2 * this->steps) {}

  int64_t place(const LiveBuffer &buffer) {
    Span span;
    collect(buffer, 1, 0, steps, span);

    int64_t offset = 0;
    for (int64_t earlier = -1; offset != earlier;) {
      earlier = offset;
      for (Node *node : span.inside)
        offset = node->sometimes.findGap(offset, buffer.bytes);
      for (Node *node : span.across)
        offset = node->always.findGap(offset, buffer.bytes);
    }

    for (Node *node : span.inside)
      node->always.insert(offset, offset + buffer.bytes);
    for (Node *node : concat<Node *>(span.inside, span.across))
      node->sometimes.insert(offset, offset + buffer.bytes);
    return offset;
  }

private:
  /// Buffers that are live for all, or for some, of the node's steps. Those
  /// that are live for all of its parent's are left to the parent.
  struct Node {
    AddressSet always, sometimes;
  };

  /// The largest nodes that lie within a lifetime, and their ancestors.
  struct Span {
    SmallVector<Node *, 32> inside, across;
  };

  void collect(const LiveBuffer &buffer, int64_t node, int64_t begin,
               int64_t end, Span &span) {
    if (buffer.end <= begin || end <= buffer.begin)
      return;
    if (buffer.begin <= begin && end <= buffer.end)
      return span.inside.push_back(&nodes[node]);
    span.across.push_back(&nodes[node]);
    int64_t middle = (begin + end) / 2;
    collect(buffer, 2 * node, begin, middle, span);
    collect(buffer, 2 * node + 1, middle, end, span);
  }

  int64_t steps;
  std::vector<Node> nodes;
};

} // namespace

SmallVector<int64_t> rabbet::tir::packBuffers(ArrayRef<LiveBuffer> buffers) {
  int64_t steps = 1;
  for (const LiveBuffer &buffer : buffers)
    steps = std::max(steps, buffer.end);
  auto order = to_vector(seq(buffers.size()));
  llvm::sort(order, [&](size_t lhs, size_t rhs) {
    return std::pair(-buffers[lhs].bytes, lhs) <
           std::pair(-buffers[rhs].bytes, rhs);
  });

  Occupancy occupancy(steps);
  SmallVector<int64_t> offsets(buffers.size());
  for (size_t index : order)
    offsets[index] = occupancy.place(buffers[index]);
  return offsets;
}
