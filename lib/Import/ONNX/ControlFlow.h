// Builds branches and loops, and finds the sizes that they leave to run time.

#ifndef RABBET_IMPORT_ONNX_CONTROLFLOW_H
#define RABBET_IMPORT_ONNX_CONTROLFLOW_H

#include "Emitter.h"
#include "Node.h"

namespace rabbet::onnx {

/// Here and in all callbacks, nothing or a null value follows an error.
using Tensors = llvm::SmallVector<mlir::Value>;
using Branch = llvm::function_ref<std::optional<Tensors>()>;

/// "float32 [2, 3]"
std::string describe(mlir::Value tensor);
/// Whether they agree in element type and rank.
bool haveSameKind(mlir::Value lhs, mlir::Value rhs);

/// A condition, which must have one element, as a scalar.
mlir::Value toFlag(Emitter &emit, mlir::Value condition);
std::optional<bool> getKnownFlag(mlir::Value flag);

/// Gives a new symbol for each key, so that sizes which are equal stay so.
class SymbolsByKey {
public:
  SymbolsByKey(Symbols &symbols, mlir::Location node)
      : symbols(symbols), node(node) {}

  graph::Size get(const std::string &key);

private:
  Symbols &symbols;
  mlir::Location node;
  llvm::StringMap<graph::Size> known;
};

/// `condition` has one element. If that is known, only its branch is built.
/// Both must give tensors of the same kinds.
std::optional<Tensors> buildIf(Node &node, Emitter &emit, mlir::Value condition,
                               Branch then, Branch otherwise);

struct Loop {
  /// The most trips that it makes.
  std::optional<graph::Size> limit = std::nullopt;
  /// Whether it makes the first; null if it does.
  mlir::Value condition = {};
  Tensors initial = {};
  /// Remembers which sizes change, if the same loop may be built again.
  std::vector<size_t> *changes = nullptr;
};

struct LoopStep {
  /// Whether there is another trip; null if there is.
  mlir::Value condition = {};
  Tensors next = {};
  Tensors slices = {};
};

/// Gets the number of earlier trips, and the carried tensors. It is called
/// again, and what it built is dropped, for as long as more sizes turn out to
/// change.
using LoopBody = llvm::function_ref<std::optional<LoopStep>(
    const graph::Size &trip, mlir::ValueRange carried)>;

/// The last carried tensors, and then each slice stacked along a new axis 0.
/// Without conditions, its size is the limit.
std::optional<Tensors> buildLoop(Node &node, Emitter &emit, const Loop &loop,
                                 LoopBody body);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_CONTROLFLOW_H
