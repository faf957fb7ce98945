# cmake -DBUILD=build [-DCHECK=ON] -P cmake/Reference.cmake
# Makes docs/reference from the pages that the build generates. With CHECK it
# only fails if they differ.

# Appends a generated page to `text`.
function(read_page name)
  file(GLOB_RECURSE path ${BUILD}/include/${name}.md)
  if(NOT path)
    message(FATAL_ERROR "${BUILD} has no ${name}.md: build first")
  endif()
  file(READ ${path} page)
  string(REGEX REPLACE "<!--[^\n]*-->|\\[TOC\\]" "" page "${page}")
  set(text "${text}${page}" PARENT_SCOPE)
endfunction()

function(write_page name text)
  string(REGEX REPLACE " +\n" "\n" text "${text}")
  string(REGEX REPLACE "\n\n\n+" "\n\n" text "${text}")
  string(STRIP "${text}" text)
  set(text "<!-- Generated from TableGen by the build target `reference`. -->\n\n${text}\n")
  set(path ${CMAKE_CURRENT_LIST_DIR}/../docs/reference/${name}.md)
  if(NOT CHECK)
    file(WRITE ${path} "${text}")
    return()
  endif()
  file(READ ${path} present)
  if(NOT present STREQUAL text)
    message(SEND_ERROR "docs/reference/${name}.md is out of date: "
      "run `cmake --build ${BUILD} --target reference`")
  endif()
endfunction()

foreach(dialect graph tir)
  set(text "")
  read_page(${dialect}-dialect)
  write_page(${dialect}-dialect "${text}")
endforeach()

set(text "# Passes\n\n[Pipelines](../pipelines.md) says in which order they run.\n")
set(groups graph conversion tir cpu opencl)
set(titles "On the graph" "Between dialects" "On tir" "Of the CPU back end"
  "Of the OpenCL back end")
foreach(group title IN ZIP_LISTS groups titles)
  string(APPEND text "\n## ${title}\n\n")
  read_page(${group}-passes)
endforeach()
write_page(passes "${text}")
