#include "rabbet/Runtime/SharedObject.h"

#include "rabbet/Base/Descriptor.h"
#include "rabbet/Base/System.h"
#include "rabbet/Base/Text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

namespace rabbet::runtime {
namespace {

int createMemoryFile() {
  // MFD_EXEC: newer kernels may insist on it, and older ones refuse it.
  constexpr unsigned executable = 0x10;
  int file = memfd_create("rabbet-code", MFD_CLOEXEC | executable);
  return file >= 0 ? file : memfd_create("rabbet-code", MFD_CLOEXEC);
}

bool isLoaded(const std::string &path) {
  void *handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle)
    dlclose(handle);
  return handle != nullptr;
}

Status cannotLoad(ErrorCode code, std::string_view why) {
  return {code, concat("cannot load the generated code: ", why)};
}

} // namespace

Result<std::unique_ptr<SharedObject>>
SharedObject::load(std::span<const char> image) {
  Descriptor file(createMemoryFile());
  if (int error = file ? file.write(image) : errno)
    return cannotLoad(ErrorCode::File, describeError(error));

  // `dlopen` goes by name, and would return an earlier object that had this
  // descriptor's number. Ours keep their numbers while they are loaded, but a
  // library, or a daemon that closes all its files, may not.
  while (isLoaded(file.getPath())) {
    int higher = fcntl(file.get(), F_DUPFD_CLOEXEC, file.get() + 1);
    if (higher < 0)
      return cannotLoad(ErrorCode::File, describeError(errno));
    file.reset(higher);
  }

  void *handle = dlopen(file.getPath().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return cannotLoad(ErrorCode::InvalidArtifact, dlerror());

  std::unique_ptr<SharedObject> object(new SharedObject);
  object->descriptor = file.release();
  object->handle = handle;
  return object;
}

SharedObject::~SharedObject() {
  dlclose(handle);
  close(descriptor);
}

void *SharedObject::lookupAddress(const char *name) const {
  return dlsym(handle, name);
}

} // namespace rabbet::runtime
