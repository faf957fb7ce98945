// The runtime's side of `rabbet-c/module.h`.

#ifndef RABBET_RUNTIME_MODULES_H
#define RABBET_RUNTIME_MODULES_H

#include "rabbet-c/module.h"
#include "rabbet/Runtime/Description.h"

#include <map>
#include <memory>

namespace rabbet::runtime {

class Executor;

using PartSeconds = std::map<std::string, double, std::less<>>;

/// A runtime module, with its state for one model.
class LoadedModule {
public:
  /// The blobs must lie in `weights`, which must outlive the result.
  /// `modelName` is for messages.
  static Result<std::unique_ptr<LoadedModule>>
  load(const ModuleDescription &description, std::span<const char> weights,
       const std::string &modelName);

  LoadedModule(const LoadedModule &) = delete;
  LoadedModule &operator=(const LoadedModule &) = delete;
  ~LoadedModule();

private:
  friend class ModuleSession;

  LoadedModule(std::string name, const rabbet_module &functions)
      : name(std::move(name)), functions(functions) {}

  std::string name;
  const rabbet_module &functions;
  std::vector<rabbet_blob> blobs;

  /// Nothing unless `load_model` has succeeded.
  std::optional<void *> state;
};

/// A module's state for one session, made when its first region runs.
class ModuleSession {
public:
  explicit ModuleSession(const LoadedModule &module) : module(module) {}
  ModuleSession(const ModuleSession &) = delete;
  ModuleSession &operator=(const ModuleSession &) = delete;
  ~ModuleSession();

  /// Fills in the call's states and blob. `profile` may be null.
  Status run(rabbet_call call, Executor &executor, PartSeconds *profile);

private:
  const LoadedModule &module;
  std::optional<void *> state;
};

} // namespace rabbet::runtime

#endif // RABBET_RUNTIME_MODULES_H
