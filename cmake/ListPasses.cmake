# cmake -DPAGE=x-passes.md -DOUTPUT=PassNames.inc -P ListPasses.cmake
# Lists the passes on a generated reference page as C++ strings, since neither
# MLIR's registry nor mlir-tblgen gives such a list.

file(STRINGS ${PAGE} headings REGEX "^### `-.*`$")
list(TRANSFORM headings REPLACE "^### `-(.*)`$" "\"\\1\",\n")
list(JOIN headings "" names)
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "${names}")
