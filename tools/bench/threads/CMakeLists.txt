# Built only on request, and only where pthreadpool is installed.
find_library(PTHREADPOOL_LIBRARY pthreadpool)
if(PTHREADPOOL_LIBRARY)
  add_executable(rabbet-bench-threads EXCLUDE_FROM_ALL ComparePools.cpp)
  target_link_libraries(rabbet-bench-threads PRIVATE
    rabbet-runtime-static ${PTHREADPOOL_LIBRARY})
endif()
