// How the `rabbet` executable, which holds no LLVM, calls the compiler.

#ifndef RABBET_RUNTIME_COMPILERENTRY_H
#define RABBET_RUNTIME_COMPILERENTRY_H

/// Runs the subcommand in `argv[0]` and returns its exit status.
extern "C" __attribute__((visibility("default"))) int
rabbetCompilerMain(int argc, const char *const *argv);

#endif // RABBET_RUNTIME_COMPILERENTRY_H
