// A plugin is a shared library that links to the compiler and defines:
//
//   static llvm::Error addToRabbet(rabbet::Registry &registry) { ... }
//   RABBET_PLUGIN(addToRabbet)

#ifndef RABBET_COMPILER_PLUGIN_H
#define RABBET_COMPILER_PLUGIN_H

#include "rabbet/Pipeline/PluginInfo.h"
#include "rabbet/Pipeline/Registry.h"
#include "rabbet/Pipeline/Version.h"

#define RABBET_PLUGIN(function)                                                \
  extern "C" __attribute__((visibility("default"),                             \
                            section(RABBET_PLUGIN_VERSION_SECTION)))           \
  const char rabbetPluginVersion[] = RABBET_COMPILER_VERSION;                  \
  extern "C" __attribute__((visibility("default")))                            \
  const ::rabbet::PluginInfo rabbetPlugin = {function};

#endif // RABBET_COMPILER_PLUGIN_H
