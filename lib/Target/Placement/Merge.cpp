// The targets take turns, and each runs all that it can before the next one
// does. No path can leave a turn and come back, so neither can one leave a
// connected piece of a turn. Those pieces are the regions.

#include "Regions.h"

#include "rabbet/Dialect/Graph/IR/ControlFlow.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace rabbet::placement {
namespace {

/// A unit, or an op of the host.
struct Node {
  /// Null for the host.
  const Target *target = nullptr;
  Unit *unit = nullptr;
  SmallVector<size_t, 2> users = {};
  size_t pendingOperands = 0;
  size_t turn = 0;
};

class Merger {
public:
  Merger(func::FuncOp function, std::vector<Part> &parts) {
    DenseMap<Operation *, Node> byLastOp;
    DenseSet<Operation *> members;
    for (Part &part : parts) {
      for (Unit &unit : part.units) {
        byLastOp[unit.ops.back()] = {part.target, &unit};
        members.insert_range(unit.ops);
      }
    }
    DenseMap<Operation *, size_t> producers;
    Stretches stretches = findStretches(function);
    function.getBody().walk([&](Operation *op) {
      if (op->hasTrait<OpTrait::IsTerminator>() ||
          (members.contains(op) && !byLastOp.contains(op)))
        return;
      Node node = byLastOp.lookup(op);
      for (Operation *member : node.unit ? node.unit->ops : OpList{op}) {
        for (Value operand : member->getOperands()) {
          auto producer = producers.find(operand.getDefiningOp());
          if (producer == producers.end() ||
              stretches.at(producer->first) != stretches.at(op))
            continue;
          nodes[producer->second].users.push_back(nodes.size());
          ++node.pendingOperands;
        }
      }
      producers[op] = nodes.size();
      nodes.push_back(std::move(node));
    });
  }

  std::vector<Part> run() {
    takeTurns();
    delayPieces();
    std::vector<Part> merged;
    for (const Piece &piece : findPieces()) {
      merged.push_back({nodes[piece.front()].target, {}});
      for (size_t index : piece)
        merged.back().units.push_back(std::move(*nodes[index].unit));
    }
    return merged;
  }

private:
  using Piece = SmallVector<size_t>;

  /// The host goes whenever it can, so that the others' turns are long.
  void takeTurns() {
    llvm::MapVector<const Target *, SmallVector<size_t>> ready;
    ready.try_emplace(nullptr);
    for (auto [index, node] : llvm::enumerate(nodes))
      if (node.pendingOperands == 0)
        ready[node.target].push_back(index);
    while (true) {
      const auto *next = llvm::find_if(
          ready, [](const auto &entry) { return !entry.second.empty(); });
      if (next == ready.end())
        return;
      const Target *target = next->first;
      while (!ready[target].empty()) {
        Node &node = nodes[ready[target].pop_back_val()];
        node.turn = turns.size();
        for (size_t user : node.users)
          if (--nodes[user].pendingOperands == 0)
            ready[nodes[user].target].push_back(user);
      }
      turns.push_back(target);
    }
  }

  /// A piece that is first needed in a later turn of its own target joins that.
  void delayPieces() {
    SmallVector<Piece> pieces = findPieces();
    llvm::sort(pieces, [&](const Piece &lhs, const Piece &rhs) {
      return nodes[lhs.front()].turn > nodes[rhs.front()].turn;
    });
    for (const Piece &piece : pieces) {
      size_t own = nodes[piece.front()].turn;
      size_t needed = turns.size();
      for (size_t index : piece)
        for (size_t user : nodes[index].users)
          if (nodes[user].turn != own)
            needed = std::min(needed, nodes[user].turn);
      if (needed < turns.size() && turns[needed] == turns[own])
        for (size_t index : piece)
          nodes[index].turn = needed;
    }
  }

  SmallVector<Piece> findPieces() const {
    llvm::EquivalenceClasses<size_t> classes;
    for (auto [index, node] : llvm::enumerate(nodes))
      for (size_t user : node.users)
        if (node.target && nodes[user].turn == node.turn)
          classes.unionSets(index, user);
    llvm::MapVector<size_t, Piece> pieces;
    for (auto [index, node] : llvm::enumerate(nodes))
      if (node.target)
        pieces[classes.getOrInsertLeaderValue(index)].push_back(index);
    return llvm::to_vector(pieces.values());
  }

  /// In program order.
  std::vector<Node> nodes;
  SmallVector<const Target *> turns;
};

} // namespace

Stretches findStretches(func::FuncOp function) {
  Stretches stretches;
  size_t count = 0;
  for (Block *block : graph::getControlBlocks(function)) {
    for (Operation &op : *block) {
      stretches[&op] = count;
      count += graph::definesSymbols(&op);
    }
    ++count;
  }
  return stretches;
}

std::vector<Part> mergeParts(func::FuncOp function, std::vector<Part> parts) {
  return Merger(function, parts).run();
}

} // namespace rabbet::placement
