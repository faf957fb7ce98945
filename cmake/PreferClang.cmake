# Under pip nobody picks the tools, and with clang's precompiled headers the
# build takes a fraction of the time. CC and CXX still have the last word.

find_program(RABBET_CLANG clang-22)
find_program(RABBET_CLANGXX clang++-22)
if(RABBET_CLANG AND RABBET_CLANGXX AND NOT DEFINED CMAKE_CXX_COMPILER
    AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER ${RABBET_CLANG})
  set(CMAKE_CXX_COMPILER ${RABBET_CLANGXX})
  find_program(RABBET_LLD ld.lld-22)
  if(RABBET_LLD)
    foreach(kind EXE MODULE SHARED)
      set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
    endforeach()
  endif()
endif()
