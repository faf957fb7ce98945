// All that a compile can use: what is built in, and what plugins add.

#ifndef RABBET_PIPELINE_REGISTRY_H
#define RABBET_PIPELINE_REGISTRY_H

#include "mlir/IR/DialectRegistry.h"
#include "rabbet/Pass/Instruments.h"
#include "rabbet/Pass/PassTable.h"
#include "rabbet/Target/TargetRegistry.h"

#include <atomic>
#include <set>

namespace rabbet {

/// Registries are cheap and independent of each other. Once filled, one can
/// serve any number of threads.
class Registry {
public:
  /// With everything that is built in.
  static std::shared_ptr<Registry> create();

  Registry(const Registry &) = delete;
  Registry &operator=(const Registry &) = delete;

  /// See Compiler/Plugin.h. Loading one again does nothing.
  llvm::Error loadPlugin(llvm::StringRef path);

  /// For `--instrument NAME`. What the instrument reports goes to the sink.
  using InstrumentFactory =
      std::function<std::shared_ptr<Instrument>(TextSink)>;
  llvm::Error addInstrument(llvm::StringRef name, InstrumentFactory factory);
  llvm::Expected<std::shared_ptr<Instrument>>
  createInstrument(llvm::StringRef name, TextSink print) const;

  /// Makes all work on the modules that use this registry fail soon, and from
  /// now on. Any thread may call it.
  void cancel() { cancelled = true; }
  bool isCancelled() const { return cancelled; }

  mlir::DialectRegistry dialects;
  TargetRegistry targets;
  PassTable passes;

private:
  Registry();

  std::map<std::string, InstrumentFactory, std::less<>> instruments;
  std::set<void *> plugins;
  std::atomic<bool> cancelled = false;
};

} // namespace rabbet

#endif // RABBET_PIPELINE_REGISTRY_H
