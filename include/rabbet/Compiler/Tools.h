// The `main` functions of the tools for developers.

#ifndef RABBET_COMPILER_TOOLS_H
#define RABBET_COMPILER_TOOLS_H

namespace rabbet {

int optMain(int argc, char **argv);
int lspServerMain(int argc, char **argv);

} // namespace rabbet

#endif // RABBET_COMPILER_TOOLS_H
