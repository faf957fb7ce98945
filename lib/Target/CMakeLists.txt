rabbet_compiler_sources(
  Codegen.cpp
  MixedPrecision.cpp
  ModuleTargets.cpp
  Target.cpp
  TargetKind.cpp
  TargetParser.cpp
  TargetRegistry.cpp)
