#include "rabbet/Compiler/Tools.h"

int main(int argc, char **argv) { return rabbet::lspServerMain(argc, argv); }
