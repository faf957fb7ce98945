#include "Api.h"

#include <atomic>
#include <cstdlib>
#include <optional>

#include <dlfcn.h>
#include <pthread.h>

namespace rabbet::opencl {
namespace {

constexpr char libraryVariable[] = "RABBET_OPENCL_LIBRARY";

/// The ICD loader, and then the vendors' own libraries: a phone has no loader,
/// and its linker may not look in the vendor's folders.
constexpr const char *usualLibraries[] = {"libOpenCL.so.1",
                                          "libOpenCL.so",
                                          "/vendor/lib64/libOpenCL.so",
                                          "/system/vendor/lib64/libOpenCL.so",
                                          "/system/lib64/libOpenCL.so",
                                          "libGLES_mali.so",
                                          "/vendor/lib64/egl/libGLES_mali.so",
                                          "libmali.so",
                                          "libPVROCL.so",
                                          "/vendor/lib64/libPVROCL.so"};

std::atomic<bool> forked = false;

/// Nothing, and why, if the library is of no use.
std::optional<Api> resolve(void *library, std::string &problem) {
  Api api;
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
#define RABBET_FIND(name)                                                      \
  if (!find(api.name, #name)) {                                                \
    problem = "lacks " #name " of OpenCL 1.2";                                 \
    return std::nullopt;                                                       \
  }
  RABBET_OPENCL_FUNCTIONS(RABBET_FIND)
#undef RABBET_FIND
  find(api.clCreateProgramWithIL, "clCreateProgramWithIL");

  cl_uint count = 0;
  if (api.clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0) {
    api.platforms.resize(count);
    if (api.clGetPlatformIDs(count, api.platforms.data(), nullptr) ==
        CL_SUCCESS)
      return api;
  }
  problem = "finds no driver";
  return std::nullopt;
}

/// A driver may have started threads, so no library is ever closed.
Api open() {
  std::vector<const char *> names(std::begin(usualLibraries),
                                  std::end(usualLibraries));
  const char *chosen = secure_getenv(libraryVariable);
  if (chosen && *chosen)
    names = {chosen};

  std::string unloaded, useless;
  for (const char *name : names) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
      if (const char *reason = dlerror(); unloaded.empty() && reason)
        unloaded = reason;
      continue;
    }
    std::string problem;
    if (std::optional<Api> api = resolve(library, problem)) {
      pthread_atfork(nullptr, nullptr, [] { forked = true; });
      return std::move(*api);
    }
    if (useless.empty())
      useless = concat(name, " ", problem);
  }
  if (useless.empty())
    throw Error(RABBET_UNSUPPORTED, "there is no OpenCL library (", unloaded,
                "); install your device's driver and an ICD loader, or name "
                "the vendor's library in ",
                libraryVariable);
  throw Error(RABBET_UNSUPPORTED, "there is no OpenCL platform: ", useless,
              "; install your device's driver, or pocl-opencl-icd for the CPU");
}

std::string_view getCodeName(cl_int code) {
  switch (code) {
#define RABBET_NAME(name)                                                      \
  case name:                                                                   \
    return #name;
    RABBET_NAME(CL_DEVICE_NOT_AVAILABLE)
    RABBET_NAME(CL_COMPILER_NOT_AVAILABLE)
    RABBET_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE)
    RABBET_NAME(CL_OUT_OF_RESOURCES)
    RABBET_NAME(CL_OUT_OF_HOST_MEMORY)
    RABBET_NAME(CL_PROFILING_INFO_NOT_AVAILABLE)
    RABBET_NAME(CL_IMAGE_FORMAT_NOT_SUPPORTED)
    RABBET_NAME(CL_BUILD_PROGRAM_FAILURE)
    RABBET_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    RABBET_NAME(CL_INVALID_VALUE)
    RABBET_NAME(CL_INVALID_DEVICE)
    RABBET_NAME(CL_INVALID_CONTEXT)
    RABBET_NAME(CL_INVALID_COMMAND_QUEUE)
    RABBET_NAME(CL_INVALID_MEM_OBJECT)
    RABBET_NAME(CL_INVALID_IMAGE_SIZE)
    RABBET_NAME(CL_INVALID_BINARY)
    RABBET_NAME(CL_INVALID_BUILD_OPTIONS)
    RABBET_NAME(CL_INVALID_PROGRAM_EXECUTABLE)
    RABBET_NAME(CL_INVALID_KERNEL_NAME)
    RABBET_NAME(CL_INVALID_ARG_INDEX)
    RABBET_NAME(CL_INVALID_ARG_VALUE)
    RABBET_NAME(CL_INVALID_ARG_SIZE)
    RABBET_NAME(CL_INVALID_KERNEL_ARGS)
    RABBET_NAME(CL_INVALID_WORK_GROUP_SIZE)
    RABBET_NAME(CL_INVALID_WORK_ITEM_SIZE)
    RABBET_NAME(CL_INVALID_OPERATION)
    RABBET_NAME(CL_INVALID_BUFFER_SIZE)
    RABBET_NAME(CL_INVALID_GLOBAL_WORK_SIZE)
#undef RABBET_NAME
  default:
    return "OpenCL error";
  }
}

} // namespace

const Api &getApi() {
  // Never destroyed, since a model may be released while the process ends.
  static const Api *api = new Api(open());
  return *api;
}

bool isForked() { return forked; }

std::string describeCode(cl_int code) {
  return concat(getCodeName(code), " (", code, ")");
}

void check(cl_int code, std::string_view action) {
  if (code == CL_SUCCESS)
    return;
  // Drivers allocate lazily, so any call may be the one that finds no memory.
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
      code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES)
    throw Error(RABBET_OUT_OF_MEMORY, "cannot ", action,
                ": the device is out of memory or other resources, with ",
                describeCode(code), "; try smaller inputs or mixed precision");
  throw Error(RABBET_RUN_FAILED, "cannot ", action, ": ", describeCode(code));
}

} // namespace rabbet::opencl
