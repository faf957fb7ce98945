add_subdirectory(bench)
add_subdirectory(rabbet)
add_subdirectory(rabbet-lsp-server)
add_subdirectory(rabbet-opt)
