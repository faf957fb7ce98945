# Libraries that are only headers serve any architecture, so a cross build takes
# the build machine's.

# Makes the target rabbet-<name>, with which `header` can be included.
function(rabbet_header_library name header package)
  string(TOUPPER ${name}_INCLUDE_DIR variable)
  find_path(${variable} ${header} PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
  set(folder ${${variable}})
  if(NOT folder)
    message(FATAL_ERROR "Found no ${header}. Install ${package}, or set ${variable}.")
  endif()
  if(CMAKE_CROSSCOMPILING)
    # The rest of that folder is the build machine's C library.
    string(REGEX REPLACE "/.*" "" entry ${header})
    set(links ${PROJECT_BINARY_DIR}/host-headers)
    file(MAKE_DIRECTORY ${links})
    file(CREATE_LINK ${folder}/${entry} ${links}/${entry} SYMBOLIC)
    set(folder ${links})
  endif()
  add_library(rabbet-${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(rabbet-${name} INTERFACE ${folder})
endfunction()

rabbet_header_library(json nlohmann/json.hpp nlohmann-json3-dev)
rabbet_header_library(xxhash xxhash.h libxxhash-dev)
