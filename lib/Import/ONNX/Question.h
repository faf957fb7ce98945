// Ranks are static, but ONNX lets some depend on a run. The node that decides
// such a rank asks a question, and is imported again once for each answer.

#ifndef RABBET_IMPORT_ONNX_QUESTION_H
#define RABBET_IMPORT_ONNX_QUESTION_H

#include "Emitter.h"
#include "Node.h"

namespace rabbet::onnx {

/// Whether a condition holds.
class Question {
public:
  /// `number` tells the questions of one node apart. The texts say what each
  /// answer means, as in "it takes its then_branch".
  Question(const Node &node, size_t number, mlir::Value condition,
           const llvm::Twine &ifTrue, const llvm::Twine &ifFalse);

  /// The answer, if it is proved or has been given for the code around `node`.
  std::optional<bool> recall(Node &node, Emitter &emit) const;

  /// Stops the import of `node`, whose importer must now return.
  void ask(Node &node) const;

  /// Prepares it for the graph at the builder's place, which may be around the
  /// one that asked. Symbols from `firstInner` on mean nothing there.
  void receive(mlir::OpBuilder &builder, const Symbols &symbols,
               size_t firstInner);

  /// What holds if the sizes are large.
  bool getUsualAnswer() const;

  llvm::StringRef describe(bool answer) const {
    return answer ? ifTrue : ifFalse;
  }

  /// Why a run is refused that would change `what`, such as "the rank of 'y'".
  static std::string explainFixedRank(const llvm::Twine &what);

  mlir::Location location;
  /// One boolean. Null if the graph that has received the question cannot
  /// compute it.
  mlir::Value condition;
  /// The condition as 0 or 1, if it follows from sizes.
  std::optional<graph::Size> formula;

private:
  /// Where the condition can be read.
  mlir::Block *block;
  /// Null if only the formula tells which question this is.
  const proto::NodeProto *asker;
  size_t number;
  std::string ifTrue, ifFalse;
};

/// If the question has a condition, that is known to have this value.
/// Otherwise the node that asked has yet to check it.
struct Answer {
  Question question;
  bool value;
};

/// The condition that `size` is 1.
mlir::Value buildIsOne(Emitter &emit, const graph::Size &size);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_QUESTION_H
