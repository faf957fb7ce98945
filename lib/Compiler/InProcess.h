// Runs a compiled model in the process that compiled it.

#ifndef RABBET_LIB_COMPILER_INPROCESS_H
#define RABBET_LIB_COMPILER_INPROCESS_H

#include "rabbet/Compiler/CompiledModel.h"
#include "rabbet/Runtime/Session.h"

namespace rabbet {

/// What to say before and after "and its target cannot run here".
struct Refusal {
  llvm::StringRef purpose;
  llvm::StringRef advice;
};

/// The session has its own copy of the model, but needs its registry.
llvm::Expected<std::unique_ptr<runtime::Session>>
startSession(const CompiledModel &compiled,
             const runtime::SessionOptions &options, const Refusal &refusal);

} // namespace rabbet

#endif // RABBET_LIB_COMPILER_INPROCESS_H
