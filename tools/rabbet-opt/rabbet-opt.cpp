#include "rabbet/Compiler/Tools.h"

int main(int argc, char **argv) { return rabbet::optMain(argc, argv); }
