// How OpenCL C spells types, and the value of one legalised op. Integers are
// signed; a vector of booleans is one of `int`s, each 0 or -1.

#ifndef RABBET_LIB_BACKEND_OPENCL_EMIT_EXPRESSION_H
#define RABBET_LIB_BACKEND_OPENCL_EMIT_EXPRESSION_H

#include "Builder.h"

namespace rabbet::opencl {

struct Expression {
  /// How loosely it binds. Binary operators always get parentheses, since few
  /// readers know all their ranks.
  enum Rank { Primary, Unary, Binary };

  std::string text;
  Rank rank = Primary;

  /// The text, in parentheses if it binds more loosely than `loosest`.
  std::string as(Rank loosest) const {
    return rank > loosest ? "(" + text + ")" : text;
  }
};

std::string spellType(mlir::Type type);

/// `__global`, `__local` or `__private`.
llvm::StringRef spellSpace(Space space);

/// `op` has no region. A store is an assignment.
Expression spellOp(mlir::Operation *op, llvm::ArrayRef<Expression> operands);

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_EMIT_EXPRESSION_H
