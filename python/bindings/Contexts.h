// Makes the compiler's pass contexts and instruments from Python's.

#ifndef RABBET_PYTHON_BINDINGS_CONTEXTS_H
#define RABBET_PYTHON_BINDINGS_CONTEXTS_H

#include "Support.h"
#include "Worker.h"
#include "rabbet/Pass/PassContext.h"
#include "rabbet/Runtime/FileUses.h"

namespace rabbet::python {

/// Writes to `sys.stdout`, from any thread.
void printToPython(llvm::StringRef text);

/// Serves one call from Python, so that C++ keeps no lasting reference that
/// Python's collector could not see.
class Contexts {
public:
  /// Instruments written in Python are called through `worker`.
  explicit Contexts(Worker &worker) : worker(worker) {}
  Contexts(const Contexts &) = delete;
  Contexts &operator=(const Contexts &) = delete;

  /// An instrument that several contexts list is the same in all of them.
  PassContext convert(nb::handle context);

  /// The keywords of Python's `PassContext`.
  nb::dict describe(const PassContext &context) const;

  /// The files that the converted contexts' instruments write.
  const runtime::FileUses &getFileUses() const { return fileUses; }

  /// Raises `error`, if there is one. What an instrument raised comes first.
  void check(llvm::Error error);

  template <typename T>
  T unwrap(llvm::Expected<T> expected) {
    check(expected.takeError());
    return std::move(*expected);
  }

private:
  std::shared_ptr<Instrument> adapt(nb::handle instrument);

  Worker &worker;
  std::vector<std::pair<nb::object, std::shared_ptr<Instrument>>> instruments;
  runtime::FileUses fileUses;

  /// Exceptions cannot pass through the compiler, so they wait here.
  nb::list raised;
};

void bindInstruments(nb::module_ &module);

} // namespace rabbet::python

#endif // RABBET_PYTHON_BINDINGS_CONTEXTS_H
