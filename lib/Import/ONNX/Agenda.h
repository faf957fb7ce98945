// The order in which a graph's nodes are imported.

#ifndef RABBET_IMPORT_ONNX_AGENDA_H
#define RABBET_IMPORT_ONNX_AGENDA_H

#include "NodeOrder.h"

namespace rabbet::onnx {

class Agenda {
public:
  Agenda(const proto::GraphProto &graph, const NodeOrder &order);

  size_t size() const { return nodes.size(); }
  proto::NodeProto &getNode(size_t position) const { return *nodes[position]; }

  /// Moves the node at `position`, and those that depend on it, behind all
  /// others, so that a fork there holds only what it must. False if nothing
  /// moves; each node does so once.
  bool postpone(size_t position);

  /// Whether a node from `position` on reads `name`. Call `postpone` first.
  bool isReadFrom(size_t position, llvm::StringRef name) const;
  bool isOutput(llvm::StringRef name) const { return outputs.contains(name); }

  const llvm::StringSet<> &neededNames;

private:
  std::vector<proto::NodeProto *> nodes;
  llvm::StringSet<> outputs;
  llvm::StringMap<size_t> lastReaders;
  llvm::DenseSet<proto::NodeProto *> postponed;
};

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_AGENDA_H
