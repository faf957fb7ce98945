rabbet_compiler_sources(
  ModuleTargets.cpp
  Target.cpp
  TargetKind.cpp
  TargetParser.cpp
  TargetRegistry.cpp)
