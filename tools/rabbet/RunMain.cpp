// rabbet-run: `rabbet run` as a program of its own, to copy to a board.

#include "Commands.h"

int main(int argc, char **argv) {
  using namespace rabbet::cli;
  return runProgram(run, Words(argv + 1, argv + argc));
}
