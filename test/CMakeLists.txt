configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

find_program(RABBET_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_test(NAME lit COMMAND ${RABBET_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(mock)
add_subdirectory(unit)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
