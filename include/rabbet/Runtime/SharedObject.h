// Loads generated code from memory.

#ifndef RABBET_RUNTIME_SHAREDOBJECT_H
#define RABBET_RUNTIME_SHAREDOBJECT_H

#include "rabbet/Base/Status.h"

#include <memory>
#include <span>

namespace rabbet::runtime {

/// An ELF shared object, loaded for as long as this lives. Its symbols stay out
/// of the process's global scope.
class SharedObject {
public:
  /// Copies `image`.
  static Result<std::unique_ptr<SharedObject>>
  load(std::span<const char> image);

  SharedObject(const SharedObject &) = delete;
  SharedObject &operator=(const SharedObject &) = delete;
  ~SharedObject();

  /// Null if there is no such symbol: `lookup<abi::Entry>(abi::entryName)`.
  template <typename Pointer>
  Pointer lookup(const char *name) const {
    return reinterpret_cast<Pointer>(lookupAddress(name));
  }

private:
  SharedObject() = default;
  void *lookupAddress(const char *name) const;

  int descriptor = -1;
  void *handle = nullptr;
};

} // namespace rabbet::runtime

#endif // RABBET_RUNTIME_SHAREDOBJECT_H
