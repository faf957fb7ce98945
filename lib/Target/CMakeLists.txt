rabbet_compiler_sources(
  Codegen.cpp
  ModuleTargets.cpp
  Target.cpp
  TargetKind.cpp
  TargetParser.cpp
  TargetRegistry.cpp)
