#include "Commands.h"
#include "Console.h"
#include "rabbet/Runtime/CompilerEntry.h"
#include "rabbet/Runtime/Text.h"

#include <dlfcn.h>

using namespace rabbet::runtime;

namespace rabbet::cli {

int callCompiler(const std::string &command, const Words &words) {
  // RTLD_LOCAL, because device drivers bring an LLVM of their own. The library
  // is never closed: LLVM does not survive that.
  void *library = dlopen("librabbet-compiler.so", RTLD_LAZY | RTLD_LOCAL);
  void *entry = library ? dlsym(library, "rabbetCompilerMain") : nullptr;
  if (!entry)
    return reportError(
        {ErrorCode::File,
         concat("cannot load the compiler: ", dlerror(),
                "; without it only compiled models can be run and inspected")});

  std::vector<const char *> arguments = {command.c_str()};
  for (const std::string &word : words)
    arguments.push_back(word.c_str());
  auto count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);
  return reinterpret_cast<decltype(&rabbetCompilerMain)>(entry)(
      count, arguments.data());
}

} // namespace rabbet::cli
