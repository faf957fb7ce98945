add_executable(rabbet-lsp-server rabbet-lsp-server.cpp)
target_link_libraries(rabbet-lsp-server PRIVATE rabbet-compiler)
